// RUN: resass-opt %s | FileCheck %s
// RUN: resass-opt %s --mlir-print-op-generic | resass-opt | FileCheck %s
// RUN: resass-opt %s --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s --check-prefix=WITNESS

// CHECK-LABEL: sass.function @operands sm_90 attributes {kernel, version = 1 : i32}
sass.function @operands sm_90 attributes {kernel, version = 1 : i32} {
^entry(%r0: !sass.R0, %r2: !sass.R2, %r3: !sass.R3, %p0: !sass.P0):
  // CHECK: %0:2 = sass.uldc "64" d = UR4, address = c[0][0x208] <stall 2> at 0x40
  // WITNESS: sass.uldc {{.*}} "sass":64:0
  %policy:2 = sass.uldc "64" d = UR4, address = c[0][520] <stall 2> at 64
  // CHECK: %1 = sass.ldg "E" d = R0, address = desc[UR4(%0#0, %0#1)][R2.64(%arg1, %arg2) + -0x10] if not P0(%arg3) else(%arg0) <stall 1, yield, read 1, write 2>
  %x = sass.ldg "E" d = R0, address = desc[UR4(%policy#0, %policy#1)][R2.64(%r2, %r3) + -16]
      if not P0(%p0) else(%r0) <write 2, read 1, stall 1, yield>
  // CHECK: %2 = sass.fadd "FTZ" d = R5, a = -abs R0(%1) reuse, b = f32 5.000000e-01 <stall 4, wait 1 2>
  %y = sass.fadd "FTZ" d = R5, a = -abs R0(%x) reuse, b = f32 0.5 <stall 4, wait 2 1>
  // CHECK: %3 = sass.hadd2 d = R6, a = R5.H0_H0(%2), b = f16x2(1.000000e+00, 0xFC00) <stall 4>
  %z = sass.hadd2 d = R6, a = R5.H0_H0(%y), b = f16x2(1.0, 0xfc00) <stall 4>
  // CHECK: %4:2 = sass.r2p d = PR[0x5], a = R6(%3), b = 0x5 <stall 4>
  %bits:2 = sass.r2p d = PR[5], a = R6(%z), b = 5 <stall 4>
  // CHECK: %6 = sass.s2r d = R7, sr = "SR_TID.X" if P2(%4#1) else(%5)
  %old = sass.mov d = R7, b = RZ <stall 4>
  %id = sass.s2r d = R7, sr = "SR_TID.X" if P2(%bits#1) else(%old) <stall 1, write 0>
  sass.exit <stall 5>
}

// CHECK-LABEL: sass.function @loop
sass.function @loop sm_80 attributes {version = 1 : i32} {
  %zero = sass.mov d = R0, b = RZ <stall 4>
  // CHECK: sass.fallthrough ^bb1[R0(%0)]
  sass.fallthrough ^loop[R0(%zero)]
// CHECK: ^bb1(%1: !sass.R0):
^loop(%i: !sass.R0):
  %next = sass.iadd3 d = R0, a = R0(%i), b = 1, c = RZ <stall 4>
  %more = sass.isetp "LT.AND" pu = P0, pv = PT, a = R0(%next), b = 10, pp = PT <stall 11>
  // CHECK: sass.bra if P0(%3) to ^bb1[R0(%2)] next ^bb2 <stall 5>
  sass.bra if P0(%more) to ^loop[R0(%next)] next ^done <stall 5>
^done:
  sass.exit <stall 5>
}

// Loads from shared memory finish in order, so the second one's scoreboard covers the first.
// CHECK-LABEL: sass.function @in_order
sass.function @in_order sm_90 attributes {version = 1 : i32} {
  %a = sass.lds d = R0, address = [RZ] <stall 1>
  %b = sass.lds d = R1, address = [RZ + 4] <stall 2, write 0>
  // CHECK: sass.mov d = R2, b = R0(%0) <stall 1, wait 0>
  %c = sass.mov d = R2, b = R0(%a) <stall 1, wait 0>
  sass.exit <stall 5>
}

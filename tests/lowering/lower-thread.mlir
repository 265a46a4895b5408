// RUN: resass-opt %s --lower-thread | FileCheck %s

// CHECK-LABEL: @scalars
func.func @scalars(%x: f32, %n: i32) {
  // CHECK-NEXT: "llvm.nvvm.add.rn.ftz.f"
  // CHECK-NEXT: "llvm.nvvm.mul.rn.f"
  // CHECK-NEXT: "llvm.nvvm.fma.rn.ftz.f"
  // CHECK-NEXT: "llvm.nvvm.fmin.f"
  // CHECK-NEXT: "llvm.nvvm.fmax.ftz.f"
  %0 = thread.add ftz %x, %x
  %1 = thread.mul %x, %x
  %2 = thread.fma ftz %x, %x, %x
  %3 = thread.min %x, %x
  %4 = thread.max ftz %x, %x
  // CHECK-NEXT: "llvm.nvvm.ex2.approx.ftz.f"
  // CHECK-NEXT: llvm.inline_asm {{.*}}"tanh.approx.f32
  %5 = thread.approx ex2 %x
  %6 = thread.approx tanh %x
  // CHECK-NEXT: llvm.inline_asm {{.*}}"setp.neu.ftz.f32
  // CHECK-NEXT: arith.constant true
  %7 = thread.compare ftz neu %x, %x
  %8 = thread.compare always %x, %x
  // CHECK-NEXT: "llvm.nvvm.i2f.rp"
  // CHECK-NEXT: "llvm.nvvm.f2ui.rz.ftz"
  %9 = thread.int_to_float signed rp %n
  %10 = thread.float_to_int ftz rz %x
  // CHECK: %[[HIGH:.*]] = arith.shli %{{.*}}, %c32_i64
  // CHECK-NEXT: arith.ori %{{.*}}, %[[HIGH]]
  %11 = thread.pack %n, %n : i32 -> i64
  // CHECK-NOT: thread.
  return
}

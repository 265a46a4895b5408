// The masks that shuffles get.
// RUN: resass-opt %s --lower-kernels | FileCheck %s

// Lanes that exit don't count, and a branch on a parameter keeps the warp together.
// CHECK-LABEL: llvm.func @whole
// CHECK: %[[ALL:.*]] = arith.constant -1 : i32
// CHECK-NEXT: "shfl.sync.idx.b32 {{.*}}, %[[ALL]] :
func.func @whole() attributes {resass.parameters = array<i32: 0, 4>} {
  %zero = arith.constant 0 : i32
  %lane = nvvm.read.ptx.sreg.laneid : i32
  %first = arith.cmpi eq, %lane, %zero : i32
  cf.cond_br %first, ^exit, ^stay
^stay:
  %count = thread.param 0 : i32
  %none = arith.cmpi eq, %count, %zero : i32
  cf.cond_br %none, ^sleep, ^shuffle
^sleep:
  thread.sleep %zero
  cf.br ^exit
^shuffle:
  %value = thread.shuffle %lane from %zero
  cf.br ^exit
^exit:
  return
}

// Under a branch on the lane only the active lanes are known, and after the join all again.
// CHECK-LABEL: llvm.func @rejoined
// CHECK: %[[ACTIVE:.*]] = llvm.inline_asm {{.*}}"activemask.b32
// CHECK-NEXT: "shfl.sync.idx.b32 {{.*}}, %[[ACTIVE]] :
// CHECK: %[[ALL:.*]] = arith.constant -1 : i32
// CHECK-NEXT: "shfl.sync.idx.b32 {{.*}}, %[[ALL]] :
func.func @rejoined() attributes {resass.parameters = array<i32>} {
  %true = arith.constant true
  %zero = arith.constant 0 : i32
  %lane = nvvm.read.ptx.sreg.laneid : i32
  %first = arith.cmpi eq, %lane, %zero : i32
  thread.split 0 if %true
  cf.cond_br %first, ^some, ^join
^some:
  %inside = thread.shuffle %lane from %zero
  cf.br ^join
^join:
  thread.join 0 if %true
  %after = thread.shuffle %lane from %zero
  return
}

// A set that a lane may leave says nothing. A wait for a mask does.
// CHECK-LABEL: llvm.func @left
// CHECK: %[[HALF:.*]] = arith.constant 65535
// CHECK: %[[ACTIVE:.*]] = llvm.inline_asm {{.*}}"activemask.b32
// CHECK-NEXT: "shfl.sync.idx.b32 {{.*}}, %[[ACTIVE]] :
// CHECK: "shfl.sync.idx.b32 {{.*}}, %[[HALF]] :
func.func @left() attributes {resass.parameters = array<i32>} {
  %true = arith.constant true
  %zero = arith.constant 0 : i32
  %half = arith.constant 0xffff : i32
  %lane = nvvm.read.ptx.sreg.laneid : i32
  %first = arith.cmpi eq, %lane, %zero : i32
  thread.split 0 if %true
  thread.leave 0 if %first
  thread.join 0 if %true
  %unknown = thread.shuffle %lane from %zero
  thread.sync_warp of %half
  %known = thread.shuffle %lane from %zero
  return
}

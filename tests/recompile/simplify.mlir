// RUN: resass-opt %s --inline-calls --simplify-thread --promote-stack --simplify-thread | FileCheck %s

func.func private @swap(%a: i32, %b: i32) -> (i32, i32) {
  return %b, %a : i32, i32
}

// A pointer goes through a call and the stack in two words, and comes out whole.
// CHECK-NOT: @swap
// CHECK-LABEL: func.func @spilled
// CHECK: %[[POINTER:.*]] = thread.param 0 : i64
// CHECK-NEXT: thread.store global %[[POINTER]]
// CHECK-NEXT: return
func.func @spilled() {
  %true = arith.constant true
  %c32 = arith.constant 32 : i64
  %frame = arith.constant -8 : i32
  %pointer = thread.param 0 : i64
  %low = arith.trunci %pointer : i64 to i32
  %shifted = arith.shrui %pointer, %c32 : i64
  %high = arith.trunci %shifted : i64 to i32
  %swapped:2 = call @swap(%high, %low) : (i32, i32) -> (i32, i32)
  %top = thread.stack
  %slot = arith.addi %top, %frame : i32
  thread.store local %slot if %true, %swapped#0, %swapped#1 : i32, i32, i32
  %back:2 = thread.load local %slot if %true : i32 -> i32, i32
  %whole = thread.pack %back#0, %back#1 : i32 -> i64
  thread.store global %whole if %true, %frame : i64, i32
  return
}

// One indexed access keeps the whole stack in memory.
// CHECK-LABEL: func.func @indexed
// CHECK: thread.store local
// CHECK: thread.load local
func.func @indexed() {
  %true = arith.constant true
  %frame = arith.constant -8 : i32
  %top = thread.stack
  %slot = arith.addi %top, %frame : i32
  thread.store local %slot if %true, %frame : i32, i32
  %index = thread.param 0 : i32
  %element = arith.addi %slot, %index : i32
  %value = thread.load local %element if %true : i32 -> i32
  thread.sleep %value
  return
}

// The code for a converged warp serves a constant mask, after a wait. Other masks take the rest.
// CHECK-LABEL: func.func @diverged
// CHECK: thread.sync_warp
// CHECK-NEXT: thread.trap if %false
// CHECK-NEXT: thread.trap if %true
func.func @diverged() {
  %true = arith.constant true
  %all = arith.constant -1 : i32
  %mask = thread.param 0 : i32
  %first = thread.diverged %all if %true
  thread.trap if %first
  %second = thread.diverged %mask if %true
  thread.trap if %second
  return
}

// Two readings of a clock stay two.
// CHECK-LABEL: func.func @elapsed
// CHECK-COUNT-2: thread.special "clock"
// CHECK: arith.subi
func.func @elapsed() {
  %start = thread.special "clock" : i32
  %end = thread.special "clock" : i32
  %elapsed = arith.subi %end, %start : i32
  thread.sleep %elapsed
  return
}

// RUN: resass-opt %s --lower-scalars --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: llvm.cond_br
// CHECK: llvm.intr.smax
// CHECK: llvm.inline_asm {{.*}}"bar.arrive
// CHECK: nvvm.barrier
llvm.func @upstream(%condition: i1, %x: i32, %y: i32) {
  scf.if %condition {
    %threads = arith.maxsi %x, %y : i32
    nvvm.barrier.arrive id = %x number_of_threads = %threads
    nvvm.barrier
  }
  llvm.return
}

// -----

llvm.func @foreign(%x: i32) -> i32 {
  // expected-error @below {{declined [no-lowering]: there is no Hopper code for thread.shuffle}}
  %y = thread.shuffle %x from %x
  llvm.return %y : i32
}

// RUN: resass-opt %s --pipeline-copies='stages=3 row-stages=1' --split-input-file --verify-diagnostics | FileCheck %s

!rows = tensor<64x64xbf16, "row,feature">
!keys = tensor<32x64xbf16, "key,feature">
!scores = tensor<64x32xf32, "row,key">

hopper.kernel @main tile_rows 64 {
  %c0 = arith.constant 0 : i32
  %c32 = arith.constant 32 : i32
  // CHECK: %[[BASE:.*]] = thread.param 0
  %base = thread.param 0 : i64
  // CHECK: %[[STRIDE:.*]] = thread.param 8
  // CHECK: %[[PLANE:.*]] = thread.param 16
  %stride = thread.param 8 : i64
  %plane = thread.param 16 : i64
  %rows = thread.param 24 : i32
  // CHECK: %[[BLOCK:.*]] = hopper.block_index
  %block = hopper.block_index
  %in = tile.view %base offset %c0 stride %stride at [%block] by [%plane] rows %rows : !tile.view<64, bf16>
  %narrow = tile.view %base offset %c0 stride %stride rows %rows columns %rows : !tile.view<64, bf16>
  %out = tile.view %base offset %c0 stride %plane rows %rows : !tile.view<32, f32>
  // CHECK: tile.guard "output0-alignment"
  // CHECK: tile.guard "input0-alignment"
  // CHECK: tile.guard "input0-range"
  // The map begins at the view's own address, which a copy wholly outside it touches.
  // CHECK: %[[Q_MAP:.*]] = hopper.tensor_map %[[BASE]] {{.*}} extents [256, 1073741824, 1073741824] strides[%[[STRIDE]], %c16_i64{{.*}}, %c17179869184_i64
  // CHECK: %[[Q_RING:.*]] = hopper.ring stages 1
  // CHECK: %[[WIDE:.*]] = arith.extsi %[[BLOCK]]
  // CHECK: arith.muli %[[WIDE]], %[[PLANE]]
  // CHECK: hopper.fill %[[Q_RING]], %[[Q_MAP]][%{{.*}}, %{{.*}}, %{{.*}}]
  %q = tile.load %in[%c0] : !tile.view<64, bf16> -> !rows
  // CHECK: %[[Q:.*]] = hopper.take %[[Q_RING]]
  // CHECK: tile.guard "input1-columns"
  // CHECK: %[[K_RING:.*]] = hopper.ring stages 3
  // CHECK: scf.for
  scf.for %key = %c0 to %rows step %c32 : i32 {
    // CHECK: hopper.fill %[[K_RING]]
    // CHECK-NEXT: %[[K:.*]] = hopper.take %[[K_RING]]
    // CHECK-NEXT: %[[P:.*]] = hopper.product %[[Q]], %[[K]]
    // CHECK-NEXT: %[[S:.*]] = hopper.await %[[P]]
    // CHECK-NEXT: hopper.release %[[K]]
    // CHECK-NEXT: tile.store %[[S]]
    %k = tile.load %narrow[%key] : !tile.view<64, bf16> -> !keys
    %s = tile.contract %q, %k : (!rows, !keys) -> !scores
    tile.store %s, %out[%key] : !scores, !tile.view<32, f32>
  }
  // CHECK-NEXT: }
  // CHECK-NEXT: hopper.release %[[Q]]
}

// -----

!rows = tensor<64x64xf16, "row,feature">
!keys = tensor<32x64xf16, "key,feature">

hopper.kernel @main tile_rows 64 {
  %i = hopper.block_index
  %x = thread.param 0 : i64
  // expected-error @below {{declined [view-shape]}}
  %view = tile.view %x offset %i stride %x at [%i, %i, %i] by [%x, %x, %x] : !tile.view<64, f16>
  %q = tile.load %view[%i] : !tile.view<64, f16> -> !rows
  %k = tile.load %view[%i] : !tile.view<64, f16> -> !keys
  %s = tile.contract %q, %k : (!rows, !keys) -> tensor<64x32xf32, "row,key">
}

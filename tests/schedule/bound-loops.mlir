// RUN: resass-opt %s --bound-loops --split-input-file --verify-diagnostics | FileCheck %s
// RUN: resass-opt %{root}/tests/Inputs/causal-attention.mlir --bound-loops | FileCheck %s --check-prefix=CLIP

// Keys and values end where the last key that the tile sees does.
// CLIP: %[[BOUNDS:.*]]:2 = hopper.over_rows
// CLIP: %[[SEEN:.*]] = arith.maxsi %[[BOUNDS]]#0
// CLIP: %[[END:.*]] = arith.select %{{.*}}, %[[SEEN]], %c0_i32
// CLIP-COUNT-2: tile.view {{.*}} rows %[[END]] : !tile.view<64, f16>

!row = tensor<64xf32, "row">
!scores = tensor<64x32xf32, "row,key">

// All rows see the same keys: no search over rows, and only a partial last step is masked.
// CHECK-LABEL: tile.kernel
// CHECK-NOT: last_longest
// CHECK: %[[SIZE:.*]] = thread.param 12
// CHECK-NOT: hopper.over_rows
// CHECK: arith.select
// CHECK: %[[WHOLE:.*]] = arith.maxsi %[[SIZE]], %c0_i32
// CHECK: %[[LAST:.*]] = arith.subi %[[WHOLE]], %c32_i32
// A tile that sees no key stores its first state.
// CHECK: %[[ZEROS:.*]] = tile.splat {{.*}} : tensor<64xf32
// CHECK-NEXT: tile.store %[[ZEROS]]
// CHECK: scf.for %[[KEY:.*]] = %c0_i32 to %{{.*}} step %c32_i32
// CHECK: %[[PARTIAL:.*]] = arith.cmpi sgt, %[[KEY]], %[[LAST]]
// CHECK: scf.if %[[PARTIAL]]
// CHECK: hopper.mask %{{.*}}[%[[KEY]]] to %
// CHECK: } {hopper.nonempty}
tile.kernel params 24 row_axis 0 block_rows 64 tile_rows 64 {
  %c0 = arith.constant 0 : i32
  %zero = arith.constant 0.0 : f32
  %base = thread.param 0 : i64
  %rows = thread.param 8 : i32
  %size = thread.param 12 : i32
  %first = tile.first_row
  %window = tile.window rows %rows {
  ^bb0(%row: i32):
    tile.yield %c0, %size : i32, i32
  }
  %zeros = tile.splat %zero : !row
  %max = tile.loop %window step 32 init(%zeros) : (!row) -> !row {
  ^bb0(%key: i32, %old: !row):
    %s = tile.splat %zero : !scores
    %x = tile.mask %s, %window[%key] : !scores
    %new = tile.reduce max %x, %old : !scores -> !row
    tile.yield %new : !row
  }
  %out = tile.view %base offset %c0 stride %base rows %rows : !tile.view<1, f32>
  tile.store %max, %out[%first] : !row, !tile.view<1, f32>
}

// -----

!row = tensor<64xf32, "row">
!scores = tensor<64x32xf32, "row,key">

// A sliding window: the loop skips steps on both sides, and masks on both.
// CHECK-LABEL: tile.kernel
// CHECK-SAME: hopper.last_longest = true
// CHECK: %[[BOUNDS:.*]]:4 = hopper.over_rows %{{.*}} count 64
// CHECK: %[[LEAST:.*]] = arith.xori %[[BOUNDS]]#2
// CHECK: %[[BEGIN:.*]] = arith.select %{{.*}}, %[[LEAST]], %c0_i32
// Steps count from the first row's first key. The first step may read from a later key on.
// CHECK: arith.minsi %{{.*}}, %[[BEGIN]]
// CHECK-NEXT: %[[ORIGIN:.*]] = arith.select %{{.*}}, %{{.*}}, %[[BEGIN]]
// CHECK-NEXT: %[[DISTANCE:.*]] = arith.subi %[[BEGIN]], %[[ORIGIN]]
// CHECK: %[[START:.*]] = arith.addi %{{.*}}, %[[ORIGIN]]
// CHECK: arith.andi %[[DISTANCE]], %c-32_i32
// CHECK-NEXT: %[[READ:.*]] = arith.addi %{{.*}}, %[[ORIGIN]]
// CHECK: scf.for %[[STEP:.*]] = %[[START]] to
// CHECK-NEXT: %[[KEY:.*]] = arith.maxsi %[[STEP]], %[[READ]]
// CHECK: arith.cmpi slt, %[[STEP]], %[[BOUNDS]]#3
// CHECK: hopper.mask %{{.*}}[%[[KEY]]] from %{{.*}} to %
tile.kernel params 24 row_axis 0 block_rows 64 tile_rows 64 {
  %c0 = arith.constant 0 : i32
  %zero = arith.constant 0.0 : f32
  %base = thread.param 0 : i64
  %rows = thread.param 8 : i32
  %size = thread.param 12 : i32
  %first = tile.first_row
  %window = tile.window rows %rows {
  ^bb0(%row: i32):
    %from = arith.subi %row, %size : i32
    tile.yield %from, %row : i32, i32
  }
  %zeros = tile.splat %zero : !row
  %max = tile.loop %window step 32 init(%zeros) : (!row) -> !row {
  ^bb0(%key: i32, %old: !row):
    %s = tile.splat %zero : !scores
    %x = tile.mask %s, %window[%key] : !scores
    %new = tile.reduce max %x, %old : !scores -> !row
    tile.yield %new : !row
  }
  %out = tile.view %base offset %c0 stride %base rows %rows : !tile.view<1, f32>
  tile.store %max, %out[%first] : !row, !tile.view<1, f32>
}

// -----

!row = tensor<64xf32, "row">
!scores = tensor<64x32xf32, "row,key">

tile.kernel params 24 row_axis 0 block_rows 64 tile_rows 64 {
  %c0 = arith.constant 0 : i32
  %zero = arith.constant 0.0 : f32
  %base = thread.param 0 : i64
  %rows = thread.param 8 : i32
  %size = thread.param 12 : i32
  %first = tile.first_row
  %window = tile.window rows %rows {
  ^bb0(%row: i32):
    tile.yield %c0, %row : i32, i32
  }
  %zeros = tile.splat %zero : !row
  // expected-error @below {{declined [loop-shape]: the loop's steps are not masked}}
  %max = tile.loop %window step 32 init(%zeros) : (!row) -> !row {
  ^bb0(%key: i32, %old: !row):
    %s = tile.splat %zero : !scores
    %new = tile.reduce max %s, %old : !scores -> !row
    tile.yield %new : !row
  }
  %out = tile.view %base offset %c0 stride %base rows %rows : !tile.view<1, f32>
  tile.store %max, %out[%first] : !row, !tile.view<1, f32>
}

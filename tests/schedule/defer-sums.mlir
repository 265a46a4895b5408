// RUN: resass-opt %s --defer-sums | FileCheck %s

!row = tensor<64xf32, "row">
!scores = tensor<64x32xf32, "row,key">

tile.kernel params 8 row_axis 0 block_rows 64 tile_rows 64 {
  %c0 = arith.constant 0 : i32
  %one = arith.constant 1.0 : f32
  %window = tile.window rows %c0 {
  ^bb0(%row: i32):
    tile.yield %c0, %row : i32, i32
  }
  %ones = tile.splat %one : !row
  // Only the first sum is merely scaled. The second is squared, and the third is a maximum.
  // CHECK: %[[ONES:.*]] = tile.splat
  // CHECK: arith.constant 1.250000e-01
  // CHECK: %[[EIGHTH:.*]] = arith.constant 1.250000e-01
  // CHECK: %[[SHARES:.*]] = tile.splat %[[EIGHTH]] : tensor<64x8xf32, "row,feature">
  // CHECK: %[[LOOP:.*]]:3 = tile.loop {{.*}} init(%[[SHARES]], %[[ONES]], %[[ONES]])
  %r:3 = tile.loop %window step 32 init(%ones, %ones, %ones) : (!row, !row, !row) -> (!row, !row, !row) {
  ^bb0(%key: i32, %a: !row, %b: !row, %c: !row):
    %p = tile.splat %one : !scores
    // CHECK: %[[SCALED:.*]] = tile.map {{.*}} -> tensor<64x8xf32, "row,feature">
    // CHECK: hopper.fold %{{.*}}, %[[SCALED]]
    %scaled = tile.map %a, %ones : (!row, !row) -> !row {
    ^bb0(%x: f32, %factor: f32):
      %y = thread.mul %x, %factor
      tile.yield %y : f32
    }
    %a1 = tile.reduce add %p, %scaled : !scores -> !row
    // CHECK: tile.reduce add
    %squared = tile.map %b : (!row) -> !row {
    ^bb0(%x: f32):
      %y = thread.mul %x, %x
      tile.yield %y : f32
    }
    %b1 = tile.reduce add %p, %squared : !scores -> !row
    // CHECK: tile.reduce max
    %c1 = tile.reduce max %p, %c : !scores -> !row
    tile.yield %a1, %b1, %c1 : !row, !row, !row
  }
  // CHECK: %[[WHOLE:.*]] = tile.reduce add %[[LOOP]]#0, {{.*}} : tensor<64x8xf32, "row,feature">
  // CHECK: tile.store %[[WHOLE]]
  %base = thread.param 0 : i64
  %out = tile.view %base offset %c0 stride %base rows %c0 : !tile.view<1, f32>
  tile.store %r#0, %out[%c0] : !row, !tile.view<1, f32>
}

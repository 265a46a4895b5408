// RUN: resass-opt %s --bound-loops --classify-steps | FileCheck %s
// RUN: sed 's/0xFF800000/-1.0e4/' %s | resass-opt --bound-loops --classify-steps | FileCheck %s --check-prefix=FINITE

!row = tensor<64xf32, "row">
!scores = tensor<64x32xf32, "row,key">

// One search finds the runs of steps without a mask, and one those that hold a visible key.
// CHECK: %[[UNMASKED:.*]] = hopper.over_rows sums
// CHECK: %[[LIVE:.*]] = hopper.over_rows sums
// CHECK: math.ctpop %[[LIVE]]
// CHECK: scf.for
// CHECK: %[[CHOSEN:.*]] = hopper.over_rows %
// CHECK: arith.shrsi %[[UNMASKED]], %[[CHOSEN]]
// CHECK: scf.if
// CHECK: tile.map
// CHECK-NOT: arith.select
// CHECK: } else {
// CHECK: arith.select

// A finite value gives its keys a weight, so no step is skipped.
// FINITE: hopper.over_rows sums
// FINITE-NOT: hopper.over_rows
// FINITE: tile.map
// FINITE-NOT: arith.select
// FINITE: } else {
// FINITE: arith.select
tile.kernel params 24 row_axis 0 block_rows 64 tile_rows 64 {
  %c0 = arith.constant 0 : i32
  %zero = arith.constant 0.0 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %base = thread.param 0 : i64
  %rows = thread.param 8 : i32
  %size = thread.param 12 : i32
  %prefix = thread.param 16 : i32
  %first = tile.first_row
  %window = tile.window rows %rows {
  ^bb0(%row: i32):
    tile.yield %c0, %size : i32, i32
  }
  %zeros = tile.splat %zero : !row
  %max = tile.loop %window step 32 init(%zeros) : (!row) -> !row {
  ^bb0(%key: i32, %old: !row):
    %s = tile.splat %zero : !scores
    %r = tile.iota %first : tensor<64xi32, "row">
    %k = tile.iota %key : tensor<64x32xi32, "row,key">
    %y = tile.map %s, %r, %k : (!scores, tensor<64xi32, "row">, tensor<64x32xi32, "row,key">) -> !scores {
    ^bb0(%score: f32, %i: i32, %j: i32):
      %early = arith.cmpi slt, %j, %prefix : i32
      %same = arith.cmpi eq, %j, %i : i32
      %seen = arith.ori %early, %same : i1
      %kept = arith.select %seen, %score, %hidden : f32
      tile.yield %kept : f32
    }
    %x = tile.mask %y, %window[%key] : !scores
    %new = tile.reduce max %x, %old : !scores -> !row
    tile.yield %new : !row
  }
  %out = tile.view %base offset %c0 stride %base rows %rows : !tile.view<1, f32>
  tile.store %max, %out[%first] : !row, !tile.view<1, f32>
}

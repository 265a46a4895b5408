// RUN: resass-opt %s --allow-unregistered-dialect --retile='rows=192 keys=80' --split-input-file --verify-diagnostics | FileCheck %s
// RUN: exits 1 resass-opt %{root}/tests/Inputs/attention.mlir --retile=rows=100 | FileCheck %s --check-prefix=SIZE

// SIZE: declined [tile-shape]: rows must be a multiple of 64

// CHECK: block_rows 128 tile_rows 192
tile.kernel params 32 row_axis 0 block_rows 128 tile_rows 128 {
  %c0 = arith.constant 0 : i32
  %base = thread.param 0 : i64
  %stride = thread.param 8 : i64
  // CHECK: %[[ROWS:.*]] = thread.param 16
  %rows = thread.param 16 : i32
  %keys = tile.view %base offset %c0 stride %stride : !tile.view<64, f16>
  // The last tile of 192 rows reaches past the original's grid, and must not write there.
  // CHECK: %[[GRID:.*]] = tile.grid_dim 0
  // CHECK: %[[ALL:.*]] = arith.muli %[[GRID]], %c128_i32
  // CHECK: %[[CLIPPED:.*]] = arith.minsi %[[ALL]], %[[ROWS]]
  // CHECK: tile.view {{.*}} rows %[[CLIPPED]] : !tile.view<64, f32>
  %out = tile.view %base offset %c0 stride %stride rows %rows : !tile.view<64, f32>
  %window = tile.window rows %rows {
  ^bb0(%row: i32):
    tile.yield %c0, %row : i32, i32
  }
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f16
  %none = tile.splat %zero : tensor<128x64xf32, "row,feature">
  // CHECK: tile.loop %{{.*}} step 80
  %sum = tile.loop %window step 32 init(%none) : (tensor<128x64xf32, "row,feature">) -> tensor<128x64xf32, "row,feature"> {
  ^bb0(%key: i32, %old: tensor<128x64xf32, "row,feature">):
    %p = tile.splat %one : tensor<128x32xf16, "row,key">
    %v = tile.load %keys[%key] : !tile.view<64, f16> -> tensor<32x64xf16, "key,feature">
    // CHECK: (tensor<192x80xf16, "row,key">, tensor<80x64xf16, "key,feature">, tensor<192x64xf32, "row,feature">)
    %new = tile.contract %p, %v + %old : (tensor<128x32xf16, "row,key">, tensor<32x64xf16, "key,feature">, tensor<128x64xf32, "row,feature">) -> tensor<128x64xf32, "row,feature">
    tile.yield %new : tensor<128x64xf32, "row,feature">
  }
  %first = tile.first_row
  tile.store %sum, %out[%first] : tensor<128x64xf32, "row,feature">, !tile.view<64, f32>
}

// -----

tile.kernel params 0 row_axis 0 block_rows 64 tile_rows 64 {
  %one = arith.constant 1.0 : f16
  // expected-error @below {{declined [tile-shape]: a tile of keys is used other than as a factor}}
  %keys = tile.splat %one : tensor<32x64xf16, "key,feature">
  "test.use"(%keys) : (tensor<32x64xf16, "key,feature">) -> ()
}

// -----

tile.kernel params 0 row_axis 0 block_rows 64 tile_rows 64 {
  %one = arith.constant 1.0 : f16
  // expected-error @below {{declined [tile-shape]: a tile's width is not a multiple of 8}}
  %rows = tile.splat %one : tensor<64x20xf16, "row,feature">
  "test.use"(%rows) : (tensor<64x20xf16, "row,feature">) -> ()
}

// -----

tile.kernel params 0 row_axis 0 block_rows 64 tile_rows 64 {
  %one = arith.constant 1.0 : f32
  // expected-error @below {{declined [loop-shape]: a tile with keys outlives one step}}
  %scores = tile.splat %one : tensor<64x32xf32, "row,key">
  "test.use"(%scores) : (tensor<64x32xf32, "row,key">) -> ()
}

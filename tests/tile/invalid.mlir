// RUN: resass-opt %s --split-input-file --verify-diagnostics

tile.kernel params 8 row_axis 0 block_rows 64 tile_rows 64 {
  // expected-error @+1 {{reads the axis that became rows}}
  %0 = tile.block_id 0
}

// -----

tile.kernel params 8 row_axis 0 block_rows 64 tile_rows 64 {
  %0 = tile.first_row
  // expected-error @+1 {{has an axis of size 128 where tile_rows is 64}}
  %1 = tile.iota %0 : tensor<128xi32, "row">
}

// -----

tile.kernel params 8 row_axis 0 block_rows 64 tile_rows 64 {
  %0 = tile.block_id 1
  %1 = arith.cmpi eq, %0, %0 : i32
  // expected-error @+1 {{expects a condition that is known at launch}}
  tile.guard "head" %1, "depends on the block"
}

// -----

tile.kernel params 8 row_axis 0 block_rows 64 tile_rows 64 {
  %base = thread.param 0 : i64
  %head = tile.block_id 1
  %stride = arith.extsi %head : i32 to i64
  // expected-error @+1 {{expects a base and strides that are known at launch}}
  %0 = tile.view %base offset %head stride %stride : !tile.view<64, f16>
}

// -----

func.func @sizes(%q: tensor<64x32xf16, "row,feature">, %k: tensor<16x64xf16, "key,feature">) {
  // expected-error @+1 {{has operands whose axes or sizes don't fit}}
  %0 = tile.contract %q, %k : (tensor<64x32xf16, "row,feature">, tensor<16x64xf16, "key,feature">)
      -> tensor<64x16xf32, "row,key">
  return
}

// -----

func.func @region(%x: tensor<64xf32, "row">) {
  // expected-error @+1 {{expects its region to yield 'f16'}}
  %0 = tile.map %x : (tensor<64xf32, "row">) -> tensor<64xf16, "row"> {
  ^bb0(%element: f32):
    tile.yield %element : f32
  }
  return
}

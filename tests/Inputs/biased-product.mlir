// out = f16(A B + bias), for row-major matrices. The grid's x axis counts tiles of rows, and y those
// of columns.

!left = tensor<128x32xf16, "row,key">
!right = tensor<32x128xf16, "key,column">
!sums = tensor<128x128xf32, "row,column">
!bias = tensor<128xf32, "column">
!result = tensor<128x128xf16, "row,column">

tile.kernel params 64 row_axis 0 block_rows 128 tile_rows 128 column_axis 1 block_columns 128 tile_columns 128 {
  %c0 = arith.constant 0 : i32
  %four = arith.constant 4 : i64
  %zero = arith.constant 0.0 : f32
  %a_base = thread.param 0 : i64
  %b_base = thread.param 8 : i64
  %bias_base = thread.param 16 : i64
  %out_base = thread.param 24 : i64
  %a_stride = thread.param 32 : i64
  %stride = thread.param 40 : i64
  %m = thread.param 48 : i32
  %n = thread.param 52 : i32
  %k = thread.param 56 : i32
  %a = tile.view %a_base offset %c0 stride %a_stride rows %m : !tile.view<?, f16>
  %b = tile.view %b_base offset %c0 stride %stride columns %n : !tile.view<?, f16>
  %bias = tile.view %bias_base offset %c0 stride %four rows %n : !tile.view<1, f32>
  %out = tile.view %out_base offset %c0 stride %stride rows %m columns %n : !tile.view<?, f16>

  %row = tile.first_row
  %column = tile.first_column
  %window = tile.window rows %m {
  ^bb0(%any: i32):
    tile.yield %c0, %k : i32, i32
  }
  %zeros = tile.splat %zero : !sums
  %sums = tile.loop %window step 32 init(%zeros) : (!sums) -> !sums {
  ^bb0(%key: i32, %old: !sums):
    %A = tile.load %a[%row, %key] : !tile.view<?, f16> -> !left
    %B = tile.load %b[%key, %column] : !tile.view<?, f16> -> !right
    %new = tile.contract %A, %B + %old : (!left, !right, !sums) -> !sums
    tile.yield %new : !sums
  }
  %shifts = tile.load %bias[%column] : !tile.view<1, f32> -> !bias
  %result = tile.map %sums, %shifts : (!sums, !bias) -> !result {
  ^bb0(%sum: f32, %shift: f32):
    %shifted = thread.add %sum, %shift
    %half = arith.truncf %shifted : f32 to f16
    tile.yield %half : f16
  }
  tile.store %result, %out[%row, %column] : !result, !tile.view<?, f16>
}

// The dialect can say more than forward attention.
// RUN: resass-opt %S/../Inputs/biased-product.mlir | resass-opt | FileCheck %s --check-prefix=PRODUCT
// RUN: resass-opt %s --split-input-file | resass-opt --split-input-file | FileCheck %s

// PRODUCT: column_axis 1 block_columns 128 tile_columns 128
// PRODUCT: tile.contract {{.*}} -> tensor<128x128xf32, "row,column">

// Attention's backward pass. A tile's rows are keys, its loop walks the queries, and each step adds
// to the queries' gradient in memory.
// CHECK-LABEL: tile.kernel params 72
// CHECK:       tile.loop
// CHECK-COUNT-5: tile.contract
// CHECK:       tile.store add
// CHECK:       tile.yield

!view = !tile.view<64, f16>
!own = tensor<64x64xf16, "row,feature">
!met = tensor<32x64xf16, "key,feature">
!scores = tensor<64x32xf32, "row,key">
!halves = tensor<64x32xf16, "row,key">
!gradient = tensor<64x64xf32, "row,feature">
!perQuery = tensor<32xf32, "key">

tile.kernel params 72 row_axis 0 block_rows 64 tile_rows 64 {
  %c0 = arith.constant 0 : i32
  %four = arith.constant 4 : i64
  %stride = arith.constant 256 : i64
  %zero = arith.constant 0.0 : f32
  %length = thread.param 64 : i32
  %p0 = thread.param 0 : i64
  %p1 = thread.param 8 : i64
  %p2 = thread.param 16 : i64
  %p3 = thread.param 24 : i64
  %p4 = thread.param 32 : i64
  %p5 = thread.param 40 : i64
  %p6 = thread.param 48 : i64
  %p7 = thread.param 56 : i64
  %q = tile.view %p0 offset %c0 stride %stride rows %length : !view
  %k = tile.view %p1 offset %c0 stride %stride rows %length : !view
  %v = tile.view %p2 offset %c0 stride %stride rows %length : !view
  %do = tile.view %p3 offset %c0 stride %stride rows %length : !view
  %statistics = tile.view %p4 offset %c0 stride %four : !tile.view<1, f32>
  %dq = tile.view %p5 offset %c0 stride %stride rows %length : !tile.view<64, f32>
  %dk = tile.view %p6 offset %c0 stride %stride rows %length : !tile.view<64, f32>
  %dv = tile.view %p7 offset %c0 stride %stride rows %length : !tile.view<64, f32>
  %first = tile.first_row
  %window = tile.window rows %length {
  ^bb0(%row: i32):
    tile.yield %row, %length : i32, i32
  }
  %K = tile.load %k[%first] : !view -> !own
  %V = tile.load %v[%first] : !view -> !own
  %zeros = tile.splat %zero : !gradient
  %r:2 = tile.loop %window step 32 init(%zeros, %zeros) : (!gradient, !gradient) -> (!gradient, !gradient) {
  ^bb0(%query: i32, %dK: !gradient, %dV: !gradient):
    %second = arith.addi %query, %length : i32
    %Q = tile.load %q[%query] : !view -> !met
    %dO = tile.load %do[%query] : !view -> !met
    %lse = tile.load %statistics[%query] : !tile.view<1, f32> -> !perQuery
    %delta = tile.load %statistics[%second] : !tile.view<1, f32> -> !perQuery
    %S = tile.contract %K, %Q : (!own, !met) -> !scores
    %dP = tile.contract %V, %dO : (!own, !met) -> !scores
    %X = tile.mask %S, %window[%query] : !scores
    %P = tile.map %X, %lse : (!scores, !perQuery) -> !halves {
    ^bb0(%x: f32, %total: f32):
      %negated = arith.negf %total : f32
      %exponent = thread.add %x, %negated
      %p = thread.approx ex2 %exponent
      %half = arith.truncf %p : f32 to f16
      tile.yield %half : f16
    }
    %dS = tile.map %P, %dP, %delta : (!halves, !scores, !perQuery) -> !halves {
    ^bb0(%p: f16, %dp: f32, %d: f32):
      %wide = arith.extf %p : f16 to f32
      %negated = arith.negf %d : f32
      %difference = thread.add %dp, %negated
      %ds = thread.mul %wide, %difference
      %half = arith.truncf %ds : f32 to f16
      tile.yield %half : f16
    }
    %dV1 = tile.contract %P, %dO + %dV : (!halves, !met, !gradient) -> !gradient
    %dK1 = tile.contract %dS, %Q + %dK : (!halves, !met, !gradient) -> !gradient
    %dQ = tile.contract %dS, %K : (!halves, !own) -> tensor<32x64xf32, "key,feature">
    tile.store add %dQ, %dq[%query] : tensor<32x64xf32, "key,feature">, !tile.view<64, f32>
    tile.yield %dK1, %dV1 : !gradient, !gradient
  }
  tile.store %r#0, %dk[%first] : !gradient, !tile.view<64, f32>
  tile.store %r#1, %dv[%first] : !gradient, !tile.view<64, f32>
}

// -----

// The maximum of scores against a paged cache. A list names the block of each 16 keys.
// CHECK-LABEL: tile.kernel params 40
// CHECK:       %[[PLACES:.*]] = tile.lookup
// CHECK:       tile.scalar_load
// CHECK:       tile.view {{.*}} through %[[PLACES]]

!view = !tile.view<64, f16>
!row = tensor<64xf32, "row">
!scores = tensor<64x32xf32, "row,key">

tile.kernel params 40 row_axis 0 block_rows 64 tile_rows 64 {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %four = arith.constant 4 : i64
  %stride = arith.constant 128 : i64
  %lowest = arith.constant 0xFF800000 : f32
  %p0 = thread.param 0 : i64
  %p1 = thread.param 8 : i64
  %p2 = thread.param 16 : i64
  %p3 = thread.param 24 : i64
  %rows = thread.param 32 : i32
  %keys = thread.param 36 : i32
  %q = tile.view %p0 offset %c0 stride %stride rows %rows : !view
  %always = arith.constant true
  %places = tile.lookup {
  ^bb0(%key: i32):
    %entry = arith.divsi %key, %c16 : i32
    %wide = arith.extsi %entry : i32 to i64
    %bytes = arith.muli %wide, %four : i64
    %address = arith.addi %p2, %bytes : i64
    %block = tile.scalar_load %address if %always else %c0
    %begin = arith.muli %block, %c16 : i32
    %within = arith.remsi %key, %c16 : i32
    %place = arith.addi %begin, %within : i32
    %line = arith.extsi %place : i32 to i64
    tile.yield %line, %always : i64, i1
  }
  %cache = tile.view %p1 offset %c0 stride %stride through %places : !view
  %out = tile.view %p3 offset %c0 stride %four rows %rows : !tile.view<1, f32>
  %first = tile.first_row
  %window = tile.window rows %rows {
  ^bb0(%row: i32):
    tile.yield %c0, %keys : i32, i32
  }
  %Q = tile.load %q[%first] : !view -> tensor<64x64xf16, "row,feature">
  %start = tile.splat %lowest : !row
  %max = tile.loop %window step 32 init(%start) : (!row) -> !row {
  ^bb0(%key: i32, %old: !row):
    %K = tile.load %cache[%key] : !view -> tensor<32x64xf16, "key,feature">
    %S = tile.contract %Q, %K : (tensor<64x64xf16, "row,feature">, tensor<32x64xf16, "key,feature">) -> !scores
    %X = tile.mask %S, %window[%key] : !scores
    %new = tile.reduce max %X, %old : !scores -> !row
    tile.yield %new : !row
  }
  tile.store %max, %out[%first] : !row, !tile.view<1, f32>
}

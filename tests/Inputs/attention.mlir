// Attention in the form that recovery gives it, with the launch ABI of the default kernel.
tile.kernel params 472 row_axis 0 block_rows 128 tile_rows 128 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c7 = arith.constant 7 : i32
  %c127 = arith.constant 127 : i32
  %c128 = arith.constant 128 : i32
  %two = arith.constant 2 : i64
  %four = arith.constant 4 : i64
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %ln2 = arith.constant 0.693147182 : f32
  %inf = arith.constant 0x7F800000 : f32
  %minus_inf = arith.constant 0xFF800000 : f32
  %threads = tile.block_dim 0
  %expected = arith.cmpi eq, %threads, %c128 : i32
  tile.guard "block-size" %expected, "the block has 128 threads"
  tile.fact assumed "no-aliasing", "outputs overlap neither each other nor an input"
  %batch = tile.block_id 1
  %head = tile.block_id 2
  %heads = thread.param 96 : i32
  %ratio = thread.param 104 : i32
  %key_head = arith.divsi %head, %ratio : i32
  %queries = thread.param 180 : i32
  %fixed_keys = thread.param 184 : i32
  %lengths = thread.param 248 : i64
  %null = arith.constant 0 : i64
  %has_lengths = arith.cmpi ne, %lengths, %null : i64
  %batch64 = arith.extsi %batch : i32 to i64
  %length_offset = arith.muli %batch64, %four : i64
  %length_address = arith.addi %lengths, %length_offset : i64
  %keys = tile.scalar_load %length_address if %has_lengths else %fixed_keys
  %keys_up = arith.addi %keys, %c127 : i32
  %key_blocks = arith.shrsi %keys_up, %c7 : i32
  %scale_bits = thread.param 216 : i32
  %scale = arith.bitcast %scale_bits : i32 to f32
  %scale2_bits = thread.param 220 : i32
  %scale2 = arith.bitcast %scale2_bits : i32 to f32
  %grid = tile.grid_dim 0
  %queries_up = arith.addi %queries, %c127 : i32
  %query_blocks = arith.shrsi %queries_up, %c7 : i32
  %row_blocks = arith.minsi %grid, %query_blocks : i32
  %rows = arith.muli %row_blocks, %c128 : i32
  %q_base = thread.param 0 : i64
  %q_batch_elements = thread.param 24 : i64
  %q_batch = arith.muli %q_batch_elements, %two : i64
  %q_row_elements = thread.param 48 : i64
  %q_row = arith.muli %q_row_elements, %two : i64
  %q_head_elements = thread.param 72 : i64
  %q_head = arith.muli %q_head_elements, %two : i64
  %q = tile.view %q_base offset %c0 stride %q_row at [%batch, %head] by [%q_batch, %q_head] rows %rows : !tile.view<64, f16>
  %k_base = thread.param 8 : i64
  %k_batch_elements = thread.param 32 : i64
  %k_batch = arith.muli %k_batch_elements, %two : i64
  %k_row_elements = thread.param 56 : i64
  %k_row = arith.muli %k_row_elements, %two : i64
  %k_head_elements = thread.param 80 : i64
  %k_head = arith.muli %k_head_elements, %two : i64
  %k = tile.view %k_base offset %c0 stride %k_row at [%batch, %key_head] by [%k_batch, %k_head] : !tile.view<64, f16>
  %v_base = thread.param 16 : i64
  %v_batch_elements = thread.param 40 : i64
  %v_batch = arith.muli %v_batch_elements, %two : i64
  %v_row_elements = thread.param 64 : i64
  %v_row = arith.muli %v_row_elements, %two : i64
  %v_head_elements = thread.param 88 : i64
  %v_head = arith.muli %v_head_elements, %two : i64
  %v = tile.view %v_base offset %c0 stride %v_row at [%batch, %key_head] by [%v_batch, %v_head] : !tile.view<64, f16>
  %o_base = thread.param 112 : i64
  %o_batch_elements = thread.param 128 : i64
  %o_batch = arith.muli %o_batch_elements, %two : i64
  %o_row_elements = thread.param 136 : i64
  %o_row = arith.muli %o_row_elements, %two : i64
  %o_head_elements = thread.param 144 : i64
  %o_head = arith.muli %o_head_elements, %two : i64
  %o = tile.view %o_base offset %c0 stride %o_row at [%batch, %head] by [%o_batch, %o_head] rows %rows : !tile.view<64, f16>
  %lse_base = thread.param 160 : i64
  %batch_heads = arith.muli %batch, %heads : i32
  %plane = arith.addi %batch_heads, %head : i32
  %lse_offset = arith.muli %plane, %queries : i32
  %lse_rows = arith.minsi %rows, %queries : i32
  %lse = tile.view %lse_base offset %lse_offset stride %four rows %lse_rows : !tile.view<1, f32>
  %window = tile.window rows %rows {
  ^bb0(%row: i32):
    %end = arith.muli %key_blocks, %c128 : i32
    tile.yield %c0, %end : i32, i32
  }
  %first = tile.first_row
  %Q = tile.load %q[%first] : !tile.view<64, f16> -> tensor<128x64xf16, "row,feature">
  %m0 = tile.splat %minus_inf : tensor<128xf32, "row">
  %l0 = tile.splat %zero : tensor<128xf32, "row">
  %o0 = tile.splat %zero : tensor<128x64xf32, "row,feature">
  %r:3 = tile.loop %window step 128 init(%m0, %l0, %o0)
      : (tensor<128xf32, "row">, tensor<128xf32, "row">, tensor<128x64xf32, "row,feature">)
      -> (tensor<128xf32, "row">, tensor<128xf32, "row">, tensor<128x64xf32, "row,feature">) {
  ^bb0(%key: i32, %m: tensor<128xf32, "row">, %l: tensor<128xf32, "row">, %acc: tensor<128x64xf32, "row,feature">):
    %K = tile.load %k[%key] : !tile.view<64, f16> -> tensor<128x64xf16, "key,feature">
    %S = tile.contract %Q, %K : (tensor<128x64xf16, "row,feature">, tensor<128x64xf16, "key,feature">) -> tensor<128x128xf32, "row,key">
    %X = tile.mask %S, %window[%key] : tensor<128x128xf32, "row,key">
    %m1 = tile.reduce max %X, %m : tensor<128x128xf32, "row,key"> -> tensor<128xf32, "row">
    %P = tile.map %X, %m1 : (tensor<128x128xf32, "row,key">, tensor<128xf32, "row">) -> tensor<128x128xf32, "row,key"> {
    ^bb0(%x: f32, %max: f32):
      %finite = thread.compare ftz neu %max, %minus_inf
      %scaled = thread.mul ftz %max, %scale2
      %bias = arith.select %finite, %scaled, %zero : f32
      %negated = arith.negf %bias : f32
      %exponent = thread.fma ftz %x, %scale2, %negated
      %p = thread.approx ex2 %exponent
      tile.yield %p : f32
    }
    %a = tile.map %m, %m1 : (tensor<128xf32, "row">, tensor<128xf32, "row">) -> tensor<128xf32, "row"> {
    ^bb0(%old: f32, %max: f32):
      %finite = thread.compare ftz neu %max, %minus_inf
      %safe = arith.select %finite, %max, %zero : f32
      %negated = arith.negf %safe : f32
      %difference = thread.add ftz %old, %negated
      %exponent = thread.mul ftz %difference, %scale2
      %factor = thread.approx ex2 %exponent
      tile.yield %factor : f32
    }
    %la = tile.map %l, %a : (tensor<128xf32, "row">, tensor<128xf32, "row">) -> tensor<128xf32, "row"> {
    ^bb0(%x: f32, %factor: f32):
      %y = thread.mul ftz %x, %factor
      tile.yield %y : f32
    }
    %l1 = tile.reduce add %P, %la : tensor<128x128xf32, "row,key"> -> tensor<128xf32, "row">
    %H = tile.map %P : (tensor<128x128xf32, "row,key">) -> tensor<128x128xf16, "row,key"> {
    ^bb0(%x: f32):
      %y = arith.truncf %x : f32 to f16
      tile.yield %y : f16
    }
    %oa = tile.map %acc, %a : (tensor<128x64xf32, "row,feature">, tensor<128xf32, "row">) -> tensor<128x64xf32, "row,feature"> {
    ^bb0(%x: f32, %factor: f32):
      %y = thread.mul ftz %x, %factor
      tile.yield %y : f32
    }
    %V = tile.load %v[%key] : !tile.view<64, f16> -> tensor<128x64xf16, "key,feature">
    %o1 = tile.contract %H, %V + %oa : (tensor<128x128xf16, "row,key">, tensor<128x64xf16, "key,feature">, tensor<128x64xf32, "row,feature">) -> tensor<128x64xf32, "row,feature">
    tile.yield %m1, %l1, %o1 : tensor<128xf32, "row">, tensor<128xf32, "row">, tensor<128x64xf32, "row,feature">
  }
  %out = tile.map %r#2, %r#1 : (tensor<128x64xf32, "row,feature">, tensor<128xf32, "row">) -> tensor<128x64xf16, "row,feature"> {
  ^bb0(%x: f32, %sum: f32):
    %some = thread.compare ftz ne %sum, %zero
    %inverse = thread.approx rcp %sum
    %factor = arith.select %some, %inverse, %one : f32
    %y = thread.mul ftz %x, %factor
    %half = arith.truncf %y : f32 to f16
    tile.yield %half : f16
  }
  tile.store %out, %o[%first] : tensor<128x64xf16, "row,feature">, !tile.view<64, f16>
  %log = tile.map %r#0, %r#1 : (tensor<128xf32, "row">, tensor<128xf32, "row">) -> tensor<128xf32, "row"> {
  ^bb0(%max: f32, %sum: f32):
    %some = thread.compare ftz ne %sum, %zero
    %log2 = thread.approx lg2 %sum
    %ln = thread.mul ftz %log2, %ln2
    %total = thread.fma ftz %max, %scale, %ln
    %y = arith.select %some, %total, %inf : f32
    tile.yield %y : f32
  }
  tile.store %log, %lse[%first] : tensor<128xf32, "row">, !tile.view<1, f32>
}

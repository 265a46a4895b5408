// RUN: resass-opt %s --map-work=entry=walk --split-input-file | FileCheck %s

// CHECK-LABEL: hopper.kernel @walk tile_rows 192
// CHECK: tile.guard "work-count"
// CHECK: %[[SMS:.*]] = hopper.multiprocessors
// CHECK: %[[BLOCKS:.*]] = arith.minsi %[[ITEMS:.*]], %[[SMS]]
// CHECK: hopper.grid %[[BLOCKS]] for %[[ITEMS]]
// What the host can compute stays outside the loop, and that includes every division.
// CHECK: %[[ROWS:.*]] = thread.param 8
// CHECK: tile.guard "kept"
// CHECK: scf.for %[[ROUND:.*]] = %c0_i32
// CHECK-NEXT: %[[SEAT:.*]] = hopper.block_index
// CHECK-NEXT: %[[DEALT:.*]] = arith.muli %[[ROUND]], %[[BLOCKS]]
// CHECK-NEXT: %[[ITEM:.*]] = arith.addi %[[DEALT]], %[[SEAT]]
// CHECK-NEXT: arith.cmpi slt, %[[ITEM]], %[[ITEMS]]
// CHECK-NOT: {{divui|tile.block_id|tile.first_row}}
// CHECK: %[[FIRST:.*]] = arith.muli %{{.*}}, %c192_i32
// A tile with no row to write is skipped.
// CHECK: %[[WRITES:.*]] = arith.cmpi sgt, %{{.*}}, %[[FIRST]]
// CHECK-NEXT: scf.if %[[WRITES]]
// CHECK-NEXT: tile.iota
// CHECK-NEXT: tile.store %{{.*}}[%[[FIRST]]]
tile.kernel params 16 row_axis 0 block_rows 128 tile_rows 192 {
  %base = thread.param 0 : i64
  %rows = thread.param 8 : i32
  %true = arith.constant true
  tile.guard "kept" %true, "a guard of the source"
  %batch = tile.block_id 1
  %head = tile.block_id 2
  %first = tile.first_row
  %numbers = tile.iota %head : tensor<192xi32, "row">
  %out = tile.view %base offset %batch stride %base rows %rows : !tile.view<1, i32>
  tile.store %numbers, %out[%first] : tensor<192xi32, "row">, !tile.view<1, i32>
}

// -----

// Tiles of unequal length are dealt forwards and backwards in turn.
// CHECK-LABEL: hopper.kernel @walk tile_rows 64
// CHECK: hopper.grid %{{.*}} for uneven
// CHECK: scf.for %[[ROUND:.*]] = %c0_i32
// CHECK-NEXT: %[[SEAT:.*]] = hopper.block_index
// CHECK-NEXT: %[[BACKWARDS:.*]] = arith.subi %{{.*}}, %[[SEAT]]
// CHECK-NEXT: arith.andi %[[ROUND]], %c1_i32
// CHECK: arith.select %{{.*}}, %[[SEAT]], %[[BACKWARDS]]
// CHECK-NOT: divui
// CHECK: tile.store
tile.kernel params 16 row_axis 1 block_rows 64 tile_rows 64 attributes {hopper.last_longest = true} {
  %base = thread.param 0 : i64
  %rows = thread.param 8 : i32
  %first = tile.first_row
  %numbers = tile.iota %first : tensor<64xi32, "row">
  %out = tile.view %base offset %rows stride %base rows %rows : !tile.view<1, i32>
  tile.store %numbers, %out[%first] : tensor<64xi32, "row">, !tile.view<1, i32>
}

// -----

// Where a size comes from device memory, a long launch gets more blocks than multiprocessors.
// CHECK-LABEL: hopper.kernel @walk
// CHECK: %[[SMS:.*]] = hopper.multiprocessors
// CHECK: %[[LONG:.*]] = arith.cmpi sgt, {{.*}} : i64
// CHECK: %[[READS:.*]] = arith.cmpi ne
// CHECK: %[[BOTH:.*]] = arith.andi %[[LONG]], %[[READS]]
// CHECK: %[[WAVES:.*]] = arith.select %[[BOTH]], %c16_i32, %c1_i32
// CHECK: %[[MOST:.*]] = arith.muli %[[SMS]], %[[WAVES]]
// CHECK: %[[BLOCKS:.*]] = arith.minsi %[[ITEMS:.*]], %[[MOST]]
// CHECK: hopper.grid %[[BLOCKS]] for %[[ITEMS]]
tile.kernel params 24 row_axis 0 block_rows 64 tile_rows 64 {
  %base = thread.param 0 : i64
  %most = thread.param 8 : i32
  %list = thread.param 16 : i64
  %null = arith.constant 0 : i64
  %given = arith.cmpi ne, %list, %null : i64
  %rows = tile.scalar_load %list if %given else %most
  %first = tile.first_row
  %numbers = tile.iota %first : tensor<64xi32, "row">
  %out = tile.view %base offset %most stride %base rows %rows : !tile.view<1, i32>
  tile.store %numbers, %out[%first] : tensor<64xi32, "row">, !tile.view<1, i32>
}

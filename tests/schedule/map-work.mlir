// RUN: resass-opt %s --map-work=entry=walk --split-input-file | FileCheck %s

// CHECK-LABEL: hopper.kernel @walk tile_rows 192
// CHECK: tile.guard "work-count"
// CHECK: %[[SMS:.*]] = hopper.multiprocessors
// CHECK: %[[SEATS:.*]] = arith.minsi %[[ITEMS:.*]], %[[SMS]]
// A long launch has up to three waves.
// CHECK: arith.minsi %{{.*}}, %c3_i64
// CHECK: %[[BLOCKS:.*]] = arith.muli %[[SEATS]], %{{.*}} : i32
// CHECK: hopper.grid %[[BLOCKS]] for %[[ITEMS]]
// CHECK: hopper.block_index
// What the host can compute stays outside the loop, and that includes every division.
// CHECK: %[[ROWS:.*]] = thread.param 8
// CHECK: tile.guard "kept"
// CHECK: scf.for %[[ROUND:[a-z0-9]+]] =
// CHECK: %[[DEALT:.*]] = arith.muli %[[ROUND]],
// CHECK-NEXT: %[[ITEM:.*]] = arith.addi %[[DEALT]],
// CHECK-NEXT: arith.cmpi slt, %[[ITEM]], %[[ITEMS]]
// CHECK-NOT: {{divui|tile.block_id|tile.first_row}}
// CHECK: %[[FIRST:.*]] = arith.muli %{{.*}}, %c192_i32
// CHECK: tile.iota
// CHECK: tile.store %{{.*}}[%[[FIRST]]]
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

// Tiles of unequal length are dealt in couples, and then forwards and backwards in turn.
// CHECK-LABEL: hopper.kernel @walk tile_rows 64
// CHECK: hopper.grid %{{.*}} for uneven
// CHECK: %[[LANE:.*]] = hopper.lane
// CHECK-NEXT: %[[ROUND:.*]] = arith.addi %[[LANE]],
// CHECK: %[[MADE:.*]] = arith.subi %[[ROUND]],
// CHECK: %[[SEAT:.*]] = arith.select
// CHECK: arith.muli %[[SEAT]], %c2_i32
// CHECK: %[[BACKWARDS:.*]] = arith.subi %{{.*}}, %[[SEAT]]
// CHECK-NEXT: arith.select %{{.*}}, %[[SEAT]], %[[BACKWARDS]]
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

// Where a size comes from device memory, there are more waves, and lanes look for rounds with work.
// CHECK-LABEL: hopper.kernel @walk
// CHECK: %[[READS:.*]] = arith.cmpi ne
// CHECK: arith.select %[[READS]], %c15_i32, %c3_i32
// CHECK: scf.for {{.*}} step %c32_i32
// CHECK: %[[ROWS:.*]] = tile.scalar_load
// CHECK: %[[LIVE:.*]] = hopper.lanes_with %[[WORKS:[0-9]+]]
// What doesn't decide that is read only for a tile with work.
// CHECK: %[[ENABLED:.*]] = arith.select %[[WORKS]],
// CHECK-NEXT: %[[START:.*]] = tile.scalar_load %{{.*}} if %[[ENABLED]]
// CHECK: math.cttz %[[LIVE]]
// CHECK: scf.for %[[LANE:[a-z0-9]+]] =
// CHECK: arith.shrsi %[[LIVE]], %[[LANE]]
// CHECK-DAG: hopper.from_lane %[[ROWS]], %[[LANE]]
// CHECK-DAG: hopper.from_lane %[[START]], %[[LANE]]
// CHECK: tile.store
tile.kernel params 24 row_axis 0 block_rows 64 tile_rows 64 {
  %base = thread.param 0 : i64
  %most = thread.param 8 : i32
  %list = thread.param 16 : i64
  %null = arith.constant 0 : i64
  %given = arith.cmpi ne, %list, %null : i64
  %rows = tile.scalar_load %list if %given else %most
  %start = tile.scalar_load %base if %given else %most
  %first = tile.first_row
  %numbers = tile.iota %first : tensor<64xi32, "row">
  %out = tile.view %base offset %start stride %base rows %rows : !tile.view<1, i32>
  tile.store %numbers, %out[%first] : tensor<64xi32, "row">, !tile.view<1, i32>
}

// RUN: resass-opt %s --specialize-warps --split-input-file --verify-diagnostics | FileCheck %s

!keys = tensor<32x64xf16, "key,feature">
!row = tensor<192xi32, "row">

// CHECK-LABEL: hopper.kernel @three
// CHECK: %[[RING:.*]] = hopper.ring
// The producer gets the loop without its tiles, and only the scalar code of the addresses.
// CHECK-NEXT: hopper.producer registers 32 {
// CHECK-NEXT: %[[END:.*]] = tile.scalar_load
// CHECK-NEXT: scf.for %[[KEY:.*]] = %c0_i32 to %[[END]] step %c32_i32 : i32 {
// CHECK-NEXT: %[[ROW:.*]] = arith.addi %[[KEY]]
// CHECK-NEXT: hopper.fill %[[RING]], %{{.*}}[%[[ROW]]]
// CHECK-NEXT: }
// CHECK-NEXT: }
// CHECK-NEXT: hopper.math registers 160 {
// CHECK-NEXT: tile.scalar_load
// CHECK-NEXT: tile.iota
// CHECK-NEXT: scf.for {{.*}} iter_args
// CHECK-NEXT: hopper.take %[[RING]]
// CHECK-NEXT: hopper.release
hopper.kernel @three tile_rows 192 {
  %c0 = arith.constant 0 : i32
  %c32 = arith.constant 32 : i32
  %true = arith.constant true
  %base = thread.param 0 : i64
  %map = hopper.tensor_map %base columns %c32 extents [256] strides [%base] : !hopper.map<!keys>
  %ring = hopper.ring stages 2 : !hopper.ring<!keys>
  %end = tile.scalar_load %base if %true else %c0
  %rows = tile.iota %c0 : !row
  %r = scf.for %key = %c0 to %end step %c32 iter_args(%carried = %rows) -> !row : i32 {
    %row = arith.addi %key, %c32 : i32
    hopper.fill %ring, %map[%row] : !hopper.ring<!keys>
    %k = hopper.take %ring : !hopper.ring<!keys>
    hopper.release %k : !hopper.stage<!keys>
    scf.yield %carried : !row
  }
}

// -----

// The producers compute an item's scalars, except those that are the same for all items.
// CHECK-LABEL: hopper.kernel @relayed
// CHECK: %[[WORDS:.*]] = hopper.ring stages 4 : !hopper.ring<tensor<1xi32>>
// CHECK: hopper.producer
// CHECK: %[[LENGTH:.*]] = tile.scalar_load
// CHECK-NEXT: hopper.send %[[WORDS]], %[[LENGTH]]
// CHECK: hopper.math
// CHECK-NOT: tile.scalar_load
// CHECK: %[[RECEIVED:.*]] = hopper.receive %[[WORDS]]
// CHECK: tile.iota %[[RECEIVED]]
hopper.kernel @relayed tile_rows 192 {
  %c0 = arith.constant 0 : i32
  %true = arith.constant true
  %base = thread.param 0 : i64
  %block = hopper.block_index
  scf.if %true {
    %address = arith.extsi %block : i32 to i64
    %length = tile.scalar_load %address if %true else %c0
    %rows = tile.iota %length : tensor<192xi32, "row">
    %out = tile.view %base offset %c0 stride %base rows %c0 : !tile.view<1, i32>
    tile.store %rows, %out[%c0] : tensor<192xi32, "row">, !tile.view<1, i32>
  } {hopper.item}
}

// -----

// CHECK-LABEL: hopper.kernel @two
// CHECK: hopper.producer registers 40
// CHECK: hopper.math registers 232
hopper.kernel @two tile_rows 128 {
  %block = hopper.block_index
}

// One warpgroup has all the registers that a thread can address.
// CHECK-LABEL: hopper.kernel @one
// CHECK: hopper.producer {
// CHECK: hopper.math {
hopper.kernel @one tile_rows 64 {
  %block = hopper.block_index
}

// -----

!keys = tensor<32x64xf16, "key,feature">

hopper.kernel @carried tile_rows 64 {
  %c32 = arith.constant 32 : i32
  %base = thread.param 0 : i64
  %map = hopper.tensor_map %base columns %c32 extents [256] strides [%base] : !hopper.map<!keys>
  %ring = hopper.ring stages 2 : !hopper.ring<!keys>
  %r = scf.for %key = %c32 to %c32 step %c32 iter_args(%row = %c32) -> i32 : i32 {
    // expected-error @below {{declined [loop-shape]: an address depends on computed data}}
    hopper.fill %ring, %map[%row] : !hopper.ring<!keys>
    scf.yield %key : i32
  }
}

// RUN: resass-opt %s | resass-opt | FileCheck %s

!rows = tensor<128x64xf16, "row,feature">
!keys = tensor<32x64xf16, "key,feature">
!scores = tensor<128x32xf32, "row,key">
!bounds = tensor<128xi32, "row">
!parts = tensor<128x8xf32, "row,feature">

// CHECK: hopper.kernel @main tile_rows 128 shared 24624 {
hopper.kernel @main tile_rows 128 shared 24624 {
  %c64 = arith.constant 64 : i32
  %base = thread.param 0 : i64
  %stride = thread.param 8 : i64
  // CHECK: %[[SMS:.*]] = hopper.multiprocessors
  // CHECK: hopper.grid %[[SMS]] for uneven %c64_i32
  %blocks = hopper.multiprocessors
  hopper.grid %blocks for uneven %c64
  // CHECK: %[[MAP:.*]] = hopper.tensor_map %0 columns %c64_i32 extents [256] strides[%1] : !hopper.map<tensor<32x64xf16, "key,feature">>
  %map = hopper.tensor_map %base columns %c64 extents [256] strides [%stride] : !hopper.map<!keys>
  // CHECK: hopper.ring stages 1 : !hopper.ring<tensor<128x64xf16, "row,feature">>
  // CHECK: %[[RING:.*]] = hopper.ring stages 2 at 16384 barriers 24592 :
  %row_ring = hopper.ring stages 1 : !hopper.ring<!rows>
  %ring = hopper.ring stages 2 at 16384 barriers 24592 : !hopper.ring<!keys>
  // CHECK: hopper.producer registers 40 {
  hopper.producer registers 40 {
    // CHECK: %[[BLOCK:.*]] = hopper.block_index
    // CHECK: hopper.fill %[[RING]], %[[MAP]][%[[BLOCK]]] :
    %block = hopper.block_index
    hopper.fill %ring, %map[%block] : !hopper.ring<!keys>
  }
  // CHECK: hopper.math {
  hopper.math {
    %q = hopper.take %row_ring : !hopper.ring<!rows>
    // CHECK: %[[K:.*]] = hopper.take %[[RING]]
    // CHECK-NEXT: hopper.take_turn
    // CHECK-NEXT: %[[P:.*]] = hopper.product %{{.*}}, %[[K]] : {{.*}} -> !hopper.pending<tensor<128x32xf32, "row,key">>
    // CHECK-NEXT: hopper.pass_turn
    // CHECK-NEXT: %[[S:.*]] = hopper.await %[[P]]
    // CHECK-NEXT: hopper.release %[[K]]
    %k = hopper.take %ring : !hopper.ring<!keys>
    hopper.take_turn
    %p = hopper.product %q, %k : (!hopper.stage<!rows>, !hopper.stage<!keys>) -> !hopper.pending<!scores>
    hopper.pass_turn
    %s = hopper.await %p : !hopper.pending<!scores>
    hopper.release %k : !hopper.stage<!keys>
    hopper.release %q : !hopper.stage<!rows>
    // CHECK: %[[LAST:.*]] = hopper.over_rows %c64_i32 count 128 : i32 {
    %last = hopper.over_rows %c64 count 128 : i32 {
    ^bb0(%row: i32):
      tile.yield %row : i32
    }
    // CHECK: hopper.mask %[[S]][%[[LAST]]] from %{{.*}} to %
    %bounds = tile.iota %c64 : !bounds
    %x = hopper.mask %s[%last] from %bounds : !bounds to %bounds : !bounds, !scores
    // CHECK: hopper.fold {{.*}} -> tensor<128x8xf32, "row,feature">
    %zero = arith.constant 0.0 : f32
    %none = tile.splat %zero : !parts
    %parts = hopper.fold %x, %none : !scores -> !parts
  }
}

// RUN: resass-opt %s --allow-unregistered-dialect --overlap-products | FileCheck %s
// RUN: resass-opt %s --allow-unregistered-dialect --overlap-products=turns=false | FileCheck %s --check-prefix=FREE
// RUN: sed 's/{hopper.nonempty}$//' %s | resass-opt --allow-unregistered-dialect --overlap-products | FileCheck %s --check-prefix=KEPT

// FREE-NOT: turn
// FREE-COUNT-4: hopper.product
// FREE-NOT: turn

// A loop that may not run at all has no first step to peel.
// KEPT-NOT: hopper.product
// KEPT: scf.for
// KEPT-COUNT-2: hopper.product
// KEPT-NOT: hopper.product

!q = tensor<128x64xf16, "row,feature">
!keys = tensor<32x64xf16, "key,feature">
!scores = tensor<128x32xf32, "row,key">
!weights = tensor<128x32xf16, "row,key">
!row = tensor<128xf32, "row">
!sum = tensor<128x64xf32, "row,feature">

// CHECK: %[[K_RING:.*]] = hopper.ring stages 2
// CHECK: %[[V_RING:.*]] = hopper.ring stages 3
// The first step, up to its last product.
// CHECK: hopper.take %[[K_RING]]
// CHECK-NEXT: hopper.product
// CHECK: %[[MAX0:.*]] = tile.reduce max
// CHECK: %[[W0:.*]] = tile.map
// CHECK: %[[LOOP:.*]]:3 = scf.for {{.*}} iter_args(%[[MAX:.*]] = %[[MAX0]], %[[W:.*]] = %[[W0]], %[[SUM:.*]] = %{{.*}})
// CHECK-NEXT: %[[K:.*]] = hopper.take %[[K_RING]]
// CHECK-NEXT: hopper.take_turn
// CHECK-NEXT: %[[FIRST:.*]] = hopper.product %{{.*}}, %[[K]]
// CHECK-NEXT: %[[V:.*]] = hopper.take %[[V_RING]]
// CHECK-NEXT: %[[LAST:.*]] = hopper.product %[[W]], %[[V]] + %[[SUM]]
// CHECK-NEXT: hopper.pass_turn
// CHECK-NEXT: %[[S:.*]] = hopper.await %[[FIRST]]
// CHECK-NEXT: hopper.release %[[K]]
// CHECK-NEXT: %[[NEW_MAX:.*]] = tile.reduce max %[[S]], %[[MAX]]
// CHECK-NEXT: %[[DONE:.*]] = hopper.await %[[LAST]]
// CHECK-NEXT: hopper.release %[[V]]
// CHECK-NEXT: tile.map %[[S]]
// CHECK: tile.map %[[DONE]], %[[NEW_MAX]]
// The last step's last product.
// CHECK: %[[V:.*]] = hopper.take %[[V_RING]]
// CHECK-NEXT: %[[LAST:.*]] = hopper.product %[[LOOP]]#1, %[[V]] + %[[LOOP]]#2
// CHECK-NEXT: %[[RESULT:.*]] = hopper.await %[[LAST]]
// CHECK: tile.reduce add %[[RESULT]], %[[LOOP]]#0
hopper.kernel @main tile_rows 128 {
  %c0 = arith.constant 0 : i32
  %c32 = arith.constant 32 : i32
  %end = thread.param 0 : i32
  %k_ring = hopper.ring stages 2 : !hopper.ring<!keys>
  %v_ring = hopper.ring stages 3 : !hopper.ring<!keys>
  hopper.math {
    %zero = arith.constant 0.0 : f32
    %one = arith.constant 1.0 : f16
    %q = tile.splat %one : !q
    %max0 = tile.splat %zero : !row
    %sum0 = tile.splat %zero : !sum
    %r:2 = scf.for %key = %c0 to %end step %c32 iter_args(%max = %max0, %sum = %sum0) -> (!row, !sum) : i32 {
      %k = hopper.take %k_ring : !hopper.ring<!keys>
      %first = hopper.product %q, %k : (!q, !hopper.stage<!keys>) -> !hopper.pending<!scores>
      %s = hopper.await %first : !hopper.pending<!scores>
      hopper.release %k : !hopper.stage<!keys>
      %w = tile.map %s : (!scores) -> !weights {
      ^bb0(%x: f32):
        %y = arith.truncf %x : f32 to f16
        tile.yield %y : f16
      }
      %max1 = tile.reduce max %s, %max : !scores -> !row
      %scaled = tile.map %sum, %max1 : (!sum, !row) -> !sum {
      ^bb0(%x: f32, %factor: f32):
        %y = thread.mul %x, %factor
        tile.yield %y : f32
      }
      %v = hopper.take %v_ring : !hopper.ring<!keys>
      %last = hopper.product %w, %v + %scaled : (!weights, !hopper.stage<!keys>, !sum) -> !hopper.pending<!sum>
      %sum1 = hopper.await %last : !hopper.pending<!sum>
      hopper.release %v : !hopper.stage<!keys>
      scf.yield %max1, %sum1 : !row, !sum
    } {hopper.nonempty}
    %total = tile.reduce add %r#1, %r#0 : !sum -> !row
    "test.use"(%total) : (!row) -> ()
  }
}

// RUN: resass-opt %s --count-in-floats | FileCheck %s

!scores = tensor<64x64xf32, "row,key">
!keys = tensor<64x64xi32, "row,key">
!rows = tensor<64xi32, "row">

// |key + 5 - row| takes one sum for each element. A product stays an integer.
// CHECK-LABEL: func @biases
// CHECK: tile.iota %{{.*}} : tensor<64x64xf32
// CHECK: ^bb0(%{{.*}}: i32, %[[ROW:.*]]: i32, %[[KEY:.*]]: f32):
// CHECK: %[[FIXED:.*]] = arith.subi %{{.*}}, %[[ROW]]
// CHECK-NEXT: %[[REAL:.*]] = thread.int_to_float signed rn %[[FIXED]]
// CHECK-NEXT: %[[SUM:.*]] = arith.addf %[[KEY]], %[[REAL]]
// CHECK-NEXT: %[[DISTANCE:.*]] = math.absf %[[SUM]]
// CHECK-NEXT: tile.yield %[[DISTANCE]]
// CHECK: %[[PRODUCT:.*]] = arith.muli
// CHECK-NEXT: thread.int_to_float signed rn %[[PRODUCT]]
func.func @biases(%firstKey: i32, %firstRow: i32) -> (!scores, !scores) {
  %zero = arith.constant 0 : i32
  %five = arith.constant 5 : i32
  %keys = tile.iota %firstKey : !keys
  %rows = tile.iota %firstRow : !rows
  %distances = tile.map %keys, %rows : (!keys, !rows) -> !scores {
  ^bb0(%key: i32, %row: i32):
    %shifted = arith.addi %key, %five : i32
    %ahead = arith.subi %shifted, %row : i32
    %behind = arith.subi %zero, %ahead : i32
    %distance = arith.maxsi %ahead, %behind : i32
    %real = thread.int_to_float signed rn %distance
    tile.yield %real : f32
  }
  %products = tile.map %keys, %rows : (!keys, !rows) -> !scores {
  ^bb0(%key: i32, %row: i32):
    %product = arith.muli %key, %row : i32
    %real = thread.int_to_float signed rn %product
    tile.yield %real : f32
  }
  return %distances, %products : !scores, !scores
}

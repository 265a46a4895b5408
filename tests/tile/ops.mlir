// RUN: resass-opt %S/../Inputs/causal-attention.mlir | resass-opt | FileCheck %s

// CHECK:      tile.kernel params 472 row_axis 0 block_rows 128 tile_rows 128 {
// CHECK:        tile.guard "block-size" %{{.*}}, "the block has 128 threads"
// CHECK:        tile.fact assumed "no-aliasing"
// CHECK:        tile.scalar_load %{{.*}} if %{{.*}} else %
// CHECK:        tile.view %{{.*}} offset %{{.*}} stride %{{.*}} at[{{.*}}] by[{{.*}}] rows %{{.*}} : !tile.view<64, f16>
// CHECK:        %[[WINDOW:.*]] = tile.window rows %
// CHECK:        tile.loop %[[WINDOW]] step 128 init(
// CHECK:          tile.contract {{.*}} -> tensor<128x128xf32, "row,key">
// CHECK-NEXT:     tile.mask %{{.*}}, %[[WINDOW]][
// CHECK-NEXT:     tile.reduce max
// CHECK:            thread.compare ftz neu
// CHECK:            thread.approx ex2
// CHECK:        tile.store {{.*}} !tile.view<1, f32>

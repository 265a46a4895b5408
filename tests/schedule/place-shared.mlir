// RUN: resass-opt %s --place-shared --split-input-file --verify-diagnostics | FileCheck %s

// The first ring takes 512 bytes, but the second's swizzle needs a multiple of 1024.
// CHECK: hopper.kernel @main tile_rows 64 shared 13376
// CHECK: hopper.ring stages 1 at 0 barriers 13312
// CHECK: hopper.ring stages 3 at 1024 barriers 13328
hopper.kernel @main tile_rows 64 {
  %narrow = hopper.ring stages 1 : !hopper.ring<tensor<16x16xf16, "key,feature">>
  %wide = hopper.ring stages 3 : !hopper.ring<tensor<32x64xf16, "key,feature">>
}

// -----

// expected-error @below {{declined [shared-memory]: the stages need 262208 bytes}}
hopper.kernel @main tile_rows 64 {
  %ring = hopper.ring stages 4 : !hopper.ring<tensor<128x256xf16, "key,feature">>
}

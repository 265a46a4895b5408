resass_mlir_library(resass-hopper SOURCES Hopper.cpp Verify.cpp LINK resass-tile)
resass_dialect(resass-hopper Hopper)

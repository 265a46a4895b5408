resass_mlir_library(resass-tile SOURCES Tile.cpp Verify.cpp LINK resass-thread resass-dialect-support)
resass_dialect(resass-tile Tile)

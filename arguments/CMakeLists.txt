resass_mlir_library(resass-arguments
  SOURCES Arguments.cpp Scales.cpp
  LINK resass-lowering resass-verify)

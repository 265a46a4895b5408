resass_mlir_library(resass-thread SOURCES Thread.cpp)
resass_dialect(resass-thread Thread)

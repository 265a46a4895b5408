add_library(resass-arithmetic STATIC Arithmetic.cpp Real.cpp TensorCore.cpp)

set(sources Floats.cpp Fragments.cpp Integers.cpp)
resass_mlir_library(resass-model SOURCES ${sources} LINK resass-arithmetic resass-thread)
# A run on the CPU spends its time in these loops. -O2 would rule out the precompiled header.
set_source_files_properties(${sources} PROPERTIES
  COMPILE_OPTIONS "-finline-functions;-finline-small-functions;-ftree-vectorize")

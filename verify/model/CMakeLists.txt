add_library(resass-arithmetic STATIC Arithmetic.cpp Real.cpp TensorCore.cpp)

set(sources Floats.cpp Fragments.cpp Integers.cpp)
resass_mlir_library(resass-model SOURCES ${sources} LINK resass-arithmetic resass-thread)
# A run on the CPU spends its time in these loops.
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

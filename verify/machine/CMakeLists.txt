resass_mlir_library(resass-machine
  SOURCES
    Access.cpp
    Barriers.cpp
    Control.cpp
    Copies.cpp
    GlobalMemory.cpp
    Products.cpp
    Program.cpp
    Schedule.cpp
    SharedMemory.cpp
    Update.cpp
    Warp.cpp
  LINK resass-dialect-support resass-model resass-sass resass-thread)
# This spends its time in its own loops. -O2 would rule out the precompiled header.
target_compile_options(resass-machine PRIVATE
  -finline-functions -finline-small-functions -ftree-vectorize)

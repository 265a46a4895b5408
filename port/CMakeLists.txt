add_library(resass-rewrite STATIC
  Entries.cpp Linked.cpp Modules.cpp Replace.cpp Rewrite.cpp Splices.cpp)
target_link_libraries(resass-rewrite PUBLIC resass-container PRIVATE ${RESASS_LZ4} ${RESASS_ZSTD})
target_include_directories(resass-rewrite SYSTEM PRIVATE ${RESASS_LZ4_INCLUDE} ${RESASS_ZSTD_INCLUDE})

find_package(LibArchive REQUIRED)
add_library(resass-packages STATIC Packages.cpp Zip.cpp)
target_link_libraries(resass-packages PUBLIC resass-container PRIVATE LibArchive::LibArchive)

# The fuzzers are built without MLIR.
if(TARGET resass-recompile)
  add_library(resass-port STATIC Port.cpp Wheel.cpp Work.cpp)
  target_link_libraries(resass-port PUBLIC resass-packages resass-rewrite PRIVATE resass-recompile)
  # The time goes into the recompiler and into copying.
  target_compile_options(resass-port PRIVATE -O1)
  target_compile_options(resass-packages PRIVATE -O1)
  target_compile_options(resass-rewrite PRIVATE -O1)
endif()

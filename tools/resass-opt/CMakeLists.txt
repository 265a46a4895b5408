add_executable(resass-opt Main.cpp)
target_precompile_headers(resass-opt REUSE_FROM resass-mlir-headers)
# The precompiled header was made for position-independent library code.
target_compile_options(resass-opt PRIVATE -fPIC)
target_compile_definitions(resass-opt PRIVATE RESASS_VERSION="${PROJECT_VERSION}")
target_link_libraries(resass-opt PRIVATE
  resass-sass
  resass-recovery
  resass-lowering
  resass-recompile
  resass-thread
  resass-tile)

add_executable(resass-check-meaning CheckMeaning.cpp)
target_link_libraries(resass-check-meaning PRIVATE resass-meaning)
target_precompile_headers(resass-check-meaning REUSE_FROM resass-mlir-headers)
target_compile_options(resass-check-meaning PRIVATE -fPIC)
set_target_properties(resass-check-meaning PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_executable(resass-check-lift CheckLift.cpp)
target_link_libraries(resass-check-lift PRIVATE resass-sass)
target_precompile_headers(resass-check-lift REUSE_FROM resass-mlir-headers)
# The precompiled header was made for position-independent library code.
target_compile_options(resass-check-lift PRIVATE -fPIC)
set_target_properties(resass-check-lift PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

resass_unit_test(sass-tests SOURCES RoundTripTest.cpp LINK resass-sass)
target_precompile_headers(sass-tests REUSE_FROM resass-mlir-headers)
target_compile_options(sass-tests PRIVATE -fPIC)

add_executable(resass-run-edited RunEdited.cpp)
target_link_libraries(resass-run-edited PRIVATE resass-driver)
# So that it runs on a GPU host that lacks the toolchain.
target_link_options(resass-run-edited PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(resass-run-edited PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_test(NAME gpu-edits COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-edits ${PROJECT_BINARY_DIR})
set_tests_properties(gpu-edits PROPERTIES SKIP_RETURN_CODE 77)

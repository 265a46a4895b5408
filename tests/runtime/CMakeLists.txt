# In a folder of its own, where no program that wants the real driver looks.
add_library(resass-mock-driver SHARED MockDriver.cpp)
target_include_directories(resass-mock-driver SYSTEM PUBLIC ${RESASS_CUDA_INCLUDE_DIR})
set_target_properties(resass-mock-driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)

resass_unit_test(runtime-test
  SOURCES ExprTest.cpp RuntimeTest.cpp SidecarTest.cpp
  LINK resass_runtime resass-mock-driver resass-sidecar resass-support)
target_compile_options(runtime-test PRIVATE -O0)
target_compile_definitions(runtime-test PRIVATE
  RESASS_TEST_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/Inputs")

add_executable(resass-load Load.c)
target_link_libraries(resass-load PRIVATE resass_runtime)
set_target_properties(resass-load PROPERTIES
  C_STANDARD 99 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

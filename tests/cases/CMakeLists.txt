resass_unit_test(cases-test SOURCES CasesTest.cpp LINK resass-cases)
target_compile_options(cases-test PRIVATE -O0)

# In a folder of its own, where no program that wants the real driver looks.
add_library(resass-mock-gpu SHARED MockGpu.cpp)
target_include_directories(resass-mock-gpu SYSTEM PRIVATE ${RESASS_CUDA_INCLUDE_DIR})
target_link_libraries(resass-mock-gpu PRIVATE resass-container)
set_target_properties(resass-mock-gpu PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)

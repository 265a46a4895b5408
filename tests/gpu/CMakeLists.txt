find_program(RESASS_NVCC nvcc REQUIRED)

set(kernels ${CMAKE_CURRENT_BINARY_DIR}/Kernels.cubin)
add_custom_command(OUTPUT ${kernels}
  COMMAND ${RESASS_NVCC} -ccbin ${CMAKE_CXX_COMPILER} -std=c++20 -arch=sm_90 -cubin
          -I${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/Kernels.cu -o ${kernels}
  DEPENDS Kernels.cu KernelArguments.h)
set_source_files_properties(TestKernels.cpp PROPERTIES
  OBJECT_DEPENDS ${kernels} COMPILE_DEFINITIONS RESASS_TEST_KERNELS="${kernels}")

add_executable(resass-gpu-check Cases.cpp Check.cpp Contender.cpp Differences.cpp
  HostCost.cpp Main.cpp Problem.cpp TestKernels.cpp Timing.cpp)
target_link_libraries(resass-gpu-check PRIVATE
  resass-gpu CLI11::CLI11)
resass_gpu_host_program(resass-gpu-check)

add_test(NAME gpu COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-conversions ${PROJECT_BINARY_DIR})
set_tests_properties(gpu PROPERTIES SKIP_RETURN_CODE 77)

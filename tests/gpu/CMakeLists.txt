find_program(RESASS_NVCC nvcc REQUIRED)

set(kernels ${CMAKE_CURRENT_BINARY_DIR}/Kernels.cubin)
add_custom_command(OUTPUT ${kernels}
  COMMAND ${RESASS_NVCC} -ccbin ${CMAKE_CXX_COMPILER} -std=c++20 -arch=sm_90 -cubin
          -I${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/Kernels.cu -o ${kernels}
  DEPENDS Kernels.cu KernelArguments.h)
set_source_files_properties(Device.cpp PROPERTIES
  OBJECT_DEPENDS ${kernels} COMPILE_DEFINITIONS RESASS_TEST_KERNELS="${kernels}")

add_executable(resass-gpu-check Cases.cpp Check.cpp Contender.cpp Device.cpp Differences.cpp
  Isolation.cpp Main.cpp Problem.cpp Timing.cpp)
target_link_libraries(resass-gpu-check PRIVATE
  resass_runtime resass-driver resass-sidecar resass-support CLI11::CLI11)
# The GPU does the work, and optimizing CLI11 and std::format takes long.
target_compile_options(resass-gpu-check PRIVATE -O0)
# With libresass_runtime and libcrypto beside it, it runs on a host that lacks the toolchain.
target_link_options(resass-gpu-check PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
set_target_properties(resass-gpu-check PROPERTIES BUILD_RPATH $ORIGIN)

add_test(NAME gpu COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-conversions ${PROJECT_BINARY_DIR})
set_tests_properties(gpu PROPERTIES SKIP_RETURN_CODE 77)

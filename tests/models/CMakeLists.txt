set(host ${CMAKE_CURRENT_BINARY_DIR}/Host.cubin)
add_custom_command(OUTPUT ${host}
  COMMAND ${RESASS_NVCC} -ccbin ${CMAKE_CXX_COMPILER} -arch=sm_90a -cubin
          ${CMAKE_CURRENT_SOURCE_DIR}/Host.cu -o ${host}
  DEPENDS Host.cu)
set_source_files_properties(Cubin.cpp PROPERTIES
  OBJECT_DEPENDS ${host} COMPILE_DEFINITIONS RESASS_PROBE_HOST="${host}")

add_library(resass-probes STATIC
  Choose.cpp Cubin.cpp Kernel.cpp Probe.cpp Record.cpp Recording.cpp Values.cpp)
target_link_libraries(resass-probes PUBLIC resass-container resass-isa PRIVATE resass-driver)

add_executable(resass-probe ProbeMain.cpp)
target_link_libraries(resass-probe PRIVATE resass-probes)
target_link_options(resass-probe PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
set_target_properties(resass-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

resass_mlir_library(resass-probe-check SOURCES Bounds.cpp Evaluate.cpp
  LINK resass-machine resass-meaning resass-probes)
add_executable(resass-check-models CheckMain.cpp)
target_link_libraries(resass-check-models PRIVATE resass-probe-check)
set_target_properties(resass-check-models PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_test(NAME models-gpu COMMAND sh -c
  "$0 record $2 1 > recording && $1 full $2 recording"
  $<TARGET_FILE:resass-probe> $<TARGET_FILE:resass-check-models>
  ${CMAKE_CURRENT_SOURCE_DIR}/hopper.txt)
set_tests_properties(models-gpu PROPERTIES SKIP_RETURN_CODE 77)

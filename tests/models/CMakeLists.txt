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

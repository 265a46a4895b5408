add_library(resass-gpu STATIC Conversion.cpp Device.cpp Isolation.cpp Stopwatch.cpp)
target_link_libraries(resass-gpu PUBLIC resass_runtime resass-driver resass-sidecar resass-support)

function(resass_gpu_host_program name)
  # The GPU does the work, and optimizing CLI11 and std::format takes long.
  target_compile_options(${name} PRIVATE ${RESASS_SLOW_TO_OPTIMIZE})
  # With the shared libraries that it needs beside it, it runs on a host that lacks the toolchain.
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
  set_target_properties(${name} PROPERTIES BUILD_RPATH $ORIGIN)
endfunction()

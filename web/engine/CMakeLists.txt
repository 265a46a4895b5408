# Other builds never compile this. They only tell clang-tidy of it.
add_library(resass-web OBJECT EXCLUDE_FROM_ALL Api.cpp Job.cpp OpenFile.cpp Summary.cpp View.cpp)
target_link_libraries(resass-web PUBLIC resass-diff)
if(NOT EMSCRIPTEN)
  return()
endif()

add_executable(engine)
target_link_libraries(engine PRIVATE resass-web)
set_target_properties(engine PROPERTIES SUFFIX .mjs LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/host.js)
set(exports open close list image choose summary view job_file job_image job_step job_end
  result_data result_size)
list(TRANSFORM exports PREPEND _resass_)
list(JOIN exports , exports)
target_link_options(engine PRIVATE
  --no-entry -fwasm-exceptions --js-library=${CMAKE_CURRENT_SOURCE_DIR}/host.js
  -sEXPORTED_FUNCTIONS=${exports} -sEXPORTED_RUNTIME_METHODS=HEAPU8 -sEXPORT_ES6 -sENVIRONMENT=worker
  -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB -sSTACK_SIZE=4MB -sFILESYSTEM=0 -sDYNAMIC_EXECUTION=0)

# Emscripten compiles each variant of its libraries that the package lacks, which takes minutes for
# libc and libc++, so this names the variants that it has. That libc++ aborts where it would throw,
# as when memory runs out, and the worker reports that. Our own exceptions need only libc++abi.
target_link_options(engine PRIVATE -nodefaultlibs -sSUPPORT_LONGJMP=0)
target_link_libraries(engine PRIVATE
  stubs-debug noexit c-debug dlmalloc compiler_rt c++-noexcept c++abi-except unwind-except)

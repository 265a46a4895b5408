set(folder ${CMAKE_CURRENT_BINARY_DIR})

# In a folder of its own, where no program that wants the real driver looks.
add_library(resass-mock-cuda SHARED MockCuda.cpp MockGraphs.cpp)
target_link_options(resass-mock-cuda PRIVATE LINKER:-Bsymbolic)
set_target_properties(resass-mock-cuda PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${folder}/mock)

add_library(resass-mock-library SHARED MockLibrary.cpp)
set_target_properties(resass-mock-library PROPERTIES
  OUTPUT_NAME torch_cpu LIBRARY_OUTPUT_DIRECTORY ${folder}/mock)

add_executable(exec-client Client.cpp ClientGraphs.cpp)

# resass-exec preloads the interposer that lies beside it, so a copy in `tsan` gets this one.
resass_interposer(resass-exec-tsan)
target_sources(resass-exec-tsan PRIVATE
  ../../runtime/Failure.cpp ../../runtime/Launch.cpp ../../runtime/Load.cpp
  ../../runtime/TensorMapCache.cpp ../../runtime/exec/Ledger.cpp ../../runtime/exec/Settings.cpp)
set_target_properties(resass-exec-tsan PROPERTIES
  OUTPUT_NAME resass_exec LIBRARY_OUTPUT_DIRECTORY ${folder}/tsan)
add_executable(exec-client-tsan Client.cpp ClientGraphs.cpp)
foreach(target resass-exec-tsan exec-client-tsan)
  target_compile_options(${target} PRIVATE -fsanitize=thread -O0)
  target_link_options(${target} PRIVATE -fsanitize=thread)
  # The same sources are linted in the plain targets.
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()

foreach(target resass-mock-cuda resass-mock-library exec-client exec-client-tsan)
  target_include_directories(${target} SYSTEM PRIVATE ${RESASS_CUDA_INCLUDE_DIR})
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE -pthread ${CMAKE_DL_LIBS})
endforeach()
# The clients get whichever driver the tests put on the loader's path.
foreach(target exec-client exec-client-tsan)
  target_link_libraries(${target} PRIVATE resass-mock-cuda)
  set_target_properties(${target} PROPERTIES
    SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()

# A project of its own, because libFuzzer needs clang. scripts/fuzz builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(resass-fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
include_directories(${root})
add_compile_options(-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)

find_package(OpenSSL REQUIRED)
add_subdirectory(${root}/lifter lifter)
add_subdirectory(${root}/port port)

add_executable(fuzz-container FuzzContainer.cpp)
add_executable(fuzz-cubin FuzzCubin.cpp)
add_executable(fuzz-instructions ../isa/FuzzInstructions.cpp)
foreach(target container cubin instructions)
  target_link_libraries(fuzz-${target} PRIVATE resass-flow)
endforeach()
target_link_libraries(fuzz-container PRIVATE resass-rewrite)

add_subdirectory(sidecar)

find_path(RESASS_CUDA_INCLUDE_DIR cudaTypedefs.h
  PATH_SUFFIXES targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include REQUIRED)

add_library(resass-driver STATIC Driver.cpp)
target_include_directories(resass-driver SYSTEM PUBLIC ${RESASS_CUDA_INCLUDE_DIR})
target_link_libraries(resass-driver PRIVATE ${CMAKE_DL_LIBS})

add_library(resass-kernel STATIC Failure.cpp Launch.cpp Load.cpp TensorMapCache.cpp)
target_link_libraries(resass-kernel PUBLIC resass-driver resass-sidecar resass-support)

add_library(resass-accuracy OBJECT Accuracy.cpp)

# It is loaded into other people's programs, so it brings its own C++ library and hides it.
add_library(resass_runtime SHARED Api.cpp Expressions.cpp)
target_link_libraries(resass_runtime PRIVATE resass-accuracy resass-kernel)
target_link_options(resass_runtime PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--as-needed LINKER:--no-undefined)
set_target_properties(resass_runtime PROPERTIES
  SOVERSION 1 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The toolchain's linker doesn't find a library's own dependencies by itself.
cmake_path(GET OPENSSL_CRYPTO_LIBRARY PARENT_PATH crypto_folder)
target_link_options(resass_runtime INTERFACE LINKER:-rpath-link,${crypto_folder})

add_subdirectory(exec)

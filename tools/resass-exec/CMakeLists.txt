add_executable(resass-exec
  Advice.cpp Background.cpp CacheRoot.cpp Child.cpp Main.cpp Preload.cpp Report.cpp Request.cpp
  Siblings.cpp Usage.cpp
  # So that it starts on a host without zstd or LZ4.
  ${PROJECT_SOURCE_DIR}/runtime/exec/interposer/Decompress.cpp)
target_compile_definitions(resass-exec PRIVATE RESASS_VERSION="${PROJECT_VERSION}"
  RESASS_PYTHON_FOLDER="${python_folder}")
target_include_directories(resass-exec SYSTEM PRIVATE ${RESASS_LZ4_INCLUDE} ${RESASS_ZSTD_INCLUDE})
target_link_libraries(resass-exec PRIVATE
  resass-container resass-exec-files resass-isa resass-ledger ${CMAKE_DL_LIBS})
resass_gpu_host_program(resass-exec)
add_dependencies(resass-exec resass_exec)

# It finds the Python package in a build folder as it does in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${python_folder})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/resass
  ${PROJECT_BINARY_DIR}/${python_folder}/resass SYMBOLIC)

add_library(resass-ledger STATIC Ledger.cpp Settings.cpp)

add_library(resass-exec-files STATIC
  Cache.cpp CachedConversion.cpp Catalog.cpp Names.cpp Recording.cpp Tool.cpp Trust.cpp)
target_link_libraries(resass-exec-files
  PUBLIC resass-container resass-sidecar PRIVATE nlohmann_json::nlohmann_json)
# The JSON library is slow to optimize fully, and a record can have thousands of kernels.
target_compile_options(resass-exec-files PRIVATE -O1)

add_subdirectory(interposer)

add_library(resass-container STATIC
  Architecture.cpp Archive.cpp Arrays.cpp CodeMotion.cpp Cubin.cpp Elf.cpp Images.cpp Info.cpp
  Layout.cpp Library.cpp LineTable.cpp)
target_link_libraries(resass-container PUBLIC resass-support)

if(NOT EMSCRIPTEN)
  find_path(RESASS_LZ4_INCLUDE lz4.h REQUIRED)
  find_path(RESASS_ZSTD_INCLUDE zstd.h REQUIRED)
  find_library(RESASS_LZ4 lz4 REQUIRED)
  find_library(RESASS_ZSTD zstd REQUIRED)
  target_sources(resass-container PRIVATE Decompress.cpp)
  target_link_libraries(resass-container PRIVATE ${RESASS_LZ4} ${RESASS_ZSTD})
  target_include_directories(resass-container SYSTEM PRIVATE ${RESASS_LZ4_INCLUDE} ${RESASS_ZSTD_INCLUDE})
endif()

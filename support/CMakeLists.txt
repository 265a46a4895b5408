add_library(resass-support STATIC InputFile.cpp)

if(NOT EMSCRIPTEN)
  target_sources(resass-support PRIVATE OutputFiles.cpp Sha256.cpp Staging.cpp Workers.cpp)
  target_link_libraries(resass-support PRIVATE OpenSSL::Crypto)
endif()

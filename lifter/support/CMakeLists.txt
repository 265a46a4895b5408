add_library(resass-support STATIC InputFile.cpp OutputFiles.cpp Sha256.cpp)
target_link_libraries(resass-support PRIVATE OpenSSL::Crypto)

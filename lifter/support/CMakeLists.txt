add_library(resass-support STATIC Sha256.cpp)
target_link_libraries(resass-support PRIVATE OpenSSL::Crypto)

resass_mlir_library(resass-dialect-support SOURCES Witness.cpp LINK resass-support)

resass_mlir_library(resass-meaning
  SOURCES Context.cpp Float.cpp Integer.cpp Logic.cpp Memory.cpp SassToThread.cpp Warp.cpp
  LINK resass-dialect-support resass-sass resass-thread)

resass_mlir_library(resass-recompile
  SOURCES Convergence.cpp InlineCalls.cpp Interface.cpp Join.cpp LowerKernels.cpp
          LowerLaunch.cpp LowerMbarriers.cpp LowerMemory.cpp LowerTextures.cpp LowerWarp.cpp
          LowerWords.cpp PromoteStack.cpp Recompile.cpp Recursion.cpp SimplifyThread.cpp
          SubstituteNumbers.cpp SubstituteWarps.cpp
  LINK resass-inline resass-lowering resass-meaning)
resass_tablegen(resass-recompile Passes.td Passes.h.inc "-gen-pass-decls -name Recompile")

resass_mlir_library(resass-schedule
  SOURCES BoundLoops.cpp ChainTiles.cpp ClassifySteps.cpp DeferSums.cpp Intervals.cpp MapWork.cpp
          OverlapProducts.cpp Passes.cpp PipelineCopies.cpp PlaceShared.cpp Retile.cpp
          Schedule.cpp SkipRescaling.cpp Softmax.cpp SpecializeWarps.cpp
  LINK resass-hopper)
resass_tablegen(resass-schedule Passes.td Passes.h.inc "-gen-pass-decls -name Schedule")

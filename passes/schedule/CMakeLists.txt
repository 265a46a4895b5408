resass_mlir_library(resass-schedule
  SOURCES BoundLoops.cpp ChainTiles.cpp ClassifySteps.cpp CountInFloats.cpp DeferSums.cpp
          EmptyTiles.cpp Exponents.cpp GuessMaxima.cpp HeadGroups.cpp Intervals.cpp MapWork.cpp NarrowLoops.cpp
          OverlapProducts.cpp PackHeads.cpp Passes.cpp
          PipelineCopies.cpp PlaceShared.cpp QueueProducts.cpp RelayScalars.cpp Retile.cpp ReverseSteps.cpp Schedule.cpp
          ShareExponentials.cpp SkipRescaling.cpp SliceStores.cpp Softmax.cpp SpecializeWarps.cpp
          TensorMaps.cpp WorkOrder.cpp
  LINK resass-hopper)
resass_tablegen(resass-schedule Passes.td Passes.h.inc "-gen-pass-decls -name Schedule")

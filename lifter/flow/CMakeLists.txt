add_library(resass-flow STATIC
  Calls.cpp Code.cpp ControlFlow.cpp GroupProducts.cpp Listing.cpp Scoreboards.cpp Ssa.cpp)
target_link_libraries(resass-flow PUBLIC resass-container resass-isa)

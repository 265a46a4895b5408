add_library(resass-diff STATIC
  Classify.cpp
  Comparison.cpp
  Correspondence.cpp
  Effects.cpp
  Fingerprints.cpp
  JsonWriter.cpp
  Loops.cpp
  Order.cpp
  Overview.cpp
  PairBlocks.cpp
  PairFunctions.cpp
  PairInstructions.cpp
  Pairing.cpp
  Program.cpp
  References.cpp
  Report.cpp
  Resources.cpp
  Rows.cpp
  Values.cpp)
target_link_libraries(resass-diff PUBLIC resass-flow)

find_library(RESASS_Z3 z3 REQUIRED)

# The engine handles millions of terms and needs none of MLIR's headers.
add_library(resass-symbolic STATIC
  execute/Comparisons.cpp
  execute/Explore.cpp
  execute/Induction.cpp
  execute/Machine.cpp
  execute/Memory.cpp
  execute/SharedMemory.cpp
  execute/Warp.cpp
  match/Agreement.cpp
  match/Attention.cpp
  match/Guess.cpp
  match/Integers.cpp
  match/Pattern.cpp
  match/Placement.cpp
  match/Scores.cpp
  match/Softmax.cpp
  match/Spelling.cpp
  match/Step.cpp
  match/Stepping.cpp
  match/Trace.cpp
  match/WeightMask.cpp
  match/Window.cpp
  symbolic/Addresses.cpp
  symbolic/Algebra.cpp
  symbolic/Conjunction.cpp
  symbolic/Flags.cpp
  symbolic/Fold.cpp
  symbolic/Maxima.cpp
  symbolic/Normal.cpp
  symbolic/Polynomial.cpp
  symbolic/Ranges.cpp
  symbolic/Rewrite.cpp
  symbolic/Simplify.cpp
  symbolic/Solver.cpp
  symbolic/Term.cpp)
target_include_directories(resass-symbolic SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
target_link_libraries(resass-symbolic PUBLIC LLVM PRIVATE ${RESASS_Z3})
target_precompile_headers(resass-symbolic PRIVATE
  <algorithm> <functional> <map> <set> <unordered_map>
  <llvm/ADT/DenseSet.h> <llvm/ADT/SetVector.h> <llvm/ADT/SmallVectorExtras.h>)

resass_mlir_library(resass-recovery
  SOURCES Explain.cpp Recover.cpp Triage.cpp emit/Kernel.cpp emit/Scalars.cpp execute/Program.cpp
  LINK resass-inline resass-meaning resass-symbolic resass-tile)

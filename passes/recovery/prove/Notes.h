// A kernel may leave a note for a later one, such as its generator's seed: a few words that are the
// same whichever block stores them.
#pragma once

#include "passes/recovery/execute/Explore.h"
#include "passes/recovery/prove/Program.h"

namespace resass::recovery {

struct Note {
  Poly address;
  std::vector<Expr> words;
  /// Whether any block stores it. The first then does.
  Expr isStored;
  Witnesses witnesses;
};

/// Takes the stores of notes out of all paths.
std::vector<Note> takeNotes(Algebra &algebra, Solver &solver, Execution &execution);

/// A note is a short vector along the rows of the first plane.
void describeNote(Terms &terms, const Note &note, TileProgram &program);

} // namespace resass::recovery

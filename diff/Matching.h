// The steps of a comparison that find partners.
#pragma once

#include "diff/Fingerprints.h"

namespace resass::diff {

/// One side of a comparison.
struct Side {
  explicit Side(const Program &program) : program(program), prints(program) {}

  const Program &program;
  Fingerprints prints;
};

/// Empty blocks stay without a partner.
Pairing pairBlocks(const Side &a, const Side &b);
/// For functions with one graph, however much of their code has changed blocks.
std::optional<Pairing> pairBlocksByPlace(const Program &a, const Program &b);
Pairing pairLoops(const Program &a, const Program &b, const Pairing &blocks);
/// Goes on from the pairs that are `given`.
Pairing pairInstructions(const Side &a, const Side &b, const Pairing &blocks, const Pairing &given);

} // namespace resass::diff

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
Pairing pairLoops(const Program &a, const Program &b, const Pairing &blocks);
Pairing pairInstructions(const Side &a, const Side &b, const Pairing &blocks);

} // namespace resass::diff

// A library builds one kernel several times, as for lengths that are whole tiles and for those that
// aren't, and the next input may take another.
#pragma once

#include "lifter/container/Cubin.h"

namespace resass::exec {

/// The few kernels of `image` with the parameters of `kernel` and nearly its mix of arithmetic, the
/// nearest first. It only guesses what is worth converting: each is converted from its own code.
std::vector<const Function *> findSiblings(const Cubin &image, const Function &kernel);

} // namespace resass::exec

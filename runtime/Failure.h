// The calling thread's last failure. Recording one doesn't use the heap, so a program can fall back
// to the original kernel on each launch at little cost.
#pragma once

#include "runtime/resass.h"

namespace resass::runtime {

[[gnu::format(printf, 2, 3)]] ResassStatus fail(ResassStatus status, const char *format, ...);

inline ResassStatus failOnNull(const char *function) {
  return fail(RESASS_BAD_ARGUMENT, "%s got a null pointer", function);
}

/// Returns RESASS_REFUSED.
[[gnu::format(printf, 2, 3)]] ResassStatus refuse(const char *guard, const char *format, ...);

} // namespace resass::runtime

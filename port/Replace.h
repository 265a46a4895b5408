// Puts an edited image back into the file that it came from.
#pragma once

#include "lifter/container/Library.h"
#include "port/Splices.h"

namespace resass::port {

struct Replaced {
  /// The number of the image that gave way.
  unsigned image;
  Blob file;
};

/// Of the images that `query` matches, `cubin` replaces the one that it can stand in for: it has
/// that image's architecture, kernels, parameters and variables. Throws InputError and Decline.
Replaced replace(const Library &library, Query query, const Cubin &cubin);

} // namespace resass::port

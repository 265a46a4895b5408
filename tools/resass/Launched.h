// A recording's images hold whole families of kernels. These are the ones that the program
// launched.
#pragma once

#include "lifter/container/Library.h"
#include "runtime/exec/Recording.h"

namespace resass::cli {

struct Launched {
  /// Its place in the recording, which `--kernel` takes: `@1` took longest.
  std::string rank;
  exec::RecordedKernel recorded;
  /// Of the recording's time.
  double share;
  /// Without an image if the recording has none for it.
  Selection selection;
};

/// Those that match `query`, the longest first. `library` gives the code of the recording's folder,
/// and is called only if there is any. Throws InputError.
std::vector<Launched> findLaunched(const std::string &folder, const Query &query,
                                   const std::function<const Library &()> &library);

/// The only one of `found` with an image. Throws InputError, which tells several apart.
const Launched &selectLaunched(const std::vector<Launched> &found);

} // namespace resass::cli

// The jobs of a port. Each leaves its result in a folder, where a later run finds it.
#pragma once

#include "lifter/container/Cubin.h"
#include "lowering/recompile/Recompile.h"

namespace resass::port {

/// A kernel that has no code for the target.
struct Omission {
  /// Empty for a module whose kernels can't be told.
  std::string kernel;
  /// A decline's, or `error`, `internal-error` or `killed`.
  std::string cause;
  std::string message;

  /// Another run may do better.
  bool isFailure() const;
};

struct JobResult {
  std::vector<Omission> omissions;
  /// Pieces of PTX, or one cubin.
  std::vector<std::string> outputs;
};

using Kernels = std::span<const Function *const>;

/// PTX for as many of `kernels` as can be recompiled.
JobResult translatePart(const Cubin &cubin, Kernels kernels, const recompile::Options &options);

/// The new cubin of an image, from the results of its parts.
JobResult joinImage(const Cubin &cubin, const std::vector<JobResult> &parts,
                    const recompile::Options &options);

/// Omits `kernels`, or the module itself if there are none.
JobResult omitAll(Kernels kernels, const std::string &cause, const std::string &message);

void saveResult(const std::string &path, const JobResult &result);
/// Nothing if the file is missing or damaged.
std::optional<JobResult> loadResult(const std::string &path);

} // namespace resass::port

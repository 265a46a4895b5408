// Adds code for another GPU to every module of a file that lacks it. See docs/guide/port.md.
#pragma once

#include "port/Modules.h"
#include "port/Work.h"

#include <functional>

namespace resass::port {

struct PortOptions {
  recompile::Options compilation;
  /// For the results of jobs. It is the caller's to claim and to remove.
  std::string folder;
  unsigned jobs = 1;
  /// The file is part of a package, which goes on serving other GPUs.
  bool isMember = false;
  /// Called once what an earlier run left is known, and after each job.
  std::function<void(size_t done, size_t total)> onProgress;
};

struct Ported {
  /// The modules that needed nothing.
  size_t nativeModules = 0, ptxModules = 0;
  size_t kernels = 0;
  /// Each with the number of its image, or 0.
  std::vector<std::pair<unsigned, Omission>> omissions;
  Splices splices;
};

/// Throws InputError.
Ported port(Bytes file, const Modules &modules, const PortOptions &options);

} // namespace resass::port

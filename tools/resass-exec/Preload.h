#pragma once

#include <string>

namespace resass::exec {

/// Puts the interposer into this process's LD_PRELOAD, for programs that start while it lasts.
class Preload {
public:
  /// Throws InputError.
  Preload();
  Preload(const Preload &) = delete;
  ~Preload();

private:
  /// A temporary one, for a library whose own path the loader can't take.
  std::string folder;
};

/// Puts the package's `sitecustomize` on PYTHONPATH, which routes PyTorch's attention. It does
/// nothing if the Python package isn't installed with this program.
void preloadIntoPython();

} // namespace resass::exec

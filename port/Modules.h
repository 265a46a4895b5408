// A file's code in the units that the driver loads, and the GPUs that each runs on.
#pragma once

#include "lifter/container/Slices.h"
#include "port/Splices.h"

namespace resass::port {

/// A fatbin, or a cubin or PTX outside one. The driver picks one of its images.
struct Module {
  struct Entry {
    /// Outside a fatbin too, it has its `sm` and `suffix`.
    Image image;
    /// With its header.
    Range range;
  };

  Range range;
  bool isFatbin = false;
  /// The program has its place and size built in, as for an array.
  bool isFixed = false;
  /// No wrapper of a linked file leads to it, though it is among nvcc's fatbins.
  bool isUnregistered = false;
  /// It has neither code nor variables. nvcc links such a module into every program.
  bool isEmpty = false;
  /// A device linker made it, and the driver can do that again from the linker's inputs.
  bool isLinked = false;
  std::vector<Entry> entries;
};

/// From the best to the worst.
enum class Support : uint8_t { Native, Ptx, Missing };

class Modules {
public:
  /// It refers to `file`. Throws InputError, also if the file has no CUDA code.
  explicit Modules(Bytes file);

  /// How `module` runs on a GPU of architecture `sm`.
  Support supportOf(const Module &module, unsigned sm) const;

  /// In the file's order.
  std::vector<Module> all;

private:
  std::vector<Module> linkerInputs;
};

} // namespace resass::port

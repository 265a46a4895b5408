// The source lines that a cubin records if it was compiled with `-lineinfo` or `-G`.
#pragma once

#include "lifter/container/Cubin.h"

#include <map>

namespace resass {

/// It reads DWARF's line table, up to version 4, which is what ptxas writes. LLVM's reader doesn't
/// know a cubin's relocations.
struct LineTable {
  struct Lines {
    /// For each instruction. The line is 0 where it is unknown, and a file is a place in `paths`.
    std::vector<uint32_t> lines, files;
  };

  /// Throws InputError.
  explicit LineTable(const Cubin &cubin);

  /// The first is empty, for a file that is unknown.
  std::vector<std::string> paths{""};
  /// By the section of each function.
  std::map<uint32_t, Lines> functions;
};

} // namespace resass

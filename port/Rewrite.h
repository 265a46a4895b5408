// Writes a file again with fatbins of other sizes, so that it links or loads as it did.
#pragma once

#include "lifter/container/Elf.h"
#include "port/Splices.h"

namespace resass::port {

/// `splices` change the fatbins or cubins of `file`, which is of any kind that holds images.
/// Throws InputError, and Decline if something that would have to move can't.
Blob rewrite(Bytes file, const Splices &splices);

/// What registers a fatbin with the CUDA runtime. fatbinary_section.h declares it.
struct Wrapper {
  /// The fatbin is a device linker's result, and the wrapper also lists that linker's inputs.
  bool isLinked;
  uint64_t address;
  /// Where the file holds `address`: in the wrapper, and in its relocation if it has one.
  std::vector<uint64_t> holders;
};

/// Those of a shared library or an executable.
std::vector<Wrapper> readWrappers(const elf::File &file);

inline bool isRelocatable(const elf::File &file) { return file.header.type == 1; }
inline bool isLoaded(const elf::SectionHeader &section) { return (section.flags & 2) != 0; }

/// A section of a host file with its own splices.
struct ChangedSection {
  uint32_t index;
  Splices splices;
};

/// Gives the symbols in `section` their places once it is spliced and lies at `address`.
void moveSymbols(const elf::File &file, const ChangedSection &section, uint64_t address,
                 std::span<uint8_t> symbolTable);

Blob rewriteObject(const elf::File &file, const std::vector<ChangedSection> &sections);
Blob rewriteLinked(const elf::File &file, const std::vector<ChangedSection> &sections);

} // namespace resass::port

// Updates what a cubin says about a function after the function has been edited.
#pragma once

#include "lifter/container/Layout.h"

#include <map>
#include <optional>

namespace resass {

/// Where the code of one section went. The vectors have an entry for each instruction that it had.
struct CodeMotion {
  /// The instruction's own address, unless it was deleted.
  std::vector<std::optional<uint32_t>> instructions;
  /// Where control arrives that used to arrive at the instruction. One more entry is the end.
  std::vector<uint32_t> labels;
  /// The labels that lie behind a call, when they are used as its return address.
  std::map<uint32_t, uint32_t> returnSites;
  /// The new targets of the indirect branch at each old address.
  std::map<uint32_t, std::vector<uint32_t>> jumpTables;
  std::vector<uint32_t> addedExits;
  /// Whether the code calls subroutines of its own section through pointers.
  bool hasSubroutinePointers = false;

  std::optional<uint32_t> instruction(uint64_t address) const;
  /// A number that is no address in the section stays as it is.
  int64_t label(int64_t address) const;
  int64_t returnSite(int64_t address) const;

  /// Whether every instruction is where it was.
  bool isIdentity() const;
};

/// Makes symbols, relocations, jump tables and .nv.info follow the code of `section`. Throws
/// Decline where the cubin holds addresses in a form that is not understood.
void followCode(elf::Layout &layout, uint32_t section, const CodeMotion &motion);

/// Records the number of registers that the function in `section` needs.
void setRegisterCount(elf::Layout &layout, uint32_t section, uint32_t count);

} // namespace resass

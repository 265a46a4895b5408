// Reads an edited listing back.
#pragma once

#include "lifter/container/Cubin.h"

namespace resass::flow {

/// Whether `text` begins as `resass disasm` does.
bool isListing(std::string_view text);

struct Patched {
  std::vector<uint8_t> cubin;
  /// The sections of the functions that changed.
  std::vector<uint32_t> sections;
};

/// `original`, with each instruction as `listing` has it at its address. Throws InputError.
Patched applyListing(const Cubin &original, std::string_view listing);

} // namespace resass::flow

// Recompiles an image in parts. That bounds the memory, lets several cores share the work, and
// keeps a declined kernel from taking the others with it.
#pragma once

#include "lowering/recompile/Recompile.h"

#include <map>

namespace resass::recompile {

/// The PTX from which `recompile` would make its cubin. Throws as that does.
std::string checkedPtx(const Cubin &cubin, std::span<const Function *const> kernels,
                       const Options &options);

/// One cubin from the results of `checkedPtx`, since kernels may share variables. `omitted` names
/// the other kernels, with their causes. In their places are kernels that fail an assertion.
/// Throws InputError and Decline.
std::vector<uint8_t> join(const Cubin &cubin, std::span<const std::string_view> parts,
                          const std::map<std::string, std::string> &omitted,
                          const Options &options);

} // namespace resass::recompile

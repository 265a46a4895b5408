// What a program that launches a kernel relies on, and a recompiled kernel must keep.
#pragma once

#include "lifter/container/Cubin.h"

#include <map>
#include <set>
#include <span>

namespace resass::recompile {

std::set<std::string_view> managedVariables(const Cubin &cubin);

/// Throws Decline for clusters, whose set-up the new cubin wouldn't ask for.
void requirePlainLaunch(const Cubin &cubin, std::span<const Function *const> kernels);

/// Throws Decline unless parameters, static shared memory and constants lie where they did.
void requireSameInterface(const Cubin &original, std::span<const Function *const> kernels,
                          const Cubin &result);

/// The most registers with which a multiprocessor holds as many warps as of the original.
unsigned registersForOccupancy(const Function &kernel);
/// The most registers with which every block size of the original still launches.
unsigned registersForLaunch(const Function &kernel);

/// `ptx` with a `.maxnreg` on each kernel of `limits`.
std::string withRegisterLimits(std::string ptx, const std::map<std::string, unsigned> &limits);

} // namespace resass::recompile

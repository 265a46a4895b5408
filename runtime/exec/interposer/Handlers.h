// The ways in which a kernel's launches are handled.
#pragma once

#include "runtime/exec/Catalog.h"
#include "runtime/exec/interposer/Launch.h"

namespace resass::exec {

/// Conversions run on Hopper alone, so a kernel is known by its code for Hopper.
inline constexpr unsigned hopperSm = 90;
inline constexpr const char *notHopperReason = "the GPU is not Hopper";

// One for each mode of resass-exec.
std::unique_ptr<Handler> makeRecorder(const Kernel &kernel);
std::unique_ptr<Handler> makeFolderUser(const Kernel &kernel);
std::unique_ptr<Handler> makeCacheUser(const Kernel &kernel);

/// Runs the original.
std::unique_ptr<Handler> makeUnconverted(const Kernel &kernel, std::string_view reason);
/// Runs the original too, but under `--require` the launch fails.
std::unique_ptr<Handler> makeFallback(const Kernel &kernel, std::string reason);
/// `key` is empty unless the conversion comes from the cache.
std::unique_ptr<Handler> makeReplacer(const Kernel &kernel, const Conversion &conversion,
                                      const std::string &key);

} // namespace resass::exec

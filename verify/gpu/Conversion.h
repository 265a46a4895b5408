// The runtime's C interface, with exceptions.
#pragma once

#include "runtime/resass.h"
#include "runtime/sidecar/Sidecar.h"

#include <memory>

namespace resass::gpu {

using LoadedConversion = std::unique_ptr<ResassKernel, decltype(&resass_unload)>;

/// The sidecar of the converted cubin at `path`. Throws InputError if the runtime would reject the
/// files. It needs no GPU.
sidecar::Sidecar examineConversion(const std::string &path);

LoadedConversion loadConversion(const std::string &path);

/// Throws DriverError with the runtime's message.
void requireSuccess(ResassStatus status);

} // namespace resass::gpu

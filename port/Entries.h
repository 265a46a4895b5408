// Puts cubins into a module, as NVIDIA's `fatbinary` would have.
#pragma once

#include "lifter/container/Cubin.h"
#include "port/Modules.h"

namespace resass::port {

/// Throws Decline unless the module's size can change.
void requireMovable(const Module &module);

/// Adds `cubin` to a fatbin, compressed as the entry `like` is. A cubin outside a fatbin can hold
/// only one architecture, and is replaced.
void addImage(Bytes file, const Module &module, const Module::Entry &like, const Cubin &cubin,
              Splices &splices);

/// Throws Decline if `cubin` is larger than its room in a fixed module.
void replaceImage(Bytes file, const Module &module, const Module::Entry &old, const Cubin &cubin,
                  Splices &splices);

} // namespace resass::port

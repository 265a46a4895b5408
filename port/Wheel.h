// A Python wheel, as the files with CUDA code that it holds.
#pragma once

#include "port/Modules.h"

namespace resass::port {

/// `name` is a member's, or empty for a file that is no wheel.
using CodeVisitor = std::function<std::optional<Blob>(const std::string &name, Bytes bytes,
                                                      const Modules &modules)>;

/// Visits `file`, or each member with CUDA code if it is a wheel. Where `visit` returns new
/// contents, the result is `file` with those, and a wheel's RECORD then has their hashes and sizes.
/// Throws InputError, also if there is no CUDA code.
std::optional<Blob> visitCode(Bytes file, const CodeVisitor &visit);

} // namespace resass::port

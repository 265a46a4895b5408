// The licences of NVIDIA's closed libraries forbid taking them apart, so their code isn't read.
#pragma once

#include <string>

namespace resass::exec {

/// The name of the closed library that holds `image`. For code in no file, or for null, of the one
/// that is loading it. Empty if there is none, or the user asked to have it read.
std::string closedLibraryBehind(const void *image);

} // namespace resass::exec

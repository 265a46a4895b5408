// Gives the driver a ported module in place of one that has no code for the GPU. Where that can't
// be done, there is a warning, and the driver gets the program's own.
#pragma once

#include <cstdint>

namespace resass::exec {

/// A module is for the current context's GPU, and a library for all.
enum class Gpus : uint8_t { Current, All };

/// The results last as long as the process.
const void *portedImage(const void *image, Gpus gpus);
const char *portedFile(const char *path, Gpus gpus);

} // namespace resass::exec

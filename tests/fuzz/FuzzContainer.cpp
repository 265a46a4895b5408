// libFuzzer entry point. The input is a file of any kind, which is listed and selected from.

#include "lifter/container/Library.h"

using namespace resass;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) try {
  Library library(Bytes(data, size));
  // Larger images are within the limits, but not within the fuzzer's memory.
  for (const Image &image : findImages(library.bytes()))
    if (image.size > 1 << 24)
      return -1;
  library.selectImage({.kernel = size % 2 ? "a" : ""});
  return 0;
} catch (const InputError &) {
  return 0;
} catch (const Decline &) {
  return 0;
}

// libFuzzer entry point. The input is a file of any kind, which is listed, selected from and
// written again with one more image in each fatbin.

#include "lifter/container/Library.h"
#include "port/Entries.h"
#include "port/Rewrite.h"

using namespace resass;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) try {
  Library library(Bytes(data, size));
  // Larger images are within the limits, but not within the fuzzer's memory.
  for (const Image &image : findEntries(library.bytes()))
    if (image.size > 1 << 24)
      return -1;
  Selection selection = library.selectImage({.kernel = size % 2 ? "a" : ""});
  port::Splices splices;
  port::Modules modules(library.bytes());
  for (const port::Module &module : modules.all)
    port::addImage(library.bytes(), module, module.entries.front(), selection.cubin(), splices);
  port::rewrite(library.bytes(), splices);
  return 0;
} catch (const InputError &) {
  return 0;
} catch (const Decline &) {
  return 0;
}

// libFuzzer entry point. The input is a zip or tar file, whose code is gathered and found again.

#include "lifter/container/Images.h"
#include "port/Packages.h"

using namespace resass;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) try {
  if (Bytes file(data, size); port::isPackage(file))
    findEntries(port::gatherPackage(file));
  return 0;
} catch (const InputError &) {
  return 0;
} catch (const Decline &) {
  return 0;
}

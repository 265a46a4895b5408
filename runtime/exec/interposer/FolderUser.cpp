// `--use`: finds a kernel's conversion in the folder.

#include "runtime/exec/Reasons.h"
#include "runtime/exec/interposer/Handlers.h"
#include "runtime/exec/interposer/Process.h"
#include "runtime/exec/interposer/Registry.h"

using namespace resass;
using namespace resass::exec;

static const Catalog &catalog() {
  static const Catalog *const read = [] {
    auto *found = new Catalog;
    shielded([&] { *found = Catalog(settings().useFolder); });
    for (const std::string &problem : found->problems)
      warn(problem);
    return found;
  }();
  return *read;
}

std::unique_ptr<Handler> exec::makeFolderUser(const Kernel &kernel) {
  const Conversion *namesake = catalog().findNamesake(kernel.symbol);
  try {
    uint32_t paramBytes = kernel.code().paramBytes(kernel.symbol, hopperSm);
    if (catalog().hasParamBytes(paramBytes)) {
      std::string hash = kernel.code().codeSha256(kernel.symbol, hopperSm);
      std::string constants = kernel.code().constantsSha256(kernel.symbol, hopperSm);
      if (const Conversion *found = catalog().find(hash, constants, paramBytes))
        return makeReplacer(kernel, *found, "");
    }
  } catch (const Code::Unknown &unknown) {
    return namesake ? makeFallback(kernel, unknown.what())
                    : makeUnconverted(kernel, unknown.what());
  }
  if (!namesake)
    return makeUnconverted(kernel, reasons::noConversion);
  warn(namesake->cubinPath + " is stale: the program's kernel of that name has other code. "
                             "Record and convert again");
  return makeFallback(kernel, "its conversion is of other code");
}

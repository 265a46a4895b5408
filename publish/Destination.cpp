#include "publish/Destination.h"

#include "lifter/support/OutputFiles.h"

#include <filesystem>

using namespace resass;
using namespace resass::publish;

Destination::Destination(const std::string &cubinPath)
    : cubin(cubinPath), sidecar(cubinPath + std::string(sidecar::fileSuffix)),
      receipt(cubinPath + ".receipt.json") {
  for (const std::string &path : {cubin, sidecar, receipt}) {
    std::error_code ignored;
    if (path == "-" || std::filesystem::is_other(path, ignored))
      throw InputError("can't write " + path + ": a conversion is three regular files");
    checkWritable(path);
  }
}

void Destination::write(const Conversion &conversion) const {
  writeFiles({{cubin, conversion.cubin},
              {sidecar, asBytes(conversion.sidecar)},
              {receipt, asBytes(conversion.receipt)}});
}

bool Destination::exists() const {
  std::error_code ignored;
  return std::filesystem::exists(cubin, ignored) && std::filesystem::exists(sidecar, ignored) &&
         std::filesystem::exists(receipt, ignored);
}

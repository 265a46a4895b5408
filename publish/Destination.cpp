#include "publish/Destination.h"

#include "support/InputFile.h"
#include "support/JsonField.h"
#include "support/OutputFiles.h"
#include "support/Sha256.h"

#include <filesystem>

using namespace resass;
using namespace resass::publish;

static constexpr const char *receiptFileSuffix = ".receipt.json";

Destination::Destination(const std::string &cubinPath)
    : cubin(cubinPath), sidecar(cubinPath + std::string(sidecar::fileSuffix)),
      receipt(cubinPath + receiptFileSuffix) {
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

std::optional<std::string> publish::sealOfConversion(const std::string &cubinPath) try {
  InputFile receipt(cubinPath + receiptFileSuffix), cubin(cubinPath),
      sidecar(cubinPath + std::string(sidecar::fileSuffix));
  json::Json document = json::parse(asText(receipt.bytes()));
  json::Field output = json::Field{document, ""}["output"];
  if (output["cubin_sha256"].text() != sha256(cubin.bytes()) ||
      output["sidecar_sha256"].text() != sha256(sidecar.bytes()))
    return std::nullopt;
  return sha256(receipt.bytes());
} catch (const InputError &) {
  return std::nullopt;
}

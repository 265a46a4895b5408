// The conversions in a folder.
#pragma once

#include "runtime/sidecar/Arguments.h"

namespace resass::exec {

struct Conversion {
  /// These two throw InputError. The files may have changed since the catalog was made.
  std::string readCubin() const;
  std::variant<sidecar::Arguments, sidecar::Outputs> readOutputs() const;

  std::string cubinPath;
  sidecar::Sidecar sidecar;
  /// False if the cubin is missing or isn't the sidecar's.
  bool isWhole = true;
};

class Catalog {
public:
  Catalog() = default;
  /// Throws InputError for a folder that can't be read or trusted.
  explicit Catalog(const std::string &folder);

  /// Of several for the same code, the first whole one by file name. Null if there is none.
  const Conversion *find(const std::string &codeSha256, const std::string &constantsSha256,
                         uint32_t paramBytes) const;
  /// Whether a kernel with such parameters is worth hashing.
  bool hasParamBytes(uint32_t paramBytes) const;
  /// For warnings only: a name says nothing about code.
  const Conversion *findNamesake(const std::string &symbol) const;

  std::vector<Conversion> conversions;
  /// One for each conversion that can't be used.
  std::vector<std::string> problems;
};

} // namespace resass::exec

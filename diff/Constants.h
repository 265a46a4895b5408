// What lies at an offset of a constant bank, whichever offset the compiler chose for it.
#pragma once

#include "diff/ImageData.h"

namespace resass::diff {

inline constexpr unsigned parameterBank = 0, variableBank = 3, bankCount = 32;

struct Datum {
  /// Such as `table+0x10`, or a literal's bits. Empty if only the offset is known.
  std::string name;
  /// Of the initial bytes behind `name`.
  Hash contents = 0;
  /// The bits, if nothing can change them after compilation.
  std::optional<uint64_t> literal;
};

/// The banks as one function sees them. It refers to both arguments.
class Constants {
public:
  Constants(const ImageData &image, const Function &function) : image(image), function(function) {}

  /// With `isIndexed`, a register is added to the offset.
  Datum at(unsigned bank, uint64_t offset, uint32_t size, bool isIndexed) const;
  /// The initial contents of the `__constant__` variables.
  std::map<std::string, Hash> variables() const;

private:
  Hash tableFrom(uint32_t section, uint64_t offset) const;

  const ImageData &image;
  const Function &function;
  mutable std::map<std::pair<uint32_t, uint64_t>, Hash> tables;
};

/// As in `0x1f0`.
std::string hex(uint64_t value);
/// As in `table+0x10`.
std::string withOffset(std::string_view name, uint64_t offset);

} // namespace resass::diff

// A drafted launch with its data.
#pragma once

#include "verify/cases/Compare.h"
#include "verify/launches/Footprint.h"
#include "verify/machine/GlobalMemory.h"

namespace resass::launches {

class MadeCase {
public:
  /// The buffers have room to spare until `fit`, since the original may read whole tiles.
  /// `deviation` is that of the inputs' elements.
  MadeCase(const Roles &roles, const Draft &draft, Footprint footprint, double deviation,
           uint64_t seed);

  /// Takes the memory that the original left, with the bytes that it touched. Cuts each buffer off
  /// after the last byte in use, fills the unused ones before that with NaNs, and sets what the
  /// outputs should be.
  void fit(const machine::GlobalMemory &memory);

  /// Where an element of an output lies, which keys it sees, and the instructions behind it.
  std::string explain(size_t buffer, uint64_t element) const;

  cases::Case launch;

private:
  /// Calls `action(view, item, rows)` for each use of a buffer.
  template <typename Action>
  void forEachUse(size_t buffer, const Action &action) const;
  cases::Buffer makeTensor(size_t buffer, double deviation, uint64_t seed) const;

  const Roles &roles;
  Footprint footprint;
  /// For each buffer, the index of its parameter.
  std::vector<size_t> pointers;
};

} // namespace resass::launches

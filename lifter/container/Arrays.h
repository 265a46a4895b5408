// Fatbins and cubins that a program keeps as arrays of bytes, as `bin2c`, `xxd -i` and `.incbin`
// make them. Nothing lists these, so they are found by their headers.
#pragma once

#include "lifter/container/Slices.h"

namespace resass {

class ArrayFinder {
public:
  /// Visits each whole fatbin and cubin in `data`. What only begins like one is other data.
  /// `afterPiece` is called as the search moves on. Throws InputError past a limit.
  void scan(Extent data, const std::function<void(Extent)> &visit,
            const std::function<void()> &afterPiece);

private:
  /// These return 0 unless `bytes` begin with a whole one.
  uint64_t measureFatbin(Extent bytes);
  uint64_t measureCubin(Extent bytes);

  /// So that data that is full of false starts costs no more than other data.
  uint64_t wastedHeaders = 0, headers = 0;
};

} // namespace resass

// Compares what two runs of a case left in its buffers.
#pragma once

#include "verify/cases/Case.h"

namespace resass::cases {

/// The contents of each of a case's buffers, in their order.
using Results = std::vector<Contents>;

struct Difference {
  /// An index into the case's buffers.
  size_t buffer = 0;
  /// The first element that differs, counted in row-major order, and its bits on both sides.
  uint64_t element = 0, firstBits = 0, secondBits = 0;
  /// How many of the buffer's elements differ.
  uint64_t count = 0;
  /// The largest absolute difference among them, leaving out NaNs.
  double largest = 0;
};

Results initialContents(const Case &launch);

/// The first buffer in which the results differ: an output beyond its tolerance, or an input at
/// all. With `isExact`, tolerances don't count.
std::optional<Difference> compareResults(const Case &launch, const Results &first,
                                         const Results &second, bool isExact = false);

/// The first output that differs from the `expected` contents, which are the first side.
std::optional<Difference> compareWithExpected(const Case &launch, const Results &results);

/// The first input that the kernel changed. The contents `before` are the first side.
std::optional<Difference> findChangedInput(const Case &launch, const Results &before,
                                           const Results &after);

/// Such as "out[3, 17]".
std::string elementName(const Buffer &buffer, uint64_t element);

/// One line, such as
/// "out[3, 17]: original 0.5 (0x3800), converted 0.25 (0x3400); 12 of 8192 elements differ, ...".
std::string describe(const Case &launch, const Difference &difference, std::string_view firstName,
                     std::string_view secondName);

} // namespace resass::cases

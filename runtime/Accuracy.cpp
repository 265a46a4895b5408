// The accuracy rule, for every program that applies it. docs/reference/accuracy.md gives the
// reasons.

#include "runtime/resass.h"

#include <algorithm>
#include <cmath>

namespace {

constexpr double errorRatio = 1.5, logsumError = 1e-3;

struct Precision {
  /// Half the distance from 1 to the next number, and the least positive number.
  double rounding, least;
  /// Relative to the norm: how far apart two right kernels' rows can be, and how far from float64
  /// a right result on ordinary data is at most.
  double rowDistance, plausibleError;
};

Precision precisionOf(ResassElement element) {
  // The weights have 16 bits even where the result has more.
  return element == RESASS_F16    ? Precision{0x1p-11, 0x1p-24, 4e-3, 2e-3}
         : element == RESASS_BF16 ? Precision{0x1p-8, 0x1p-126, 3e-2, 1.6e-2}
                                  : Precision{0x1p-24, 0x1p-126, 4e-3, 2e-3};
}

} // namespace

double resass_output_limit(double originalError, double rowRounding) {
  return std::hypot(errorRatio * originalError, rowRounding);
}

double resass_row_rounding(ResassElement element, double norm, double width, double largestScore) {
  Precision precision = precisionOf(element);
  // Where rounding decides between two keys, the row becomes another of the same length.
  double ofScores = std::min(0x1p-22 * std::abs(largestScore), std::sqrt(2.0));
  return (2 * precision.rounding + ofScores) * norm + precision.least * std::sqrt(width);
}

double resass_logsum_limit(ResassElement element, double exact, double originalError) {
  double lastPlaces = std::max(0x1p-20, 2 * precisionOf(element).rounding) * std::abs(exact);
  return std::max(logsumError, errorRatio * originalError + lastPlaces);
}

double resass_row_limit(ResassElement element, double norm, double width) {
  Precision precision = precisionOf(element);
  return precision.rowDistance * norm + 2 * precision.least * std::sqrt(width);
}

double resass_plausible_error(ResassElement element) { return precisionOf(element).plausibleError; }

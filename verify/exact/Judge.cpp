#include "verify/exact/Judge.h"

#include <cmath>
#include <format>
#include <map>

using namespace resass;
using namespace resass::exact;
using cases::Results;

Judge::Breach Judge::breachAt(const Expected &row, size_t column, const Results &converted,
                              const std::string &cause) const {
  const cases::Buffer &buffer = itsCase.buffers[row.buffer];
  uint64_t byte = row.offset + column * row.stride;
  return {row.buffer, byte,
          std::format("{}: float64 {:.7g}, original {:.7g}, converted {:.7g}; {}",
                      cases::elementName(buffer, byte / cases::elementBytes(buffer.type)),
                      row.values[column], row.at(original, column), row.at(converted, column),
                      cause)};
}

std::optional<Judge::Breach> Judge::judgeElements(const Expected &row,
                                                  const Results &converted) const {
  for (auto [column, value] : llvm::enumerate(row.values)) {
    double theirs = row.at(original, column), ours = row.at(converted, column);
    if (std::isfinite(theirs) && !std::isfinite(ours))
      return breachAt(row, column, converted, "only the original is finite");
    if (!cases::isFloat(row.type) && ours != theirs)
      return breachAt(row, column, converted, "integers must be the same");
    if (row.isEmpty && !std::isfinite(theirs) && ours != theirs &&
        !(std::isnan(ours) && std::isnan(theirs)))
      return breachAt(row, column, converted, "the row sees no key, so they must be the same");
    if (!row.isLogsum || !std::isfinite(theirs) || !std::isfinite(value))
      continue;
    double limit = resass_logsum_limit(row.precision, value, std::abs(theirs - value));
    if (std::abs(ours - value) > limit)
      return breachAt(row, column, converted, std::format("the rule allows {:.2g}", limit));
  }
  return std::nullopt;
}

std::optional<Judge::Breach> Judge::judgeSet(llvm::ArrayRef<const Expected *> set,
                                             const Results &converted) const {
  double theirs = 0, ours = 0, norm = 0, rounding = 0, largestExcess = -INFINITY;
  const Expected *worst = set.front();
  for (const Expected *row : set) {
    double their = row->distance(original, original), our = row->distance(converted, original);
    theirs = std::hypot(theirs, their);
    ours = std::hypot(ours, our);
    norm = std::hypot(norm, row->norm);
    rounding = std::max(rounding, resass_row_rounding(row->precision, row->norm, row->values.size(),
                                                      row->isEmpty ? 0 : row->largestScore));
    if (our - their > largestExcess)
      std::tie(largestExcess, worst) = std::pair(our - their, row);
  }
  if (ours <= resass_output_limit(theirs, rounding))
    return std::nullopt;
  auto gap = [&](size_t i) { return std::abs(worst->at(converted, i) - worst->values[i]); };
  size_t column = 0;
  for (size_t i = 1; i < worst->values.size(); ++i)
    column = gap(i) > gap(column) ? i : column;
  norm = norm ? norm : 1;
  return breachAt(
      *worst, column, converted,
      std::format("in {} rows like this one the error is {:.1e}, and the original's {:.1e}",
                  set.size(), ours / norm, theirs / norm));
}

std::optional<Judge::Breach> Judge::judge(const Results &converted) const {
  // Rows are alike if their norms, and the sizes of scores that float32 blurs, are within 16 times.
  constexpr int bitsApart = 4;
  auto magnitude = [](double x) { return llvm::divideFloorSigned(std::ilogb(x), bitsApart); };
  std::map<std::tuple<size_t, int, int>, std::vector<const Expected *>> sets;
  for (const Expected &row : rows) {
    if (std::optional<Breach> breach = judgeElements(row, converted))
      return breach;
    if (!row.isLogsum)
      sets[{row.buffer, row.norm ? magnitude(row.norm) : INT_MIN,
            row.hasLargeScores() ? magnitude(row.largestScore) : 0}]
          .push_back(&row);
  }
  for (const auto &[likeness, set] : sets)
    if (std::optional<Breach> breach = judgeSet(set, converted))
      return breach;
  return std::nullopt;
}

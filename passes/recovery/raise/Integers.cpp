#include "passes/recovery/raise/Integers.h"

#include "passes/recovery/raise/Agreement.h"

#include <bit>

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

/// A sum of multiples of `row >> n` and `column >> n`. It covers affine functions, and quotients
/// and remainders by powers of two.
static std::optional<Poly> fitStairs(Algebra &algebra, ArrayRef<int64_t> values, size_t columns) {
  Terms &terms = algebra.terms;
  std::vector<int64_t> rests(values.begin(), values.end());
  Poly fit = values.front();
  for (auto [axis, stride, extent] :
       {std::tuple(Argument::Row, columns, values.size() / columns), {Argument::Key, 1, columns}})
    for (unsigned bits = 0; size_t{1} << bits < extent; ++bits) {
      int64_t height = rests[stride << bits] - values.front();
      if (!height)
        continue;
      for (auto [i, rest] : llvm::enumerate(rests))
        rest -= height * static_cast<int64_t>(i / stride % extent >> bits);
      fit += algebra.congruent(
                 terms.binary(Opcode::AShr, terms.argument(axis), terms.constant(bits))) *
             height;
    }
  return llvm::all_equal(rests) ? std::optional(fit) : std::nullopt;
}

/// `(a * row + b * column + c) % 2^n`, plus a constant.
static std::optional<Poly> fitRemainder(Algebra &algebra, ArrayRef<int64_t> values,
                                        size_t columns) {
  auto [least, most] = std::ranges::minmax(values);
  int64_t mask = llvm::NextPowerOf2(most - least) - 1, start = values.front() - least;
  if (values.size() <= columns || columns < 2 || !llvm::isInt<32>(mask))
    return std::nullopt;
  int64_t perRow = (values[columns] - values[0]) & mask, perColumn = (values[1] - values[0]) & mask;
  for (auto [i, value] : llvm::enumerate(values))
    if (std::cmp_not_equal(value - least,
                           (start + i / columns * perRow + i % columns * perColumn) & mask))
      return std::nullopt;
  Terms &terms = algebra.terms;
  Poly sum = Affine{perRow, perColumn, start}.at(Poly::atom(terms.argument(Argument::Row)),
                                                 Poly::atom(terms.argument(Argument::Key)));
  return algebra.congruent(terms.binary(Opcode::And, algebra.toTerm(sum), terms.constant(mask))) +
         least;
}

/// A short sum of products of the row's and the column's bits.
/// It covers bitwise functions, such as `(row ^ column) & 15`.
static std::optional<Poly> fitBits(Algebra &algebra, ArrayRef<int64_t> values, size_t columns) {
  constexpr int maxProducts = 40, maxFactors = 4;
  if (!llvm::isPowerOf2_64(values.size()))
    return std::nullopt;
  // The Moebius transform: a place's weight is what its bits add only together.
  std::vector<int64_t> weights(values.begin(), values.end());
  for (size_t bit = 1; bit < weights.size(); bit *= 2)
    for (size_t place = bit; place < weights.size(); place = (place + 1) | bit)
      weights[place] -= weights[place ^ bit];
  if (weights.size() - llvm::count(weights, 0) > maxProducts)
    return std::nullopt;
  Terms &terms = algebra.terms;
  auto hasBits = [&](Argument axis, size_t bits) {
    Expr mask = terms.constant(bits);
    return terms.equal(terms.binary(Opcode::And, terms.argument(axis), mask), mask);
  };
  Poly fit;
  for (auto [place, weight] : llvm::enumerate(weights)) {
    if (!weight)
      continue;
    if (std::popcount(place) > maxFactors)
      return std::nullopt;
    Expr inRow = hasBits(Argument::Row, place / columns);
    Expr present = terms.both(inRow, hasBits(Argument::Key, place % columns));
    fit += algebra.congruent(terms.make(Opcode::ZExt, 32, present)) * weight;
  }
  return fit;
}

std::optional<Poly> recovery::fitIntegers(Algebra &algebra, ArrayRef<int64_t> values,
                                          size_t columns) {
  for (auto *attempt : {fitStairs, fitRemainder, fitBits})
    if (std::optional<Poly> fit = attempt(algebra, values, columns))
      return fit;
  return std::nullopt;
}

#include "diff/Polynomials.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

using namespace resass::diff;

/// A longer sum counts as an unknown within the next.
static constexpr size_t longestSum = 32;

Polynomials::Sum Polynomials::sumOf(Term term) const {
  auto known = sums.find(term);
  return known == sums.end() || known->second.size() > longestSum ? Sum{{term, 1}} : known->second;
}

Term Polynomials::intern(Sum sum) {
  std::ranges::sort(sum);
  for (size_t i = 1; i < sum.size(); ++i)
    if (sum[i].first == sum[i - 1].first)
      sum[i].second += std::exchange(sum[i - 1].second, 0);
  for (auto &part : sum)
    part.second &= mask;
  std::erase_if(sum, [](auto part) { return part.second == 0; });
  if (sum.size() == 1 && sum[0].first != one && sum[0].second == 1)
    return sum[0].first;
  Term term = mix(0, "sum");
  for (auto [product, factor] : sum)
    term = mixAll(term, product, factor);
  sums.try_emplace(term, std::move(sum));
  return term;
}

Term Polynomials::constant(uint64_t value) {
  auto [known, isNew] = constants.try_emplace(value);
  if (isNew)
    known->second = intern({{one, value}});
  return known->second;
}

std::optional<uint64_t> Polynomials::asConstant(Term term) const {
  auto known = sums.find(term);
  if (known == sums.end() || (!known->second.empty() && known->second.back().first != one))
    return std::nullopt;
  return offsetOf(term);
}

uint64_t Polynomials::offsetOf(Term term) const {
  auto known = sums.find(term);
  if (known == sums.end() || known->second.empty() || known->second.size() > longestSum)
    return 0;
  return known->second[0].first == one ? known->second[0].second : 0;
}

uint64_t Polynomials::alignmentOf(Term term) const {
  uint64_t factors = mask / 2 + 1;
  for (auto [product, factor] : sumOf(term))
    factors |= factor;
  return factors & -factors;
}

bool Polynomials::isInverted(Term term) const {
  uint64_t half = mask / 2 + 1;
  for (auto [product, factor] : sumOf(term))
    if (product != one && factor != half)
      return factor > half;
  return offsetOf(term) >= half;
}

Term Polynomials::add(Term a, Term b) {
  Sum sum = sumOf(a), more = sumOf(b);
  sum.insert(sum.end(), more.begin(), more.end());
  return intern(std::move(sum));
}

/// Read as whole numbers, a sum of multiples of unknowns is its term plus an excess, which is one
/// more unknown. In a chain of additions those of the partial sums cancel, whatever their order.
Term Polynomials::excess(const std::vector<std::pair<Term, uint64_t>> &multiples) {
  std::map<Hash, unsigned __int128> factors;
  Sum result, total;
  auto addExcessOf = [&](const Sum &sum, uint64_t factor) {
    if (sum.size() > 1 || (sum.size() == 1 && sum[0].first != one && sum[0].second != 1))
      result.emplace_back(mix(intern(sum), "excess"), factor);
  };
  for (auto [term, times] : multiples) {
    Sum sum = sumOf(term);
    addExcessOf(sum, -times);
    for (auto [product, factor] : sum)
      factors[product] += static_cast<unsigned __int128>(factor) * times;
  }
  for (auto [product, factor] : factors) {
    result.emplace_back(product, factor >> std::bit_width(mask));
    if (factor & mask)
      total.emplace_back(product, factor & mask);
  }
  addExcessOf(total, 1);
  return intern(std::move(result));
}

Term Polynomials::multiply(Term a, Term b) {
  // Adding the hashes of unknowns multiplies them in any order. Modulo 2^64, powers would vanish.
  constexpr Hash prime = (1ULL << 63) - 25;
  Sum left = sumOf(a), right = sumOf(b), sum;
  if (left.size() * right.size() > longestSum)
    left = {{a, 1}}, right = {{b, 1}};
  for (auto [x, first] : left)
    for (auto [y, second] : right)
      sum.emplace_back(x == one || y == one ? x + y : (x % prime + y % prime) % prime,
                       first * second);
  return intern(std::move(sum));
}

// Generated contents. They are part of the format: a change here needs a new version. Only integer
// and correctly rounded arithmetic is used, so that every machine computes the same bits.

#include "verify/cases/Case.h"

#include <cmath>
#include <numeric>

namespace resass::cases {
namespace {

/// SplitMix64's output function.
uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

double unitInterval(uint64_t random) { return int64_t(random >> 11) * 0x1p-53; }

/// The sum of eight random bytes, scaled to variance one. Its tails end at 4.9. The low bits
/// spread it between the steps of that sum.
double bellShaped(uint64_t random) {
  constexpr uint64_t evenBytes = 0x00ff00ff00ff00ff;
  uint64_t pairs = (random & evenBytes) + (random >> 8 & evenBytes);
  auto sum = int64_t(pairs * 0x0001000100010001 >> 48);
  return (sum - 1020.5 + unitInterval(scramble(random))) * (1 / 209.02);
}

/// Integers are rounded down, and wrap around.
uint64_t nearestElement(ElementType type, double value) {
  if (isFloat(type))
    return floatBits(type, value);
  if (std::abs(value) >= 0x1p63)
    value = std::remainder(value, 0x1p64);
  return std::abs(value) < 0x1p63 ? int64_t(std::floor(value)) : 1ULL << 63;
}

template <typename Word>
void generateWords(const Generator &generator, ElementType type, Contents &contents) {
  size_t count = contents.size() / sizeof(Word);
  auto fill = [&](auto bitsAt) {
    uint8_t *target = contents.data();
    for (size_t index = 0; index < count; ++index) {
      auto word = static_cast<Word>(bitsAt(index));
      std::memcpy(target + index * sizeof word, &word, sizeof word);
    }
  };
  auto fillValues = [&](auto valueAt) {
    fill([&](size_t index) { return nearestElement(type, valueAt(index)); });
  };
  auto random = [key = scramble(generator.seed)](size_t index) {
    return scramble(key + (index + 1) * 0x9e3779b97f4a7c15);
  };
  double first = generator.first, second = generator.second;

  switch (generator.kind) {
  case Generator::Kind::Poison:
    return;
  case Generator::Kind::Constant:
    return fill([bits = nearestElement(type, first)](size_t) { return bits; });
  case Generator::Kind::Sequence:
    return fillValues([&](size_t index) { return first + index * second; });
  case Generator::Kind::Uniform:
    return fillValues(
        [&](size_t index) { return first + unitInterval(random(index)) * (second - first); });
  case Generator::Kind::Normal:
    return fillValues([&](size_t index) { return first + bellShaped(random(index)) * second; });
  case Generator::Kind::Bits:
    return fill(random);
  case Generator::Kind::Permutation: {
    std::vector<uint64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (size_t index = 1; index < count; ++index)
      std::swap(order[index], order[random(index) % (index + 1)]);
    return fillValues([&](size_t index) { return order[index]; });
  }
  }
}

} // namespace

Contents Buffer::initialContents() const {
  if (const auto *stored = std::get_if<Contents>(&initial))
    return *stored;
  constexpr std::array generators{generateWords<uint8_t>, generateWords<uint16_t>,
                                  generateWords<uint32_t>, generateWords<uint64_t>};
  Contents contents(bytes(), poisonByte);
  generators[std::countr_zero(elementBytes(type))](std::get<Generator>(initial), type, contents);
  return contents;
}

} // namespace resass::cases

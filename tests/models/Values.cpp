// The inputs of probes. A recording holds only results, so a change here needs a new recording.
// Each draw is a statement of its own, because C++ leaves the order of operands open.

#include "tests/models/Probe.h"

#include <algorithm>

namespace resass::probe {
namespace {

constexpr uint64_t ones(unsigned count) { return count < 64 ? (uint64_t{1} << count) - 1 : ~0ULL; }

struct Layout {
  unsigned exponentBits = 0, fractionBits = 0;

  explicit operator bool() const { return exponentBits; }
  unsigned width() const { return 1 + exponentBits + fractionBits; }
  int bias() const { return ones(exponentBits - 1); }
  int top() const { return ones(exponentBits); }
  int exponentOf(uint64_t bits) const {
    return static_cast<int>(bits >> fractionBits & top()) - bias();
  }
  /// A finite number.
  uint64_t make(int exponent, uint64_t fraction) const {
    return uint64_t(std::clamp(exponent + bias(), 0, top() - 1)) << fractionBits | fraction;
  }
};

Layout layoutOf(Kind kind) {
  constexpr Layout layouts[] = {{},      {},       {4, 3},   {5, 2}, {5, 10}, {8, 7},
                                {8, 23}, {11, 52}, {11, 20}, {},     {},      {}};
  return layouts[static_cast<int>(kind)];
}

class Values {
public:
  explicit Values(uint64_t seed) : state(seed) {}

  /// SplitMix64.
  uint64_t next() {
    uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }
  unsigned below(unsigned limit) { return (next() >> 32) * limit >> 32; }
  int around(int middle, int spread) {
    return middle - spread + static_cast<int>(below(2 * spread + 1));
  }

  /// Often with a run of zeros or ones at the end, which makes ties and near ties.
  uint64_t fraction(unsigned width) {
    uint64_t bits = next(), run = ones(below(width + 1));
    const uint64_t choices[] = {bits,        bits,       bits & ~run,
                                bits & ~run, bits | run, (bits & ~run) | 1};
    return choices[below(6)] & ones(width);
  }

  uint64_t withSign(Layout layout, uint64_t bits) {
    return bits | (next() & 1) << (layout.width() - 1);
  }

  uint64_t realNear(Layout layout, int exponent) {
    return withSign(layout, layout.make(exponent, fraction(layout.fractionBits)));
  }

  uint64_t edge(Layout layout) {
    uint64_t unit = uint64_t{1} << layout.fractionBits, one = layout.bias() * unit,
             infinity = layout.top() * unit;
    const uint64_t edges[] = {0,
                              0,
                              1,
                              unit - 1,
                              unit,
                              unit + 1,
                              one - unit,
                              one - 1,
                              one,
                              one,
                              one + 1,
                              one + unit / 2,
                              infinity - 1,
                              infinity,
                              infinity,
                              infinity + 1,
                              infinity + unit / 2 + unit / 8,
                              infinity + unit - 1};
    return withSign(layout, edges[below(std::size(edges))]);
  }

  /// `a` and `b` are the sources before this one.
  uint64_t real(Layout layout, unsigned mode, uint64_t a, uint64_t b, unsigned position) {
    // Where other formats and the integers begin and end.
    constexpr int limits[] = {-149, -133, -126, -64, -24, -20, -15, -9, -6,  -1,    7,   8,
                              15,   16,   23,   31,  32,  52,  63,  64, 127, -1022, 1023};
    if (mode < 3 || below(10) == 0)
      return edge(layout);
    if (mode == 3)
      return next() & ones(layout.width());
    if (mode < 6) {
      int limit = limits[below(std::size(limits))];
      return realNear(layout, around(limit, 1));
    }
    if (mode == 6 && position == 1)
      return withSign(layout, around(0, 1) + a) & ones(layout.width());
    // A product that barely underflows or overflows.
    if (mode == 7 && position == 1) {
      int goal = below(4) ? -layout.bias() : layout.bias();
      return realNear(layout, around(goal, 2) - layout.exponentOf(a));
    }
    if (mode >= 7 && mode <= 8 && position == 2)
      return withSign(layout, truncatedProduct(layout, a, b));
    return realNear(layout, around(0, mode == 9 ? 14 : 4));
  }

  uint64_t integer(unsigned width, unsigned mode, uint64_t previous) {
    constexpr uint32_t edges[] = {
        0,          0,          1,          2,          ~0U,    ~0U,     ~1U,        0x7f,
        0x80,       0xff,       0x7fff,     0x8000,     0xffff, 0x10000, 0x7fff7fff, 0x80008000,
        0x7fffffff, 0x80000000, 0x80000000, 0x80000001, 31,     32,      33,         64};
    auto edge = [&]() -> uint64_t { return edges[below(std::size(edges))]; };
    uint64_t value = mode < 2 ? edge() << 32 : 0;
    switch (mode < 2 ? 0 : below(8)) {
    case 0:
      value |= edge();
      break;
    case 1:
      value = below(70);
      break;
    case 2:
      value = fraction(1 + below(width));
      break;
    case 3:
      value = -fraction(1 + below(width));
      break;
    case 4:
      value = std::array{previous, previous, previous + 1, ~previous, -previous}[below(5)];
      break;
    default:
      value = next();
    }
    return value & ones(width);
  }

  /// An element of a matrix. One mode serves a whole product, so that its terms interact.
  uint64_t element(Layout layout, unsigned mode, bool isSum) {
    int least = -layout.bias();
    if ((mode % 4 == 3 && below(4)) || (mode == 12 && below(16)) || (mode == 13 && isSum))
      return withSign(layout, 0);
    if (mode == 8 && below(32) == 0)
      return edge(layout);
    if (mode == 4)
      return withSign(layout, layout.make(around(0, 7), 0));
    // The exponents' middle and spread. Sums get twice the spread, as products do.
    const std::pair<int, int> ranges[] = {{0, 1},
                                          {0, 4},
                                          {0, 8},
                                          {0, 7},
                                          {0, 0},
                                          {least, 3},
                                          {isSum ? least : least / 2 - 3, 4},
                                          {isSum ? least : least / 2 - 6, 8},
                                          {0, 2},
                                          {isSum ? -least : -least / 2 - 1, 1},
                                          {0, -least},
                                          {least, 6},
                                          {0, 3},
                                          {least / 2, -least / 2},
                                          {isSum ? 8 : 0, 3},
                                          {0, -least}};
    auto [middle, spread] = ranges[mode];
    int exponent = around(middle, isSum ? 2 * spread : spread);
    uint64_t bits = next() & ones(layout.fractionBits);
    if (exponent <= least)
      bits >>= below(layout.fractionBits);
    // Without signs, sums grow as far as they can.
    return mode == 0 ? layout.make(exponent, bits) : withSign(layout, layout.make(exponent, bits));
  }

  /// Rising pairs of positions in a group of four. TF32 elements take two positions each.
  uint32_t sparsity(bool isWide) {
    uint32_t word = 0;
    for (unsigned i = 0; i < 8; ++i)
      word = word << 4 | std::array{0x4, 0xe, 0x8, 0x9, 0xc, 0xd}[below(isWide ? 2 : 6)];
    return word;
  }

private:
  static uint64_t truncatedProduct(Layout layout, uint64_t a, uint64_t b) {
    unsigned bits = layout.fractionBits;
    auto significand = [&](uint64_t x) -> unsigned __int128 {
      return (x & ones(bits)) + ones(bits) + 1;
    };
    uint64_t product = significand(a) * significand(b) >> bits, carry = product >> (bits + 1);
    return layout.make(layout.exponentOf(a) + layout.exponentOf(b) + carry,
                       product >> carry & ones(bits));
  }

  uint64_t state;
};

bool isWide(Kind kind) { return kind == Kind::F64 || kind == Kind::Integer64; }

/// A word, or two for the wide kinds, with a draw for each float in it.
template <typename Draw>
uint64_t fill(Layout layout, Draw draw) {
  uint64_t bits = 0;
  for (unsigned at = 0; at < 32; at += layout.width())
    bits |= draw(at) << at;
  return bits;
}

/// `earlier` are the sources before this one, which is at `position`.
uint64_t scalar(Values &values, Kind kind, unsigned mode, std::array<uint64_t, 2> earlier = {},
                unsigned position = 0) {
  Layout layout = layoutOf(kind);
  if (!layout)
    return values.integer(isWide(kind) ? 64 : 32, mode, earlier[position > 1]);
  return fill(layout, [&](unsigned at) {
    uint64_t mask = ones(layout.width());
    return values.real(layout, mode, earlier[0] >> at & mask, earlier[1] >> at & mask, position);
  });
}

uint64_t draw(Values &values, const Probe &probe, const Port &port, unsigned mode,
              std::array<uint64_t, 2> earlier, unsigned position) {
  Layout layout = layoutOf(port.kind);
  if (port.kind == Kind::Predicates)
    return values.below(256);
  if (port.kind == Kind::Sparsity)
    return values.sparsity(probe.instruction.has("TF32"));
  if (port.kind == Kind::SharedAddress)
    return sharedBase + 16 * values.below(sharedWords * blockThreads / 4);
  if (probe.isMatrix() && layout)
    return fill(layout, [&](unsigned) { return values.element(layout, mode, port.slot == "c"); });
  if (probe.name() == "FCHK" && mode > 3)
    return values.realNear(layout, values.around(0, 128));
  return scalar(values, port.kind, mode, earlier, position);
}

/// Writes `word` of each lane. Votes and matches need warps that agree, or nearly.
void spread(Values &values, const Probe &probe, const Port &port, uint32_t *warp) {
  bool compares = probe.name().starts_with("VOTE") || probe.name() == "MATCH";
  unsigned choice = port.isUniform ? 0 : compares ? values.below(3) : 2;
  unsigned odd = choice == 1 ? values.below(32) : 0;
  for (unsigned word = 0; choice < 2 && word < port.words(); ++word)
    for (unsigned lane = 1; lane < 32; ++lane)
      if (lane != odd)
        warp[word * blockThreads + lane] = warp[word * blockThreads];
}

} // namespace

std::vector<uint32_t> makeInputs(const Probe &probe, unsigned blocks) {
  size_t blockWords = probe.inputWords() * blockThreads;
  std::vector<uint32_t> inputs(blocks * blockWords);
  Values values(probe.seed());
  bool isUniform = std::ranges::all_of(probe.sources, &Port::isUniform);
  for (unsigned warp = 0; warp < blocks * 4; ++warp) {
    uint32_t *first = inputs.data() + warp / 4 * blockWords + warp % 4 * 32;
    unsigned productMode = (probe.seed() % 17 + (probe.isGroupProduct() ? warp / 4 : warp)) % 16;
    for (unsigned lane = 0; lane < (isUniform ? 1 : 32); ++lane) {
      unsigned mode = probe.isMatrix() ? productMode : values.below(11), position = 0;
      std::array<uint64_t, 2> earlier = {};
      uint32_t *word = first + lane;
      for (const Port &port : probe.sources) {
        uint64_t value = 0;
        for (unsigned i = 0; i < port.words(); ++i, word += blockThreads) {
          if (i % 2 == 0 || !isWide(port.kind))
            *word = value = draw(values, probe, port, mode, earlier, position);
          else
            *word = value >> 32;
        }
        if (position < 2)
          earlier[position] = value;
        position += port.kind != Kind::Predicates;
      }
    }
    for (const Port &port : probe.sources) {
      spread(values, probe, port, first);
      // The four warps of a product must agree on whether it accumulates.
      if (probe.isGroupProduct() && port.isUniform)
        std::fill_n(first, 32, *(first - warp % 4 * 32));
      first += port.words() * blockThreads;
    }
  }
  return inputs;
}

uint64_t makeConstant(const Probe &probe) {
  Values values(~probe.seed());
  return scalar(values, probe.kindOf("b"), 10);
}

uint32_t makeImmediate(Kind kind, uint64_t seed) {
  Values values(seed);
  if (kind == Kind::Integer && values.below(3) == 0)
    return values.below(66);
  return scalar(values, kind == Kind::F64 ? Kind::F64High : kind, values.below(8) ? 10 : 0);
}

} // namespace resass::probe

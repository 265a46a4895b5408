#include "diff/Terms.h"

#include <gmock/gmock.h>
#include <random>

using namespace resass::diff;

TEST(Terms, SpellingsOfOneValueAreEqual) {
  Terms t;
  Term x = mix(0, "x"), y = mix(0, "y"), p = t.less(x, y, true), zero = t.constant(0);
  EXPECT_EQ(t.scale(t.add(x, y), 2), t.add(t.add(y, x), t.add(x, y)));
  EXPECT_EQ(t.multiplyHigh(x, t.constant(4), true), t.shiftRight(x, t.extension(x, true), 30));
  EXPECT_EQ(t.logic(Terms::andTable, x, t.invert(y), zero),
            t.invert(t.logic(Terms::orTable, y, t.invert(x), zero)));
  EXPECT_EQ(t.select(p, x, t.select(p, zero, y)), t.select(t.invert(p), y, x));
}

TEST(Terms, CarriesAddUpInAnyOrder) {
  Terms t;
  Term x = mix(0, "x"), y = t.scale(mix(0, "y"), -4), z = t.constant(0x80);
  auto inTurn = [&](Term a, Term b, Term c) {
    return t.add(t.carries({a, b}), t.carries({t.add(a, b), c}));
  };
  EXPECT_EQ(inTurn(x, y, z), inTurn(z, x, y));
  EXPECT_EQ(inTurn(x, y, z), t.carries({x, y, z}));
  EXPECT_NE(inTurn(x, y, z), t.carries({t.add(x, y), z}));
}

TEST(Terms, APredicateComesBackOutOfAWord) {
  Terms t;
  Term word = mix(0, "junk"), zero = t.constant(0);
  std::array predicates = {t.less(word, zero, true), t.equal(mix(0, "x"), zero)};
  for (unsigned place : {0, 1}) {
    word = t.logic(Terms::andTable, word, t.constant(~(1U << place)), zero);
    word = t.select(predicates[place], t.logic(Terms::orTable, word, t.constant(1U << place), zero),
                    word);
  }
  EXPECT_EQ(t.bit(word, 0), predicates[0]);
  EXPECT_EQ(t.bit(word, 1), predicates[1]);
}

/// Builds random terms beside their values for many inputs. Few operands make them meet often.
TEST(Terms, EqualTermsHaveEqualValues) {
  constexpr std::array<uint32_t, 8> edges = {0,          1,          2,          4,
                                             0x7fffffff, 0x80000000, 0xfffffffe, 0xffffffff};
  using Values = std::array<uint32_t, 32>;
  std::mt19937 random(1);
  Terms t;
  std::map<Term, Values> seen;
  std::vector<Term> leaves;
  for (uint32_t edge : edges)
    seen[leaves.emplace_back(t.constant(edge))].fill(edge);
  for (const char *name : {"x", "y", "x", "y"})
    if (!seen.contains(leaves.emplace_back(mix(0, name))))
      std::ranges::generate(seen[leaves.back()],
                            [&] { return random() % 3 ? edges[random() % 8] : random(); });

  unsigned met = 0;
  std::vector<Term> pool;
  for (int step = 0; step < 6000; ++step) {
    if (step % 16 == 0)
      pool = leaves;
    auto pick = [&] { return pool[std::max(random() % pool.size(), random() % pool.size())]; };
    Term a = pick(), b = pick(), c = pick();
    uint8_t table = random(), bits = random() % 33;
    bool isSigned = random() % 2;
    auto check = [&](Term term, const auto &compute) {
      Values values;
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = compute(uint64_t{seen[a][i]}, uint64_t{seen[b][i]}, uint64_t{seen[c][i]});
      auto [known, isNew] = seen.try_emplace(term, values);
      met += !isNew;
      pool.push_back(term);
      ASSERT_EQ(known->second, values) << "step " << step;
    };
    auto wide = [&](uint64_t x) {
      return isSigned ? int64_t{static_cast<int32_t>(x)} : static_cast<int64_t>(x);
    };
    switch (random() % 10) {
    case 0:
      check(t.add(a, t.invert(b)), [](auto x, auto y, auto) { return x + ~y; });
      break;
    case 1:
      check(t.multiply(a, b), [](auto x, auto y, auto) { return x * y; });
      break;
    case 2:
      check(t.shiftRight(a, b, bits), [&](auto x, auto y, auto) { return (y << 32 | x) >> bits; });
      break;
    case 3:
      check(t.multiplyHigh(a, b, isSigned),
            [&](auto x, auto y, auto) { return static_cast<uint64_t>(wide(x)) * wide(y) >> 32; });
      break;
    case 4:
      check(t.carry({a, b, c}, 1 + isSigned),
            [&](auto x, auto y, auto z) { return -((x + y + z) >> 32 > isSigned); });
      break;
    case 5:
      check(t.less(a, b, isSigned), [&](auto x, auto y, auto) { return -(wide(x) < wide(y)); });
      break;
    case 6:
      check(t.select(t.equal(a, b), c, a), [](auto x, auto y, auto z) { return x == y ? z : x; });
      break;
    case 7:
      check(t.withBit(a, bits % 3, t.equal(b, c)),
            [&](auto x, auto y, auto z) { return (x & ~(1U << bits % 3)) | (y == z) << bits % 3; });
      break;
    case 8:
      check(t.bit(a, bits % 3), [&](auto x, auto, auto) { return -(x >> bits % 3 & 1); });
      break;
    default:
      check(t.logic(table, a, b, c), [&](auto x, auto y, auto z) {
        uint64_t result = 0;
        for (unsigned row = 0; row < 8; ++row)
          result |=
              table >> row & 1 ? (row & 4 ? x : ~x) & (row & 2 ? y : ~y) & (row & 1 ? z : ~z) : 0;
        return result;
      });
    }
  }
  EXPECT_GT(met, 1500U);
}

#include "runtime/sidecar/ExprText.h"
#include "runtime/sidecar/LatestValues.h"
#include "support/Error.h"

#include <gmock/gmock.h>

namespace resass::sidecar {
namespace {

constexpr std::optional<int64_t> undefined;

std::optional<int64_t> valueOf(std::string_view text) {
  static constexpr std::array<uint8_t, 8> params{1, 2, 3, 4, 5, 6, 7, 0x88};
  ExprPool pool;
  Expr expr = ExprParser(pool).parse(text);
  std::optional<uint64_t> bits = ExprValues(pool, {{2, 3, 4}, {5, 6, 7}, params, 132})[expr];
  if (!bits)
    return undefined;
  return pool.width(expr) == 1 ? int64_t(*bits) : signedValue(*bits, pool.width(expr));
}

void expectValues(std::initializer_list<std::pair<const char *, std::optional<int64_t>>> table) {
  for (const auto &[text, value] : table)
    EXPECT_EQ(valueOf(text), value) << text;
}

TEST(Expr, ReadsTheLaunch) {
  expectValues({{"grid_dim(2)", 4},
                {"block_dim(1)", 6},
                {"sm_count()", 132},
                {"param.i8(7)", -120},
                {"param.i16(1)", 0x0302},
                {"param.i32(0)", 0x04030201},
                {"param.i64(0)", int64_t(0x8807060504030201)},
                {"param.i32(5)", undefined}});
}

TEST(Expr, UpdatesWhatReadsAChangedInput) {
  // More inputs than a mask has bits, and a quotient that is undefined for some launches.
  Sidecar sidecar;
  ExprPool &pool = sidecar.exprs;
  std::vector<uint8_t> params(100, 1);
  Expr sum = pool.gridDim(0);
  for (uint32_t offset = 0; offset < params.size(); ++offset)
    sum = pool.binary(Op::AddI, sum, pool.cast(Op::ExtUI, pool.param(offset, 8), 32));
  Expr quotient = pool.binary(Op::DivUI, sum, pool.gridDim(1));
  sidecar.entries = {{.when = pool.constant(1, 1), .grid = {sum, sum, sum}},
                     {.when = pool.constant(1, 1), .grid = {quotient, sum, sum}}};

  LatestValues latest(sidecar);
  EXPECT_EQ(latest.withEntry(0)[sum], std::nullopt);
  for (uint32_t changed = 0; changed < params.size(); ++changed) {
    params[changed] = 2;
    latest.moveTo({.grid = {7, changed / 2 % 2, 1}, .params = params});
    // The second entry misses two launches of three.
    if (changed % 3)
      EXPECT_EQ(latest.withEntry(0)[sum], 108 + changed);
    else
      EXPECT_EQ(latest.withEntry(1)[quotient],
                changed / 2 % 2 ? std::optional(108 + changed) : std::nullopt);
  }
}

TEST(Expr, WrapsAtItsWidth) {
  expectValues({{"addi(2147483647, 1)", INT32_MIN},
                {"addi(2147483647:i64, 1:i64)", 2147483648},
                {"addi(true, true)", 0},
                {"subi(0, 1)", -1},
                {"muli(65536, 65537)", 65536},
                {"mulhighsi(-1, 5)", -1},
                {"mulhighui(-1, 5)", 4},
                {"mulhighui(-1:i64, -1:i64)", -2},
                {"mulhighsi(-9223372036854775808:i64, 4:i64)", -2}});
}

TEST(Expr, DividesInEachDirection) {
  expectValues({{"divsi(-7, 2)", -3},
                {"divui(-7, 2)", 2147483644},
                {"ceildivsi(7, 2)", 4},
                {"ceildivsi(-7, 2)", -3},
                {"ceildivsi(-7, -2)", 4},
                {"ceildivsi(0, -2)", 0},
                {"floordivsi(7, 2)", 3},
                {"floordivsi(-7, 2)", -4},
                {"floordivsi(-8, 2)", -4},
                {"ceildivui(-1, 2)", INT32_MIN},
                {"remsi(-7, 2)", -1},
                {"remui(-7, 2)", 1},
                {"remsi(-9223372036854775808:i64, -1:i64)", 0}});
}

TEST(Expr, TellsSignedFromUnsigned) {
  expectValues({{"shrsi(-8, 1)", -4},
                {"shrui(-8, 28)", 15},
                {"shli(3, 31)", INT32_MIN},
                {"minsi(-1, 1)", -1},
                {"minui(-1, 1)", 1},
                {"maxsi(-1, 1)", 1},
                {"maxui(-1, 1)", -1},
                {"andi(6, 3)", 2},
                {"ori(6, 3)", 7},
                {"xori(6, 3)", 5},
                {"extsi.i64(-1)", -1},
                {"extui.i64(-1)", 4294967295},
                {"extsi.i32(true)", -1},
                {"trunci.i8(384)", -128},
                {"trunci.i1(2)", 0}});
}

TEST(Expr, Compares) {
  // Each string has the results for (-1, 1), (1, 1) and (1, -1).
  for (const auto &[name, expected] : std::map<std::string, std::string>{{"eq", "010"},
                                                                         {"ne", "101"},
                                                                         {"slt", "100"},
                                                                         {"sle", "110"},
                                                                         {"sgt", "001"},
                                                                         {"sge", "011"},
                                                                         {"ult", "001"},
                                                                         {"ule", "011"},
                                                                         {"ugt", "100"},
                                                                         {"uge", "110"}}) {
    std::string results;
    for (const char *operands : {"(-1, 1)", "(1, 1)", "(1, -1)"})
      results += std::to_string(valueOf(name + operands).value_or(9));
    EXPECT_EQ(results, expected) << name;
  }
}

TEST(Expr, UndefinedValuesSpreadExceptThroughAnUntakenArm) {
  for (const char *name :
       {"divsi", "divui", "ceildivsi", "ceildivui", "floordivsi", "remsi", "remui"})
    EXPECT_EQ(valueOf(name + std::string("(1, 0)")), undefined) << name;
  expectValues({{"divsi(-2147483648, -1)", undefined},
                {"divsi(-9223372036854775808:i64, -1:i64)", undefined},
                {"shli(1, 32)", undefined},
                {"shrsi(1:i64, 64:i64)", undefined},
                {"shrui(1, -1)", undefined},
                {"muli(0, divsi(1, 0))", undefined},
                {"select(eq(divsi(1, 0), 0), 1, 1)", undefined},
                {"select(true, divsi(1, 0), 5)", undefined},
                {"select(false, divsi(1, 0), 5)", 5}});
}

TEST(Expr, RejectsBadText) {
  for (const char *text : {"",
                           "addi(1)",
                           "addi(1, 2, 3)",
                           "addi(1, 2:i64)",
                           "addi(1, 2) 3",
                           "nothing(1)",
                           "%0",
                           "constant(1)",
                           "2147483648",
                           "99999999999999999999:i64",
                           "1:i0",
                           "1:i65",
                           "1x",
                           "-",
                           "grid_dim(3)",
                           "param(0)",
                           "param.i7(0)",
                           "param.i32(-4)",
                           "extsi.i8(1)",
                           "trunci.i64(1)",
                           "select(1, 2, 3)",
                           "select(true, 2, 3:i64)"})
    EXPECT_THROW(valueOf(text), InputError) << text;
}

TEST(Expr, BoundsNestingAndSize) {
  std::string nested;
  for (int i = 0; i < 100000; ++i)
    nested += "addi(1, ";
  EXPECT_THAT([&] { valueOf(nested); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("nested too deeply")));

  ExprPool pool;
  for (size_t i = 0; i < ExprPool::maxNodes; ++i)
    pool.constant(i);
  EXPECT_EQ(pool.constant(7), Expr{7});
  EXPECT_THROW(ExprParser(pool).parse("-1"), InputError);
}

TEST(Expr, PrintsSharedValuesOnce) {
  ExprPool pool;
  Expr root = ExprParser(pool).parse("muli(addi(sm_count(), -1), addi(sm_count(), -1))");
  ExprPrinter printer(pool, {&root, 1});
  EXPECT_EQ(printer.print(root), "muli(%0, %0)");
  EXPECT_THAT(printer.definitions(), testing::ElementsAre("%0 = addi(sm_count(), -1)"));
}

TEST(Expr, PrintsTheLongestChainInAFormThatParses) {
  ExprPool pool;
  Expr root = pool.constant(1);
  for (size_t i = 1; i < ExprPool::maxNodes; ++i)
    root = pool.binary(Op::AddI, root, pool.constant(1));
  ExprPrinter printer(pool, {&root, 1});
  std::string text = printer.print(root);

  ExprPool copy;
  ExprParser parser(copy);
  for (const std::string &definition : printer.definitions())
    parser.define(definition);
  Expr parsed = parser.parse(text);
  EXPECT_EQ(ExprValues(copy, {})[parsed], ExprPool::maxNodes);
  EXPECT_THROW(parser.define("%0 = 1"), InputError);
}

} // namespace
} // namespace resass::sidecar

#include "passes/recovery/execute/SharedMemory.h"
#include "passes/recovery/prove/scores/Reals.h"
#include "passes/recovery/symbolic/Conjunction.h"
#include "passes/recovery/symbolic/Rewrite.h"
#include "passes/recovery/symbolic/Solver.h"

#include "support/Error.h"

#include <gtest/gtest.h>
#include <random>

using namespace resass::recovery;

namespace {
class Symbolic : public testing::Test {
protected:
  Terms terms;
  Algebra algebra{terms};
  Solver solver{algebra};

  Expr number(int64_t value, unsigned width = 32) { return terms.constant(value, width); }
  Expr param(unsigned offset, unsigned width = 32) {
    return terms.leaf(Opcode::Param, offset, width);
  }
  Expr add(Expr a, Expr b) { return terms.binary(Opcode::Add, a, b); }
  Expr mul(Expr a, Expr b) { return terms.binary(Opcode::Mul, a, b); }
  Expr widen(Expr word) { return terms.make(Opcode::ZExt, 64, word); }

  /// pointer + index * stride in 32-bit pieces, as IMAD.WIDE.U32, IMAD, IADD3 and IADD3.X do it.
  Expr piecewiseAddress(Expr index, bool carries) {
    Expr product = mul(widen(index), widen(param(8)));
    Expr sign = terms.binary(Opcode::AShr, index, number(31));
    Expr upper = add(terms.half(product, 1), add(mul(index, param(12)), mul(sign, param(8))));
    Expr sum = add(widen(terms.half(product, 0)), widen(param(0)));
    Expr carry = terms.make(Opcode::Trunc, 1, terms.binary(Opcode::LShr, sum, number(32, 64)));
    upper = add(add(upper, param(4)), carries ? terms.make(Opcode::ZExt, 32, carry) : number(0));
    return terms.pack(add(terms.half(product, 0), param(0)), upper);
  }

  Expr evaluate(Expr term, const std::vector<int32_t> &params) {
    return Rewriter(terms, [&](Expr part) {
      return part->is(Opcode::Param) ? number(params[part->value / 4]) : nullptr;
    })(term);
  }

  Expr randomWord(std::mt19937 &random, unsigned depth) {
    if (!depth)
      return random() % 3 ? param(random() % 3 * 4)
                          : number(static_cast<int32_t>(random()) >> random() % 32);
    Expr a = randomWord(random, depth - 1), b = randomWord(random, random() % depth);
    constexpr std::array binary = {Opcode::Add, Opcode::Sub,  Opcode::Mul, Opcode::Or,
                                   Opcode::Xor, Opcode::SMin, Opcode::SMax};
    constexpr std::array shifts = {Opcode::Shl, Opcode::LShr, Opcode::AShr};
    switch (random() % 6) {
    case 0:
      return terms.binary(shifts[random() % shifts.size()], a, number(1 + random() % 30));
    case 1:
      return terms.binary(Opcode::And, a, number(((1 << random() % 31) - 1) ^ -(random() % 2)));
    case 2:
      return terms.half(add(mul(widen(a), widen(b)), widen(a)), random() % 2);
    case 3:
      return choose(terms, terms.less(a, b), a, add(b, number(1)));
    default:
      return terms.binary(binary[random() % binary.size()], a, b);
    }
  }
};
} // namespace

TEST_F(Symbolic, CarriesCancelInAnAddress) {
  Expr index = add(param(16), number(5));
  EXPECT_EQ(algebra.address(piecewiseAddress(index, true)),
            Poly::atom(param(0, 64)) + (Poly::atom(param(16)) + 5) * Poly::atom(param(8, 64)));
}

TEST_F(Symbolic, ADroppedCarryShows) {
  Expr index = terms.leaf(Opcode::BlockId, 1);
  EXPECT_NE(algebra.address(piecewiseAddress(index, false)),
            algebra.address(piecewiseAddress(index, true)));
}

TEST_F(Symbolic, NormalFormsKeepTheValueWithinTheLimitsThatTheyRecord) {
  std::mt19937 random(7);
  for (int round = 0; round < 3000; ++round) {
    Algebra fresh(terms);
    Expr term = randomWord(random, 1 + round % 4), normal = fresh.canonical(term);
    std::vector<int32_t> params;
    for (unsigned offset : {0, 4, 8}) {
      auto value = static_cast<int32_t>(random());
      params.push_back(fresh.limited().count(param(offset)) ? value % Algebra::sizeLimit : value);
    }
    ASSERT_TRUE(evaluate(term, params)->is(Opcode::Const));
    ASSERT_EQ(evaluate(normal, params), evaluate(term, params)) << "round " << round;
  }
}

TEST_F(Symbolic, SignedArithmeticRecordsTheLimitThatItNeeds) {
  EXPECT_EQ(algebra.value(param(0)), Poly::atom(param(0)));
  EXPECT_TRUE(algebra.limited().empty());
  EXPECT_EQ(algebra.value(add(param(0), number(127))), Poly::atom(param(0)) + 127);
  EXPECT_EQ(algebra.limited().count(param(0)), 1U);
  Expr wrapping = add(param(4), number(INT32_MAX));
  EXPECT_EQ(algebra.value(wrapping), Poly::atom(wrapping));
}

TEST_F(Symbolic, AnIndexOverAPlainSizeIsNotNegative) {
  Algebra sized(terms, {{0, {1, Algebra::sizeLimit}}, {4, {0, Algebra::sizeLimit}}});
  auto lowest = [&](Expr dividend, Expr divisor) {
    return int64_t(sized.range(terms.binary(Opcode::SDiv, dividend, divisor)).low);
  };
  Expr step = sized.newIteration(1), position = mul(step, param(4));
  EXPECT_EQ(lowest(step, param(0)), 0);
  EXPECT_LT(lowest(add(position, number(-1)), param(0)), 0);
  EXPECT_LT(lowest(position, param(8)), 0);
  EXPECT_LT(lowest(position, number(3)), 0);
  EXPECT_FALSE(sized.assumedNoWrap());
  EXPECT_EQ(lowest(position, param(0)), 0);
  EXPECT_TRUE(sized.assumedNoWrap());
}

TEST_F(Symbolic, TheSolverKnowsDivisionAndAdmitsDoubt) {
  Expr keys = param(0), tiles = terms.binary(Opcode::SDiv, add(keys, number(127)), number(128));
  Expr covers = terms.negation(terms.less(mul(tiles, number(128)), keys));
  EXPECT_TRUE(solver.proves(terms.less(number(0), keys), covers));
  EXPECT_FALSE(solver.proves(terms.truth(true), terms.less(number(0), tiles)));
  EXPECT_FALSE(solver.proves(terms.truth(true), terms.less(number(-1), mul(keys, keys))));
}

TEST_F(Symbolic, ARealsSignMayStandOnAParameter) {
  auto negated = [&](Expr x) { return terms.make(Opcode::FNeg, 32, x); };
  auto times = [&](Expr a, Expr b) { return terms.binary(Opcode::FMul, a, b); };
  Expr x = terms.argument(Argument::Score);
  EXPECT_TRUE(isSameReal(times(x, negated(param(0))), times(negated(x), param(0))));
  EXPECT_FALSE(isSameReal(times(x, negated(param(0))), times(x, param(0))));
}

TEST_F(Symbolic, ABoundByAMinimumIsTwoBounds) {
  Poly nothing;
  Expr condition = terms.less(number(3), terms.binary(Opcode::SMin, param(0), param(4)));
  std::map<Poly, int64_t> expected = {{Poly::atom(param(0)), -4}, {Poly::atom(param(4)), -4}};
  EXPECT_EQ(toConjunction(algebra, condition, &nothing).inequalities, expected);
}

TEST_F(Symbolic, PredicatedWritesLeaveNoDeadValues) {
  Expr condition = terms.less(param(0), param(4)), junk = terms.undefined(Undefined::Register);
  Expr first = choose(terms, condition, param(8), junk);
  Expr second = choose(terms, condition, add(first, number(1)), number(0));
  EXPECT_EQ(second, terms.select(condition, add(param(8), number(1)), number(0)));
}

TEST_F(Symbolic, ALargeMemoForgetsNothing) {
  constexpr int count = 50000;
  TermMemo memo;
  for (int i = 0; i < count; i += 2)
    memo.set(number(i), number(i + 1));
  for (int i = 0; i < count + 1000; ++i)
    ASSERT_EQ(memo.lookup(number(i)), i % 2 || i >= count ? nullptr : number(i + 1));
}

TEST_F(Symbolic, SharedMemoryNeedsAWaitAndABarrier) {
  SharedMemory shared;
  auto write = [&](Expr) { return param(0); };
  shared.write(terms, 64, 0, true, write);
  shared.commitGroup(SharedMemory::Copies);
  shared.barrier();
  EXPECT_TRUE(shared.read(terms, 64, 1)->is(Opcode::Undefined));
  shared.waitForGroups(SharedMemory::Copies, 0);
  EXPECT_TRUE(shared.read(terms, 64, 1)->is(Opcode::Undefined));
  shared.barrier();
  EXPECT_EQ(shared.read(terms, 64, 1), param(0));
  EXPECT_THROW(shared.write(terms, 64, 0, false, write), resass::Decline);
}

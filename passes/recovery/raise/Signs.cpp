#include "passes/recovery/raise/Signs.h"

using namespace resass::recovery;

namespace {
/// `isKept ? power : -power`
struct Signed {
  Expr isKept, power;
};
} // namespace

/// Flushing would take the sign of a subnormal power, in an addition of -0 or in the test.
static bool negates(Expr term, Expr power, bool testFlushes) {
  bool flushes = testFlushes;
  if (term->is(Opcode::FAdd) && term->arg(1)->isConst(uint32_t{1} << 31)) {
    flushes |= term->value & flushBit;
    term = term->arg(0);
  }
  return term->is(Opcode::FNeg) && term->arg(0) == power && power->is(Opcode::FApprox) &&
         power->value >> variantShift == ex2Variant && !(flushes && power->value & subnormalBit);
}

/// The weight, if `test` is this comparison of it with zero.
static std::optional<Signed> signTestedBy(Terms &terms, Expr test, uint64_t comparison) {
  if (!test->is(Opcode::FCmp) || test->value >> variantShift != comparison ||
      !test->arg(1)->isConst(0) || !test->arg(0)->is(Opcode::Select))
    return std::nullopt;
  Expr weight = test->arg(0);
  for (unsigned arm : {1, 2})
    if (negates(weight->arg(3 - arm), weight->arg(arm), test->value & flushBit))
      return Signed{arm == 1 ? weight->arg(0) : terms.negation(weight->arg(0)), weight->arg(arm)};
  return std::nullopt;
}

static Expr withoutSign(Terms &terms, Expr term) {
  if (term->is(Opcode::Select) && term->arg(1)->isConst(0))
    if (auto sign = signTestedBy(terms, term->arg(0), atMost);
        sign && term->arg(2) == term->arg(0)->arg(0))
      return terms.select(sign->isKept, sign->power, term->arg(1));
  for (unsigned side = 0; term->is(Opcode::FMul) && side < 2; ++side) {
    Expr choice = term->arg(side);
    if (!choice->is(Opcode::Select))
      continue;
    if (auto sign = signTestedBy(terms, choice->arg(0), atLeast);
        sign && term->arg(1 - side) == choice->arg(0)->arg(0))
      return terms.remake(
          term, {sign->power, terms.select(sign->isKept, choice->arg(1),
                                           terms.make(Opcode::FNeg, 32, choice->arg(2)))});
  }
  return term;
}

Rewriter resass::recovery::readingSigns(Terms &terms) {
  return {
      terms,
      [](Expr part) { return part->is(Opcode::Dot) || !(part->uses & UsesDot) ? part : nullptr; },
      [&terms](Expr part) { return withoutSign(terms, part); }};
}

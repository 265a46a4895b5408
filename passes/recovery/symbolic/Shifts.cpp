// CUTLASS orders its blocks by shifts with a parameter. Those are products and quotients.

#include "passes/recovery/symbolic/Division.h"

using namespace resass::recovery;

namespace {
struct Shift {
  Expr operand, amount;
  bool isLeft;
};
} // namespace

/// A shift of one word, as the funnel shifter does it, by an amount that the host knows.
static std::optional<Shift> shiftOf(Expr term) {
  if (!term->is(Opcode::Trunc) || term->width != 32)
    return std::nullopt;
  Expr wide = term->arg(0);
  bool isLeft = wide->is(Opcode::Shl);
  if (wide->is(Opcode::LShr) && wide->arg(1)->isConst(32))
    wide = wide->arg(0);
  else if (!isLeft)
    return std::nullopt;
  if (!(isLeft || wide->is(Opcode::LShr) || wide->is(Opcode::AShr)) ||
      !wide->arg(1)->is(Opcode::ZExt))
    return std::nullopt;
  Expr pair = wide->arg(0), limited = wide->arg(1)->arg(0);
  if (!limited->is(Opcode::UMin) || !limited->arg(1)->isConst(32) || limited->uses)
    return std::nullopt;
  return Shift{pair, limited->arg(0), isLeft};
}

Expr resass::recovery::withoutShift(Algebra &algebra, Expr term) {
  Terms &terms = algebra.terms;
  auto isPosition = [&](Expr word) {
    return word->uses && !(word->uses & ~UsesBlock) &&
           algebra.range(algebra.congruent(word)).within(0, INT32_MAX);
  };
  if (std::optional<Shift> shift = shiftOf(term)) {
    Expr word = terms.half(shift->operand, !shift->isLeft);
    if (isPosition(word))
      return terms.binary(shift->isLeft ? Opcode::Mul : Opcode::SDiv, word,
                          algebra.limitedPower(shift->amount));
  }
  for (unsigned i = 0; term->is(Opcode::And) && i < 2; ++i) {
    // The mask is 2^s - 1, or the inverse of -2^s.
    Expr word = term->arg(i), mask = term->arg(1 - i);
    bool inverts = mask->is(Opcode::Xor);
    if (!(inverts || mask->is(Opcode::Add)) || !mask->arg(1)->isConst(UINT32_MAX))
      continue;
    std::optional<Shift> shift = shiftOf(mask->arg(0));
    if (!shift || !shift->isLeft || !isPosition(word) ||
        !terms.half(shift->operand, 0)->isConst(inverts ? UINT32_MAX : 1))
      continue;
    Expr power = algebra.limitedPower(shift->amount);
    return terms.binary(Opcode::Sub, word,
                        terms.binary(Opcode::Mul, terms.binary(Opcode::SDiv, word, power), power));
  }
  return term;
}

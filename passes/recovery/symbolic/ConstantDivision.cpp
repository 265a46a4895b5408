// Division by a constant, which compilers write as a multiplication and a shift.

#include "passes/recovery/symbolic/Division.h"

#include <bit>

using namespace resass::recovery;

namespace {
/// `operand * factor / 2^shift`, rounded down.
struct ScaledWord {
  Expr operand;
  bool isSigned;
  __int128 factor;
  unsigned shift;
  /// The product has only 32 bits.
  bool canWrap = false;
};
} // namespace

/// The upper word of a product with a constant, to which the operand may be added once more.
static std::optional<ScaledWord> upperProduct(Expr wide) {
  if (wide->is(Opcode::Add))
    for (unsigned i : {0, 1})
      if (auto scaled = wide->arg(i)->is(Opcode::Mul) ? upperProduct(wide->arg(i)) : std::nullopt;
          scaled && scaled->isSigned && scaled->factor < 0 && wide->arg(1 - i)->is(Opcode::Pack) &&
          wide->arg(1 - i)->arg(0)->isConst(0) && wide->arg(1 - i)->arg(1) == scaled->operand) {
        scaled->factor += __int128{1} << 32;
        return scaled;
      }
  if (!wide->is(Opcode::Mul) || !wide->arg(1)->is(Opcode::Const))
    return std::nullopt;
  Expr widened = wide->arg(0);
  int64_t factor = wide->arg(1)->signedValue();
  bool isSigned = widened->is(Opcode::SExt);
  if (!(isSigned ? llvm::isInt<32>(factor)
                 : widened->is(Opcode::ZExt) && llvm::isUInt<32>(factor)) ||
      widened->arg(0)->width != 32)
    return std::nullopt;
  return ScaledWord{widened->arg(0), isSigned, factor, 32};
}

static std::optional<ScaledWord> scaledWord(Expr term) {
  if (term->width != 32 || term->args().empty())
    return std::nullopt;
  Expr a = term->args().front(), b = term->args().back();
  if (term->is(Opcode::Trunc))
    return a->is(Opcode::LShr) && a->arg(1)->isConst(32) ? upperProduct(a->arg(0)) : std::nullopt;
  if (term->is(Opcode::Mul) && b->is(Opcode::Const))
    return ScaledWord{a, false, b->value, 0, true};
  if ((term->is(Opcode::AShr) || term->is(Opcode::LShr)) && b->is(Opcode::Const) && b->value < 31) {
    std::optional<ScaledWord> scaled = scaledWord(a);
    if (!scaled || scaled->isSigned != term->is(Opcode::AShr))
      return std::nullopt;
    scaled->shift += b->value;
    return scaled;
  }
  if (!term->is(Opcode::Add))
    return std::nullopt;
  // A factor of 33 bits: `upper + x` if signed, and otherwise `upper + (x - upper) / 2`.
  for (auto [upper, other] : {std::pair(a, b), std::pair(b, a)}) {
    std::optional<ScaledWord> scaled = upper->is(Opcode::Trunc) ? scaledWord(upper) : std::nullopt;
    if (!scaled)
      continue;
    bool addsHalf = other->is(Opcode::LShr) && other->arg(1)->isConst(1) &&
                    other->arg(0)->is(Opcode::Sub) && other->arg(0)->arg(0) == scaled->operand &&
                    other->arg(0)->arg(1) == upper;
    if (scaled->isSigned ? scaled->factor < 0 && other == scaled->operand : addsHalf)
      return ScaledWord{scaled->operand, scaled->isSigned, scaled->factor + (__int128{1} << 32),
                        scaled->isSigned ? 32U : 33U};
  }
  return std::nullopt;
}

/// With d = 2^shift / factor rounded up, the product exceeds x / d by x (factor d - 2^shift) /
/// (d 2^shift). While that is below 1 / d, it can't reach the next integer.
static Expr quotient(Algebra &algebra, const ScaledWord &scaled, bool roundsTowardZero) {
  if (scaled.factor <= 0 || scaled.shift > 64)
    return nullptr;
  __int128 power = __int128{1} << scaled.shift, divisor = (power - 1) / scaled.factor + 1;
  __int128 excess = scaled.factor * divisor - power;
  if (excess == 0 || divisor > Algebra::sizeLimit)
    return nullptr;
  if (scaled.canWrap &&
      (scaled.operand->uses & ~UsesBlock || divisor == 1 ||
       !algebra.range(algebra.congruent(scaled.operand) * static_cast<int64_t>(scaled.factor))
            .within(0, UINT32_MAX)))
    return nullptr;
  Range values = algebra.range(algebra.value(scaled.operand));
  if (excess * values.high >= power || excess * -values.low > power ||
      (values.low < 0 && !roundsTowardZero))
    return nullptr;
  // An even divisor's factors of two may have been shifted out first.
  Expr dividend = scaled.operand;
  if (dividend->is(Opcode::LShr) && dividend->arg(1)->is(Opcode::Const) &&
      dividend->arg(1)->value < 7 && algebra.range(algebra.value(dividend->arg(0))).low >= 0) {
    divisor <<= dividend->arg(1)->value;
    dividend = dividend->arg(0);
  }
  return algebra.terms.binary(Opcode::SDiv, dividend, algebra.terms.constant(divisor));
}

static Expr quotientOf(Algebra &algebra, Expr term) {
  if (std::optional<ScaledWord> scaled = scaledWord(term); scaled && !scaled->isSigned)
    return quotient(algebra, *scaled, false);
  // A signed quotient is rounded down, and then its sign bit is added.
  for (unsigned i = 0; term->is(Opcode::Add) && i < 2; ++i) {
    Expr bit = term->arg(1 - i);
    if (!bit->is(Opcode::LShr) || !bit->arg(1)->isConst(31))
      continue;
    std::optional<ScaledWord> scaled = scaledWord(term->arg(i)), sign = scaledWord(bit->arg(0));
    if (scaled && sign && scaled->isSigned && sign->isSigned && sign->factor > 0 &&
        sign->operand == scaled->operand)
      return quotient(algebra, *scaled, true);
  }
  return nullptr;
}

/// A multiple of a quotient loses its upper bits, so the compiler may shift without the sign. So
/// many bits of `term` are `lost` already, and the quotient lies at most `depth` operations down.
static Expr multipleOfQuotient(Algebra &algebra, Expr term, uint64_t lost = 0, unsigned depth = 4) {
  Terms &terms = algebra.terms;
  if (!depth--)
    return nullptr;
  if ((term->is(Opcode::Mul) || term->is(Opcode::Shl)) && term->arg(1)->is(Opcode::Const)) {
    uint64_t factor = term->arg(1)->value;
    lost += term->is(Opcode::Shl) ? factor : std::countr_zero(factor);
    Expr found = multipleOfQuotient(algebra, term->arg(0), lost, depth);
    return found ? terms.remake(term, {found, term->arg(1)}) : nullptr;
  }
  for (unsigned i = 0; lost && term->is(Opcode::Add) && i < 2; ++i) {
    Expr part = term->arg(i), other = term->arg(1 - i);
    if (part->is(Opcode::LShr) && part->arg(1)->is(Opcode::Const) && part->arg(1)->value <= lost)
      if (Expr found = quotientOf(
              algebra, terms.binary(Opcode::Add, other,
                                    terms.make(Opcode::AShr, part->width, part->args()))))
        return found;
    if (Expr found = multipleOfQuotient(algebra, part, lost, depth))
      return terms.binary(Opcode::Add, found, other);
  }
  return nullptr;
}

/// A shift of a quotient is one quotient.
static Expr shiftedQuotient(Algebra &algebra, Expr term) {
  if ((!term->is(Opcode::LShr) && !term->is(Opcode::AShr)) || !term->arg(0)->is(Opcode::SDiv) ||
      !term->arg(1)->is(Opcode::Const) || term->arg(1)->value > 7)
    return nullptr;
  Expr dividend = term->arg(0)->arg(0), divisor = term->arg(0)->arg(1);
  if (!divisor->is(Opcode::Const) || divisor->value > Algebra::sizeLimit / 2 ||
      algebra.range(algebra.congruent(dividend)).low < 0)
    return nullptr;
  return algebra.terms.binary(Opcode::SDiv, dividend,
                              algebra.terms.constant(divisor->value << term->arg(1)->value));
}

/// A short axis of the grid is divided in 16 bits. Cutting a result to those may change nothing.
static Expr withoutCut(Algebra &algebra, Expr term) {
  bool cuts =
      term->is(Opcode::Pack) || (term->is(Opcode::And) && term->arg(1)->isConst(UINT16_MAX));
  if (!cuts || term->width != 32 || !term->uses || term->uses & ~UsesBlock)
    return nullptr;
  const Poly &word = algebra.congruent(term);
  auto isPosition = [](const Poly::Part &part) {
    return llvm::all_of(part.monomial, [](Expr atom) {
      return atom->is(Opcode::BlockId) || atom->is(Opcode::SDiv);
    });
  };
  return llvm::all_of(word.parts(), isPosition) ? algebra.toTerm(word) : nullptr;
}

Expr resass::recovery::withQuotient(Algebra &algebra, Expr term) {
  if (term->uses & (UsesFloat | UsesData))
    return term;
  Expr found = quotientOf(algebra, term);
  found = found ? found : multipleOfQuotient(algebra, term);
  found = found ? found : shiftedQuotient(algebra, term);
  found = found ? found : withoutCut(algebra, term);
  return found ? found : term;
}

Rewriter resass::recovery::findingQuotients(Algebra &algebra) {
  return Rewriter::bottomUp(algebra.terms,
                            [&algebra](Expr part) { return withQuotient(algebra, part); });
}

#include "passes/recovery/prove/RangeGuards.h"

#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace resass::recovery;

static bool isApprox(Expr term, uint64_t variant) {
  return term->is(Opcode::FApprox) && term->value >> variantShift == variant;
}

static bool addsOneToPower(Expr sum) {
  return sum->is(Opcode::FAdd) && sum->arg(1)->isConst(floatOne) &&
         isApprox(sum->arg(0), ex2Variant);
}

namespace {

class GuardDropper {
public:
  explicit GuardDropper(Terms &terms) : terms(terms) {}

  /// What happens to the term.
  enum class Fate : uint8_t { Kept, LostIfTiny, Exponent };

  Expr drop(Expr term, Fate fate) {
    if (!(term->uses & UsesArgument) || !(term->uses & UsesFloat) || term->is(Opcode::Load))
      return term;
    if (Expr known = done.lookup({term, fate}))
      return known;
    Expr plain = rewrite(term, fate);
    return done[{term, fate}] = plain;
  }

private:
  /// The sum in `rcp(isHuge ? sum / 4 : sum)`, whose result is then divided by 4 too, and `isHuge`.
  static std::optional<std::pair<Expr, Expr>> guardedDivisor(Expr term) {
    Expr choice = isApprox(term, rcpVariant) ? term->arg(0) : term;
    if (choice == term || !choice->is(Opcode::Select) || !addsOneToPower(choice->arg(2)))
      return std::nullopt;
    constexpr uint32_t hugest = 0x7e800000, greater = 4;
    Expr test = choice->arg(0), sum = choice->arg(2);
    bool isRangeTest = test->is(Opcode::FCmp) && test->value >> variantShift == greater &&
                       test->arg(0) == sum && test->arg(1)->isConst(hugest);
    return isRangeTest ? std::optional(std::pair(sum, test)) : std::nullopt;
  }

  /// Only a special function can be large enough to bring a tiny number back into fp16's range.
  static bool mayBeHuge(Expr term) {
    return walk(term, [](Expr part) {
      if (guardedDivisor(part) || (isApprox(part, rcpVariant) && addsOneToPower(part->arg(0))) ||
          part->width == 1)
        return Visit::Skip;
      return part->is(Opcode::FApprox) ? Visit::Stop : Visit::Descend;
    });
  }

  static Fate fateOfOperand(Expr term, unsigned place, Fate fate) {
    using enum Opcode;
    if (isApprox(term, ex2Variant))
      return Fate::Exponent;
    if (addsOneToPower(term) || (term->is(FNarrow) && term->variant<Element>() == Element::F16))
      return Fate::LostIfTiny;
    bool isFactor = (term->is(FMul) || term->is(FFma)) && place < 2;
    if (isFactor)
      return fate == Fate::LostIfTiny && mayBeHuge(term->arg(1 - place)) ? Fate::Kept : fate;
    bool passes = term->is(FAdd) || term->is(FFma) || term->is(FNeg) || (term->is(Select) && place);
    return passes ? fate : Fate::Kept;
  }

  /// The range test of a reciprocal that is a factor of `term`, and of which nothing tiny shows.
  Expr idleTest(Expr term, Fate fate) {
    if (fate != Fate::LostIfTiny)
      return nullptr;
    if (auto divisor = guardedDivisor(term))
      return divisor->second;
    for (unsigned place = 0; term->is(Opcode::FMul) && place < 2; ++place)
      if (Expr test = idleTest(term->arg(place), fateOfOperand(term, place, fate)))
        return test;
    return nullptr;
  }

  Expr rewrite(Expr term, Fate fate) {
    terms.origin = term->origin;
    // The reciprocal then gives zero where the test held.
    if (Expr test = idleTest(term, fate))
      return drop(replace(terms, term, test, terms.truth(false)), fate);
    // Adding zero changes only the sign of a zero.
    if (fate == Fate::Exponent && term->is(Opcode::FAdd) && term->arg(1)->isConst(0))
      return drop(term->arg(0), fate);
    if (fate == Fate::Exponent && term->is(Opcode::FFma) && term->arg(2)->isConst(0))
      return drop(terms.make(Opcode::FMul, term->width, term->args().drop_back(), term->value),
                  fate);
    if (fate == Fate::LostIfTiny && term->is(Opcode::FMul) && term->arg(1)->isConst(floatOne))
      return drop(term->arg(0), fate);
    auto operands = llvm::map_to_vector(llvm::enumerate(term->args()), [&](auto operand) {
      return drop(operand.value(), fateOfOperand(term, operand.index(), fate));
    });
    bool flushes = isApprox(term, ex2Variant) && fate == Fate::LostIfTiny;
    terms.origin = term->origin;
    return terms.make(term->op, term->width, operands,
                      flushes ? term->value & ~subnormalBit : term->value);
  }

  Terms &terms;
  llvm::DenseMap<std::pair<Expr, Fate>, Expr> done;
};

} // namespace

Expr resass::recovery::withoutIdleGuards(Terms &terms, Expr function, bool isRoundedToHalf) {
  using enum GuardDropper::Fate;
  return GuardDropper(terms).drop(function, isRoundedToHalf ? LostIfTiny : Kept);
}

#include "passes/recovery/prove/RangeGuards.h"

#include "passes/recovery/prove/scores/Reals.h"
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

  /// What happens to a term.
  struct Fate {
    /// By how many bits a number below 2^-126 may still grow, and be lost. Negative if it shows.
    int slack = -1;
    bool isExponent = false;

    bool losesTiny() const { return slack >= 0; }
    auto operator<=>(const Fate &) const = default;
  };
  /// Nothing below 2^-26 shows in fp16, or beside 1.
  static constexpr int fullSlack = 100;

  Expr drop(Expr term, Fate fate) {
    if (!(term->uses & UsesArgument) || !(term->uses & UsesFloat) || term->is(Opcode::Load))
      return term;
    Expr &known = done[{term, fate}];
    return known = known ? known : rewrite(term, fate);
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

  /// Whether `other` is `x` in `x / (1 + 2^(c x))`, and so is small against the power.
  static bool isOwnExponent(Expr other, Expr term) {
    if (other->is(Opcode::Select))
      return isOwnExponent(other->arg(1), term) && isOwnExponent(other->arg(2), term);
    for (unsigned place = 0; term->is(Opcode::FMul) && place < 2; ++place)
      if (isOwnExponent(other, term->arg(place)))
        return true;
    auto divisor = guardedDivisor(term);
    RealPoly x = divisor ? realValue(other) : RealPoly();
    if (x.empty())
      return false;
    RealPoly exponent = realValue(divisor->first->arg(0)->arg(0));
    double c = exponent[x.begin()->first] / x.begin()->second;
    return std::abs(c) >= 1.0 / 16 && realProduct(x, {{{}, c}}) == exponent;
  }

  /// A bound on the binary logarithm of the magnitude.
  static int mostBits(Expr term) {
    using enum Opcode;
    constexpr int ofHalf = 16, ofAny = 128;
    if (term->is(Const) && term->width == 32)
      return std::max(int(term->value >> 23 & 255) - 126, 0);
    if (term->is(Select))
      return std::max(mostBits(term->arg(1)), mostBits(term->arg(2)));
    if (term->is(FMul))
      return std::min(mostBits(term->arg(0)) + mostBits(term->arg(1)), ofAny);
    if (guardedDivisor(term) || (isApprox(term, rcpVariant) && addsOneToPower(term->arg(0))))
      return 0;
    return term->is(FWiden) && term->variant<Element>() == Element::F16 ? ofHalf : ofAny;
  }

  static Fate fateOfOperand(Expr term, unsigned place, Fate fate) {
    using enum Opcode;
    constexpr int ofOwnExponent = 11;
    if (isApprox(term, ex2Variant))
      return {.isExponent = true};
    if (addsOneToPower(term) || (term->is(FNarrow) && term->variant<Element>() == Element::F16))
      return {fullSlack};
    if ((term->is(FMul) || term->is(FFma)) && place < 2) {
      Expr other = term->arg(1 - place);
      int bits = isOwnExponent(other, term->arg(place)) ? ofOwnExponent : mostBits(other);
      return {std::max(fate.slack - bits, -1), fate.isExponent};
    }
    bool passes = term->is(FAdd) || term->is(FFma) || term->is(FNeg) || (term->is(Select) && place);
    return passes ? fate : Fate();
  }

  /// The range test of a reciprocal that is a factor of `term`, and of which nothing tiny shows.
  Expr idleTest(Expr term, Fate fate) {
    if (!fate.losesTiny())
      return nullptr;
    if (auto divisor = guardedDivisor(term))
      return divisor->second;
    for (unsigned place = 0; term->is(Opcode::FMul) && place < 2; ++place)
      if (Expr test = idleTest(term->arg(place), fateOfOperand(term, place, fate)))
        return test;
    return nullptr;
  }

  /// A product with a divisor scales its larger factor first. That is needless if one is at most 1.
  Expr dividedLast(Expr term) {
    using enum Opcode;
    for (unsigned place = 0; term->is(FMul) && place < 2; ++place) {
      Expr scaled = term->arg(place), other = term->arg(1 - place);
      if (!scaled->is(FOddProduct) || !other->is(Select))
        continue;
      constexpr uint32_t eighth = 0x3e000000, quarter = 0x3e800000, half = 0x3f000000;
      Expr a = other->arg(1), b = other->arg(2), share = scaled->arg(1);
      if (scaled->arg(0) == terms.select(other->arg(0), b, a) && !(scaled->value & saturateBit) &&
          (share->isConst(eighth) || share->isConst(quarter) || share->isConst(half)) &&
          std::min(mostBits(a), mostBits(b)) == 0)
        return terms.remake(term, {terms.remake(term, {a, b}), share});
    }
    return nullptr;
  }

  Expr rewrite(Expr term, Fate fate) {
    terms.origin = term->origin;
    if (Expr product = fate.losesTiny() ? dividedLast(term) : nullptr)
      return drop(product, fate);
    // The reciprocal then gives zero where the test held.
    if (Expr test = idleTest(term, fate))
      return drop(replace(terms, term, test, terms.truth(false)), fate);
    // Adding zero changes only the sign of a zero.
    if (fate.isExponent && term->is(Opcode::FAdd) && term->arg(1)->isConst(0))
      return drop(term->arg(0), fate);
    if (fate.isExponent && term->is(Opcode::FFma) && term->arg(2)->isConst(0))
      return drop(terms.make(Opcode::FMul, term->width, term->args().drop_back(), term->value),
                  fate);
    if (fate.losesTiny() && term->is(Opcode::FMul) && term->arg(1)->isConst(floatOne))
      return drop(term->arg(0), fate);
    auto operands = llvm::map_to_vector(llvm::enumerate(term->args()), [&](auto operand) {
      return drop(operand.value(), fateOfOperand(term, operand.index(), fate));
    });
    bool flushes = isApprox(term, ex2Variant) && fate.losesTiny();
    terms.origin = term->origin;
    return terms.make(term->op, term->width, operands,
                      flushes ? term->value & ~subnormalBit : term->value);
  }

  Terms &terms;
  std::map<std::pair<Expr, Fate>, Expr> done;
};

} // namespace

Expr resass::recovery::withoutIdleGuards(Terms &terms, Expr function, bool isRoundedToHalf) {
  return GuardDropper(terms).drop(function, {isRoundedToHalf ? GuardDropper::fullSlack : -1});
}

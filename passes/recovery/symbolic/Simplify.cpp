// Local identities, each true for all bits. They undo packing and predication, so that a value
// that only moved through registers and shared memory is the same term as before.

#include "passes/recovery/symbolic/Flags.h"

#include "llvm/Support/SaveAndRestore.h"

#include <bit>

using namespace resass::recovery;
using llvm::ArrayRef;

/// As a comparison of halves gives it.
static bool isAllOrNothing(Expr mask) {
  return mask->is(Opcode::Select) && mask->width == 16 &&
         llvm::all_of(mask->args().drop_front(),
                      [](Expr arm) { return arm->isConst(0) || arm->isConst(UINT16_MAX); });
}

static Expr simplifyLogic(Terms &terms, Opcode op, Expr a, Expr b) {
  uint64_t ones = llvm::maskTrailingOnes<uint64_t>(a->width);
  if (op == Opcode::Xor) {
    if (b->is(Opcode::Const) && a->is(Opcode::Xor) && a->arg(1)->is(Opcode::Const))
      return terms.binary(op, a->arg(0), terms.binary(op, a->arg(1), b));
    return a == b ? terms.constant(0, a->width) : b->isConst(0) ? a : nullptr;
  }
  uint64_t neutral = op == Opcode::And ? ones : 0, absorbing = neutral ^ ones;
  if (a == b || b->isConst(neutral))
    return a;
  if (b->isConst(absorbing) || negated(a) == b || negated(b) == a)
    return terms.constant(absorbing, a->width);
  for (auto [pair, mask] : {std::pair(a, b), std::pair(b, a)})
    if (op == Opcode::And && mask->is(Opcode::Pack) && llvm::all_of(mask->args(), isAllOrNothing)) {
      auto half = [&](unsigned i) {
        Expr choice = mask->arg(i), own = terms.half(pair, i);
        return terms.select(choice->arg(0), terms.both(own, choice->arg(1)),
                            terms.both(own, choice->arg(2)));
      };
      Expr low = half(0);
      return terms.pack(low, half(1));
    }
  return nullptr;
}

/// The hardware's 2^x flushes subnormal results, so compilers get them as the square of 2^(x/2).
static Expr simplifyPower(Terms &terms, Expr condition, Expr direct, Expr square) {
  auto isPower = [](Expr term) {
    return term->is(Opcode::FApprox) && term->value == ex2Variant << variantShift;
  };
  if (!condition->is(Opcode::FCmp) || condition->value != unorderedAtLeast << variantShift ||
      !condition->arg(1)->isConst(leastExponent) || !isPower(direct) ||
      direct->arg(0) != condition->arg(0) || !square->is(Opcode::FMul) || square->value ||
      square->arg(0) != square->arg(1) || !isPower(square->arg(0)) ||
      square->arg(0)->arg(0) !=
          terms.binary(Opcode::FMul, direct->arg(0), terms.constant(floatHalf)))
    return nullptr;
  llvm::SaveAndRestore keep(terms.origin, direct->origin);
  return terms.make(Opcode::FApprox, 32, direct->arg(0), direct->value | subnormalBit);
}

static Expr simplifySelect(Terms &terms, Expr condition, Expr a, Expr b) {
  if (condition->is(Opcode::Const))
    return condition->value ? a : b;
  if (a == b)
    return a;
  if (Expr positive = negated(condition))
    return terms.select(positive, b, a);
  if (a->is(Opcode::Select) && a->arg(0) == condition)
    return terms.select(condition, a->arg(1), b);
  if (b->is(Opcode::Select) && b->arg(0) == condition)
    return terms.select(condition, a, b->arg(2));
  if (a->width == 1 && a->is(Opcode::Const))
    return a->value ? terms.either(condition, b) : terms.both(terms.negation(condition), b);
  if (a->width == 1 && b->is(Opcode::Const))
    return b->value ? terms.either(terms.negation(condition), a) : terms.both(condition, a);
  return simplifyPower(terms, condition, a, b);
}

Expr resass::recovery::simplifyPart(Terms &terms, Expr whole, uint64_t shift, unsigned width) {
  if (shift % width || shift >= whole->width)
    return nullptr;
  auto partOf = [&](Expr word, uint64_t from) {
    if (word->width == 2 * width && from == width)
      return terms.half(word, 1);
    Expr moved = terms.binary(Opcode::LShr, word, terms.constant(from, word->width));
    return word->width == width ? word : terms.make(Opcode::Trunc, width, moved);
  };
  unsigned half = whole->width / 2;
  if (whole->is(Opcode::Pack) && width <= half)
    return partOf(whole->arg(shift / half), shift % half);
  if ((width != 8 && width != 16) || whole->width > 32)
    return nullptr;
  if (whole->is(Opcode::Load)) {
    llvm::SaveAndRestore keep(terms.origin, whole->origin);
    return terms.make(Opcode::Load, width, whole->args(), whole->value + shift / 8);
  }
  if (whole->is(Opcode::And) && whole->arg(1)->is(Opcode::Const) &&
      std::countr_one(whole->arg(1)->value >> shift) >= static_cast<int>(width))
    return partOf(whole->arg(0), shift);
  if (whole->is(Opcode::ZExt) && shift >= whole->arg(0)->width)
    return terms.constant(0, width);
  if (whole->is(Opcode::Select))
    return terms.select(whole->arg(0), partOf(whole->arg(1), shift), partOf(whole->arg(2), shift));
  return nullptr;
}

static Expr simplifyTrunc(Terms &terms, unsigned width, Expr source) {
  if (width == 1)
    return flagOf(terms, source, 0);
  if ((source->is(Opcode::ZExt) || source->is(Opcode::SExt)) && source->arg(0)->width == width)
    return source->arg(0);
  return source->is(Opcode::LShr) && source->arg(1)->is(Opcode::Const)
             ? simplifyPart(terms, source->arg(0), source->arg(1)->value, width)
             : simplifyPart(terms, source, 0, width);
}

static Expr simplifyPack(Terms &terms, Expr low, Expr high) {
  if (low->is(Opcode::Trunc) && high->is(Opcode::Trunc)) {
    Expr whole = low->arg(0), shifted = high->arg(0);
    if (whole->width == 2 * low->width && shifted->is(Opcode::LShr) && shifted->arg(0) == whole &&
        shifted->arg(1)->isConst(low->width))
      return whole;
  }
  return nullptr;
}

static bool choosesConstant(Expr term, unsigned depth = 4) {
  return term->is(Opcode::Const) ||
         (term->is(Opcode::Select) && depth && choosesConstant(term->arg(1), depth - 1) &&
          choosesConstant(term->arg(2), depth - 1));
}

static Expr simplifyEquality(Terms &terms, Expr a, Expr b) {
  if (a == b)
    return terms.truth(true);
  if (!b->is(Opcode::Const))
    return nullptr;
  auto isNonzero = [](Expr word) { return word->is(Opcode::UMax) && word->arg(1)->isConst(1); };
  if (b->value == 0 && isNonzero(a))
    return terms.truth(false);
  if (a->is(Opcode::Select) && (choosesConstant(a) || llvm::any_of(a->args(), isNonzero)))
    return terms.select(a->arg(0), terms.equal(a->arg(1), b), terms.equal(a->arg(2), b));
  if (b->value == 0 && a->is(Opcode::Or))
    return terms.both(terms.equal(a->arg(0), b), terms.equal(a->arg(1), b));
  if (llvm::isPowerOf2_64(b->value) && a->is(Opcode::And) && a->arg(1) == b)
    return flagOf(terms, a, llvm::Log2_64(b->value));
  uint64_t bits = b->value ? ~uint64_t{0} : possibleBits(a);
  constexpr int maxFlags = 4;
  if (std::popcount(bits) > maxFlags)
    return nullptr;
  Expr allClear = terms.truth(true);
  for (; bits; bits &= bits - 1) {
    Expr flag = flagOf(terms, a, std::countr_zero(bits));
    if (!flag)
      return nullptr;
    allClear = terms.both(allClear, terms.negation(flag));
  }
  return allClear;
}

Expr resass::recovery::simplify(Terms &terms, Opcode op, unsigned width, ArrayRef<Expr> args,
                                uint64_t value) {
  Expr a = args.front(), b = args.back();
  switch (op) {
  case Opcode::Add:
    if (b->is(Opcode::Const) && a->is(Opcode::Add) && a->arg(1)->is(Opcode::Const))
      return terms.binary(op, a->arg(0), terms.binary(op, a->arg(1), b));
    for (auto [kept, other] : {std::pair(a, b), std::pair(b, a)})
      if (other->is(Opcode::Sub) && other->arg(0)->isConst(0) && !kept->is(Opcode::Const))
        return terms.binary(Opcode::Sub, kept, other->arg(1));
    [[fallthrough]];
  case Opcode::Sub:
  case Opcode::Shl:
  case Opcode::LShr:
  case Opcode::AShr:
    return b->isConst(0) ? a : nullptr;
  case Opcode::Mul:
    return b->isConst(0) ? b : b->isConst(1) ? a : nullptr;
  case Opcode::And:
  case Opcode::Or:
  case Opcode::Xor:
    return simplifyLogic(terms, op, a, b);
  case Opcode::SMin:
  case Opcode::SMax:
    return a == b ? a : nullptr;
  case Opcode::SLt:
    // Two signs are tested at once.
    if (a->is(Opcode::Const) && a->signedValue() == -1 && b->is(Opcode::Or) &&
        !b->arg(1)->is(Opcode::Const))
      return terms.both(terms.less(a, b->arg(0)), terms.less(a, b->arg(1)));
    [[fallthrough]];
  case Opcode::ULt:
    return a == b ? terms.truth(false) : nullptr;
  case Opcode::Eq:
    return simplifyEquality(terms, a, b);
  case Opcode::Select:
    return simplifySelect(terms, a, args[1], b);
  case Opcode::Trunc:
    return simplifyTrunc(terms, width, a);
  case Opcode::Pack:
    return simplifyPack(terms, a, b);
  case Opcode::Load:
    return b->isConst(0) ? terms.constant(0, width) : nullptr;
  case Opcode::IToF:
    if (a->width == 64 && terms.half(a, 1)->isConst(0))
      return terms.make(op, width, terms.half(a, 0), value & ~signedBit);
    return nullptr;
  case Opcode::FNeg:
    return a->is(Opcode::FNeg) ? a->arg(0) : nullptr;
  default:
    return nullptr;
  }
}

#include "passes/recovery/symbolic/Mixing.h"

#include "passes/recovery/symbolic/Flags.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace resass::recovery;

static bool isWordXor(Expr term) { return term->is(Opcode::Xor) && term->width == 32; }

/// Whether `term` is the upper half of a word's product with a constant.
static bool isUpperProduct(Expr term) {
  if (!term->is(Opcode::Trunc) || !term->arg(0)->is(Opcode::LShr) ||
      !term->arg(0)->arg(1)->isConst(32))
    return false;
  Expr whole = term->arg(0)->arg(0);
  return whole->is(Opcode::Mul) && whole->arg(0)->is(Opcode::ZExt) &&
         whole->arg(1)->is(Opcode::Const);
}

bool resass::recovery::isCounter(Expr term) {
  return term->width == 32 && !term->rounds && !isWordXor(term) && !isUpperProduct(term);
}

namespace {
/// `(word >> offset) & mask`
struct Piece {
  Expr word = nullptr;
  int offset = 0;
  uint64_t mask = 0;
};
} // namespace

/// The `wanted` bits of `term << left`.
static Piece pieceOf(Expr term, uint64_t wanted, int left = 0) {
  auto moved = [&](uint64_t bits) { return left < 0 ? bits >> -left : bits << left; };
  wanted &= std::abs(left) < 32 ? moved(possibleBits(term)) : 0;
  if (!wanted)
    return {};
  Piece whole{term, -left, wanted};
  if (!term->count || term->width > 32 || term->arg(0)->width > 32)
    return whole;
  Expr a = term->arg(0), b = term->args().back();
  if (term->is(Opcode::Trunc) || term->is(Opcode::ZExt))
    return pieceOf(a, wanted, left);
  if (term->is(Opcode::Pack) || term->is(Opcode::Or) ||
      (term->is(Opcode::Add) && !(possibleBits(a) & possibleBits(b)))) {
    Piece low = pieceOf(a, wanted, left);
    Piece high = pieceOf(b, wanted, left + (term->is(Opcode::Pack) ? a->width : 0));
    if (low.mask && high.mask && (low.word != high.word || low.offset != high.offset))
      return whole;
    return low.mask ? Piece{low.word, low.offset, low.mask | high.mask} : high;
  }
  if (!b->is(Opcode::Const))
    return whole;
  if (term->is(Opcode::And))
    return pieceOf(a, wanted & moved(b->value), left);
  if (term->is(Opcode::Mul) && llvm::isPowerOf2_64(b->value))
    return pieceOf(a, wanted, left + std::countr_zero(b->value));
  if ((term->is(Opcode::LShr) || term->is(Opcode::Shl)) && b->value < term->width)
    return pieceOf(a, wanted, left + int(b->value) * (term->is(Opcode::Shl) ? 1 : -1));
  return whole;
}

std::optional<WordField> resass::recovery::fieldOf(Expr term) {
  auto [word, offset, mask] = pieceOf(term, UINT32_MAX);
  if (!llvm::isMask_64(mask) || term->width > 32 || word->width != 32)
    return std::nullopt;
  return WordField{word, offset, unsigned(std::popcount(mask))};
}

llvm::SmallVector<Expr> Mixing::operandsOf(Expr nest) {
  llvm::SmallVector<Expr> operands;
  for (llvm::SmallVector<Expr> pending = {nest}; !pending.empty();)
    if (Expr part = pending.pop_back_val(); isWordXor(part))
      llvm::append_range(pending, part->args());
    else
      operands.push_back(part);
  auto rank = [&](Expr part) {
    return std::tuple(unsigned{part->rounds}, isCounter(part),
                      isCounter(part) ? algebra.congruent(part).withoutConstant() : Poly());
  };
  llvm::stable_sort(operands, [&](Expr a, Expr b) { return rank(a) < rank(b); });
  return operands;
}

Expr Mixing::plain(Expr word) {
  if (Expr known = spellings.lookup(word))
    return known;
  llvm::SaveAndRestore keep(terms.origin, word->origin);
  Expr same = nullptr;
  if (isCounter(word)) {
    same = algebra.canonical(word);
  } else if (isWordXor(word)) {
    auto operands = llvm::map_to_vector(operandsOf(word), [&](Expr part) { return plain(part); });
    std::ranges::sort(operands, {},
                      [](Expr part) { return std::pair(part->is(Opcode::Const), part->id); });
    for (Expr operand : operands)
      same = same ? terms.binary(Opcode::Xor, same, operand) : operand;
  } else if (word->is(Opcode::Mul) && word->width == 32 && word->arg(1)->is(Opcode::Const)) {
    // One instruction gives both halves of a product.
    same = terms.half(terms.binary(Opcode::Mul, terms.make(Opcode::ZExt, 64, plain(word->arg(0))),
                                   terms.constant(word->arg(1)->value, 64)),
                      0);
  } else {
    same = terms.remake(word,
                        llvm::map_to_vector(word->args(), [&](Expr part) { return plain(part); }));
  }
  return spellings[word] = same;
}

#include "passes/recovery/symbolic/Flags.h"

#include "llvm/ADT/STLExtras.h"

using namespace resass::recovery;

uint64_t resass::recovery::possibleBits(Expr word, unsigned depth) {
  uint64_t all = llvm::maskTrailingOnes<uint64_t>(word->width);
  if (word->is(Opcode::Const))
    return word->value;
  if (!depth || word->args().empty())
    return all;
  auto of = [&](unsigned i) { return possibleBits(word->arg(i), depth - 1); };
  Expr last = word->args().back();
  switch (word->op) {
  case Opcode::ZExt:
    return last->width == 1 ? 1 : all;
  case Opcode::Shl:
    return last->is(Opcode::Const) && last->value < word->width ? of(0) << last->value & all : all;
  case Opcode::LShr:
    return last->is(Opcode::Const) && last->value < word->width ? of(0) >> last->value : all;
  case Opcode::Mul:
    return last->is(Opcode::Const) && llvm::isPowerOf2_64(last->value) ? of(0) * last->value & all
                                                                       : all;
  case Opcode::And:
    return last->is(Opcode::Const) ? of(0) & last->value : all;
  case Opcode::Select:
    return last->is(Opcode::Const) ? of(1) | last->value : all;
  case Opcode::Or:
  case Opcode::Add: {
    uint64_t second = of(1), first = second == all ? all : of(0);
    return word->is(Opcode::Add) && first & second ? all : first | second;
  }
  default:
    return all;
  }
}

namespace {
class BitFinder {
public:
  explicit BitFinder(Terms &terms) : terms(terms) {}

  /// Null if the bit is not a condition of its own.
  Expr find(Expr word, uint64_t index) {
    if (auto known = found.find({word, index}); known != found.end())
      return known->second;
    Expr bit = index < word->width ? derive(word, index) : terms.truth(false);
    return found[{word, index}] = bit;
  }

private:
  Expr derive(Expr word, uint64_t index) {
    switch (word->op) {
    case Opcode::Const:
      return terms.truth(word->value >> index & 1);
    case Opcode::ZExt:
      return word->arg(0)->width == 1 && index == 0 ? word->arg(0) : find(word->arg(0), index);
    case Opcode::Trunc:
      return find(word->arg(0), index);
    case Opcode::Pack:
      return find(word->arg(index >= word->width / 2U), index % (word->width / 2));
    case Opcode::Shl:
    case Opcode::LShr: {
      Expr amount = word->arg(1);
      if (!amount->is(Opcode::Const) || amount->value >= word->width)
        return nullptr;
      if (word->is(Opcode::LShr))
        return find(word->arg(0), index + amount->value);
      return index < amount->value ? terms.truth(false) : find(word->arg(0), index - amount->value);
    }
    case Opcode::Mul: {
      if (!word->arg(1)->is(Opcode::Const) || !llvm::isPowerOf2_64(word->arg(1)->value))
        return nullptr;
      uint64_t amount = llvm::Log2_64(word->arg(1)->value);
      return index < amount ? terms.truth(false) : find(word->arg(0), index - amount);
    }
    case Opcode::Add: {
      uint64_t second = possibleBits(word->arg(1));
      return possibleBits(word->arg(0)) & second ? nullptr
                                                 : find(word->arg(second >> index & 1), index);
    }
    case Opcode::And:
    case Opcode::Or: {
      Expr b = find(word->arg(1), index);
      if (b && b->isConst(word->is(Opcode::Or)))
        return b;
      Expr a = b ? find(word->arg(0), index) : nullptr;
      return a ? terms.binary(word->op, a, b) : nullptr;
    }
    case Opcode::Xor: {
      Expr b = find(word->arg(1), index), a = b ? find(word->arg(0), index) : nullptr;
      return a ? terms.binary(word->op, a, b) : nullptr;
    }
    case Opcode::Select: {
      Expr a = find(word->arg(1), index), b = a ? find(word->arg(2), index) : nullptr;
      return b ? terms.select(word->arg(0), a, b) : nullptr;
    }
    default:
      return nullptr;
    }
  }

  Terms &terms;
  llvm::SmallDenseMap<std::pair<Expr, uint64_t>, Expr, 8> found;
};
} // namespace

Expr resass::recovery::flagOf(Terms &terms, Expr word, uint64_t index) {
  return BitFinder(terms).find(word, index);
}

Expr resass::recovery::soleFlag(Terms &terms, Expr word) {
  uint64_t bits = word->width == 32 && !word->is(Opcode::Const) ? possibleBits(word) : 0;
  return llvm::isPowerOf2_64(bits) ? flagOf(terms, word, llvm::Log2_64(bits)) : nullptr;
}

Expr resass::recovery::flagWord(Terms &terms, Expr condition) {
  Expr nonzero =
      terms.binary(Opcode::UMax, terms.undefined(Undefined::Register), terms.constant(1));
  return terms.select(condition, nonzero, terms.constant(0));
}

Expr resass::recovery::wordOfFlags(Terms &terms, llvm::ArrayRef<Expr> conditions) {
  Expr word = terms.constant(0);
  for (auto [index, condition] : llvm::enumerate(conditions))
    word = terms.binary(
        Opcode::Or, word,
        terms.select(condition, terms.constant(uint64_t{1} << index), terms.constant(0)));
  return word;
}

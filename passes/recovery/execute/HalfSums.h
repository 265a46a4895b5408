// A tensor core may keep its sums in fp16, two to a word. They are followed as sums in fp32 that
// are rounded only where something else reads them, which is the more accurate.
#pragma once

#include "passes/recovery/symbolic/Term.h"

namespace resass::recovery {

constexpr uint64_t inHalves = static_cast<uint64_t>(Element::F16) << variantShift;

inline Expr roundedPair(Terms &terms, llvm::function_ref<Expr(unsigned)> sumIn) {
  Expr low = terms.make(Opcode::FNarrow, 16, sumIn(0), inHalves);
  return terms.pack(low, terms.make(Opcode::FNarrow, 16, sumIn(1), inHalves));
}

inline bool isRoundedSum(Expr half) {
  return half->is(Opcode::FNarrow) && half->value == inHalves &&
         (half->arg(0)->is(Opcode::Dot) || half->arg(0)->is(Opcode::Carried));
}

inline bool isRoundedPair(Expr word) {
  return word->is(Opcode::Pack) && llvm::all_of(word->args(), isRoundedSum);
}

/// The sum that one half of a word stands for.
inline Expr unrounded(Terms &terms, Expr word, unsigned which) {
  Expr half = terms.half(word, which);
  if (half->isConst(0))
    return terms.constant(0);
  return isRoundedSum(half) ? half->arg(0) : terms.make(Opcode::FWiden, 32, half, inHalves);
}

} // namespace resass::recovery

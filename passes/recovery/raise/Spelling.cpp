#include "passes/recovery/raise/Spelling.h"

using namespace resass::recovery;

Rewriter resass::recovery::unfusing(Terms &terms) {
  return Rewriter::bottomUp(terms, [&terms](Expr part) {
    if (!part->is(Opcode::FFma) || part->width != 32 || part->value >> variantShift ||
        !(part->uses & UsesArgument))
      return part;
    Expr product = terms.make(Opcode::FMul, 32, part->args().drop_back(), part->value);
    return terms.make(Opcode::FAdd, 32, {product, part->arg(2)}, part->value);
  });
}

Expr resass::recovery::fused(Terms &terms, Expr function) {
  return Rewriter::bottomUp(terms, [&](Expr part) {
    for (unsigned i = 0; part->is(Opcode::FAdd) && part->width == 32 && i < 2; ++i)
      if (Expr product = part->arg(i); product->is(Opcode::FMul) && product->value == part->value &&
                                       product->uses & UsesArgument)
        return terms.make(Opcode::FFma, 32, {product->arg(0), product->arg(1), part->arg(1 - i)},
                          part->value);
    return part;
  })(function);
}

#include "passes/recovery/symbolic/Maxima.h"

#include "passes/recovery/symbolic/Rewrite.h"

#include <set>

using namespace resass::recovery;

static bool isAlike(Expr part, Expr maximum) {
  return part->is(Opcode::FMax) && part->value == maximum->value && part->width == maximum->width;
}

static std::set<Expr, ById> valuesOf(Expr maximum) {
  std::set<Expr, ById> values;
  walk(maximum, [&](Expr part) {
    if (isAlike(part, maximum))
      return Visit::Descend;
    values.insert(part);
    return Visit::Skip;
  });
  return values;
}

Expr Maxima::representative(Expr maximum) {
  if (!maximum->is(Opcode::FMax))
    return maximum;
  uint64_t hash = 0;
  for (Expr part : maximum->args())
    hash += isAlike(part, maximum) ? hashes.lookup(part) : size_t{llvm::hash_value(part->id)};
  // The map reserves the two greatest keys.
  Expr first = firsts.try_emplace(hash >> 1, maximum).first->second;
  if (first != maximum && isAlike(first, maximum) && valuesOf(first) == valuesOf(maximum))
    return first;
  hashes[maximum] = hash;
  return maximum;
}

#include "passes/recovery/symbolic/Rewrite.h"

#include "passes/recovery/symbolic/Conjunction.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace resass;
using namespace resass::recovery;

Expr Rewriter::operator()(Expr term) {
  if (Expr known = done.lookup(term))
    return known;
  Expr result = rule(term);
  if (!result) {
    llvm::SmallVector<Expr, 3> args;
    for (Expr arg : term->args())
      args.push_back((*this)(arg));
    result = terms.remake(term, args);
    if (finish) {
      llvm::SaveAndRestore keep(terms.origin, term->origin);
      result = finish(result);
    }
  }
  done.set(term, result);
  return result;
}

static bool mayContain(Expr whole, Expr part) {
  return whole->id > part->id && !(part->uses & ~whole->uses) &&
         !(part->conditions & ~whole->conditions);
}

Expr recovery::replace(Terms &terms, Expr term, Expr from, Expr to) {
  return Rewriter(terms, [&](Expr part) -> Expr {
    if (part == from)
      return to;
    return part->is(Opcode::Dot) || !mayContain(part, from) ? part : nullptr;
  })(term);
}

namespace {
/// Puts a truth value in place of a condition. It runs for every select of every thread, and mostly
/// looks at a few terms, so it remembers only those that it enters.
struct Assumption {
  Terms &terms;
  Expr condition;
  bool holds, entersMaxima;
  TermMemo done;

  Expr operator()(Expr term) {
    if (term == condition)
      return terms.truth(holds);
    // A load keeps its own condition, since it may be emitted where nothing else guards it. A
    // maximum is shared by its row, and must stay one term.
    if (!mayContain(term, condition) || term->is(Opcode::Load) || term->is(Opcode::Dot) ||
        (term->is(Opcode::FMax) && !entersMaxima))
      return term;
    if (Expr known = done.lookup(term))
      return known;
    llvm::SmallVector<Expr, 3> args;
    for (Expr arg : term->args())
      args.push_back((*this)(arg));
    Expr result = terms.remake(term, args);
    done.set(term, result);
    return result;
  }
};
} // namespace

static Expr assumingValue(Terms &terms, Expr term, Expr condition, bool holds,
                          bool entersMaxima = false) {
  if (condition->is(Opcode::Const))
    return term;
  if (Expr positive = negated(condition))
    return assumingValue(terms, term, positive, !holds, entersMaxima);
  if (term == condition || mayContain(term, condition))
    term = Assumption{terms, condition, holds, entersMaxima}(term);
  if (condition->is(holds ? Opcode::And : Opcode::Or))
    for (Expr part : condition->args())
      term = assumingValue(terms, term, part, holds, entersMaxima);
  return term;
}

Expr recovery::assuming(Terms &terms, Expr term, Expr condition, bool entersMaxima) {
  return assumingValue(terms, term, condition, true, entersMaxima);
}

/// Resolves the selects on the way to undefined values that `given` decides.
static Expr dropUnreachable(Terms &terms, Expr term, Expr given, unsigned &budget) {
  if (!(term->uses & UsesUndefined) || term->uses & UsesDot || !budget)
    return term;
  --budget;
  auto within = [&](Expr part, Expr known) { return dropUnreachable(terms, part, known, budget); };
  if (!term->is(Opcode::Select))
    return terms.remake(
        term, llvm::map_to_vector(term->args(), [&](Expr arg) { return within(arg, given); }));
  Expr condition = within(term->arg(0), given);
  Expr first = terms.both(given, condition), second = terms.both(given, terms.negation(condition));
  if (isTautology(terms.negation(second)))
    return within(term->arg(1), given);
  if (isTautology(terms.negation(first)))
    return within(term->arg(2), given);
  return terms.remake(term, {condition, within(term->arg(1), first), within(term->arg(2), second)});
}

Expr recovery::choose(Terms &terms, Expr condition, Expr a, Expr b) {
  // Setting a bit under a predicate saves the predicate. Such words grow long.
  if (Expr positive = negated(condition); positive && b->is(Opcode::Or) && b->arg(0) == a)
    return choose(terms, positive, b, a);
  if (a->is(Opcode::Or) && a->width == 32 && a->arg(0) == b && a->arg(1)->is(Opcode::Const) &&
      b->is(Opcode::And) && b->arg(1)->isConst(~a->arg(1)->value & UINT32_MAX))
    return terms.binary(Opcode::Or, b, terms.select(condition, a->arg(1), terms.constant(0)));
  a = assumingValue(terms, a, condition, true);
  b = assumingValue(terms, b, condition, false);
  unsigned budget = 24;
  return dropUnreachable(terms, terms.select(condition, a, b), terms.truth(true), budget);
}

Expr recovery::prune(Terms &terms, Expr term) {
  Rewriter rewrite(terms, [&](Expr part) -> Expr {
    if (part->is(Opcode::Dot))
      return part;
    if (part->is(Opcode::Load))
      return terms.remake(
          part, {rewrite(assuming(terms, part->arg(0), part->arg(1))), rewrite(part->arg(1))});
    if (!part->is(Opcode::Select))
      return nullptr;
    auto arm = [&](bool holds) {
      return rewrite(assumingValue(terms, part->arg(holds ? 1 : 2), part->arg(0), holds));
    };
    return terms.remake(part, {rewrite(part->arg(0)), arm(true), arm(false)});
  });
  return rewrite(term);
}

static bool selectsByIndex(Expr term) {
  return term->is(Opcode::Select) && !(term->arg(0)->uses & UsesData);
}

llvm::SmallVector<Expr> recovery::armsOf(Expr nest) {
  llvm::SmallSetVector<Expr, 8> reached;
  reached.insert(nest);
  for (size_t i = 0; i < reached.size(); ++i)
    if (selectsByIndex(reached[i]))
      reached.insert_range(reached[i]->args().drop_front());
  return llvm::filter_to_vector(reached, std::not_fn(selectsByIndex));
}

Expr recovery::whenItGives(Terms &terms, Expr nest, llvm::function_ref<bool(Expr)> accepts) {
  if (!selectsByIndex(nest))
    return terms.truth(accepts(nest));
  return terms.select(nest->arg(0), whenItGives(terms, nest->arg(1), accepts),
                      whenItGives(terms, nest->arg(2), accepts));
}

Expr recovery::walk(Expr root, llvm::function_ref<Visit(Expr)> visit) {
  llvm::SmallDenseSet<Expr, 32> seen;
  llvm::SmallVector<Expr, 32> pending = {root};
  while (!pending.empty()) {
    Expr term = pending.pop_back_val();
    if (!seen.insert(term).second)
      continue;
    Visit next = visit(term);
    if (next == Visit::Stop)
      return term;
    if (next == Visit::Descend)
      pending.append(term->args().rbegin(), term->args().rend());
  }
  return nullptr;
}

Expr recovery::findFirst(Expr root, Opcode op) {
  return walk(root, [&](Expr term) { return term->is(op) ? Visit::Stop : Visit::Descend; });
}

Expr recovery::findOutside(Expr term, Expr skipped, llvm::function_ref<bool(Expr)> accepted) {
  return walk(term, [&](Expr part) {
    if (part == skipped || !(part->uses & UsesData))
      return Visit::Skip;
    return accepted(part) ? Visit::Stop : part->is(Opcode::Dot) ? Visit::Skip : Visit::Descend;
  });
}

/// Its operands are the block's positions, so that it follows a renaming of the grid.
Expr Terms::seal(Expr term) {
  if (!(term->uses & UsesLoad) || term->is(Opcode::Sealed) ||
      term->uses & ~(UsesBlock | UsesLoad | UsesFloat))
    return term;
  llvm::SmallVector<Expr, 3> positions;
  for (unsigned axis = 0; axis < 3; ++axis)
    positions.push_back(term->uses & UsesBlockX << axis ? leaf(Opcode::BlockId, axis)
                                                        : constant(0));
  sealed.insert(term);
  return intern(Opcode::Sealed, term->width, positions, llvm::find(sealed, term) - sealed.begin());
}

Expr Terms::unsealed(Expr term) {
  return Rewriter(*this, [&](Expr part) -> Expr {
    return part->is(Opcode::BlockId) ? term->arg(part->value)
           : part->uses & UsesBlock  ? nullptr
                                     : part;
  })(sealed[term->value]);
}

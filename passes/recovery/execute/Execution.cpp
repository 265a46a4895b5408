#include "passes/recovery/execute/Explore.h"
#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/ADT/STLExtras.h"

using namespace resass;
using namespace resass::recovery;

Expr recovery::conjoin(Terms &terms, llvm::ArrayRef<Expr> conditions) {
  Expr all = terms.truth(true);
  for (Expr condition : conditions)
    all = terms.both(all, condition);
  return all;
}

Expr recovery::settleLoops(Terms &terms, llvm::ArrayRef<LoopRun> loops, Expr term) {
  for (const LoopRun &loop : llvm::reverse(loops))
    term = replace(terms, term, loop.iteration, loop.last);
  return term;
}

Expr Path::settle(Terms &terms, Expr term, size_t count) const {
  return settleLoops(terms, llvm::ArrayRef(loops).take_front(count), term);
}

Expr Path::condition(Terms &terms) const { return settle(terms, conjoin(terms, conditions)); }

Expr Execution::whileStoring(Terms &terms) const {
  std::optional<llvm::ArrayRef<Expr>> shared;
  for (const Path &path : paths)
    if (llvm::ArrayRef<Expr> known = shared.value_or(path.conditions); !path.stores.empty())
      shared = {known.begin(), std::ranges::mismatch(known, path.conditions).in1};
  return conjoin(terms, shared.value_or(llvm::ArrayRef<Expr>()));
}

bool Path::computes() const {
  return llvm::any_of(stores, [](const GlobalStore &store) { return store.value->uses & UsesDot; });
}

Expr Execution::whileComputing(Terms &terms) const {
  std::optional<std::vector<Expr>> shared;
  for (const Path &path : paths)
    if (path.computes()) {
      shared = shared.value_or(path.conditions);
      std::erase_if(*shared, [&](Expr own) {
        return own->uses & UsesIteration || !llvm::is_contained(path.conditions, own);
      });
    }
  return conjoin(terms, shared.value_or(std::vector<Expr>()));
}

void Execution::forEachTerm(llvm::function_ref<void(Expr &)> visit) {
  auto apply = [&](Expr &term) {
    if (term)
      visit(term);
  };
  for (Path &path : paths) {
    llvm::for_each(path.conditions, apply);
    llvm::for_each(llvm::make_first_range(path.required), apply);
    for (LoopRun &loop : path.loops)
      apply(loop.last);
    auto applyToStore = [&](GlobalStore &store) {
      for (Expr *term : {&store.address, &store.value, &store.enabled})
        apply(*term);
    };
    llvm::for_each(path.stores, applyToStore);
    for (Stretch &stretch : path.stretches)
      llvm::for_each(stretch.stores, applyToStore);
  }
  for (CarriedValue &value : carried) {
    apply(value.entry);
    apply(value.next);
  }
}

void Execution::rewrite(llvm::function_ref<Expr(Expr)> change) {
  std::vector<Expr> dated;
  TermMarks seen;
  forEachTerm([&](Expr root) {
    walk(root, [&](Expr part) {
      if (!(part->uses & (UsesDot | UsesLoad)) || !seen.insert(part))
        return Visit::Skip;
      if (part->is(Opcode::Dot) || part->is(Opcode::Load))
        dated.push_back(part);
      return Visit::Descend;
    });
  });
  llvm::sort(dated, ById());
  llvm::for_each(dated, change);
  forEachTerm([&](Expr &term) { term = change(term); });
}

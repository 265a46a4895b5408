#include "passes/recovery/prove/Accumulators.h"

#include "support/Error.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

/// Checks that `total` adds the weights of `product` to something, and gives that.
static const Tile &totalBefore(Raiser &raiser, const Tile &total, const Tile &product,
                               std::optional<bool> &isRounded) {
  auto isWeight = [&](Expr summand, Expr weight) {
    if (!summand || !weight->is(Opcode::FNarrow))
      return false;
    bool rounded =
        summand->is(Opcode::FWiden) && summand->value == weight->value && summand->arg(0) == weight;
    isRounded = isRounded.value_or(rounded);
    return *isRounded ? rounded : summand == weight->arg(0);
  };
  if (!total.is(Tile::Kind::Reduction) || total.isMaximum ||
      !llvm::all_of_zip(total.inputs.front()->terms.elements,
                        product.inputs.front()->terms.elements, isWeight))
    declineAt(total.terms.at(0, 0), "irregular-element",
              "A row's sum is not that of its weights, each taken once.");
  Matrix before{{}, 1};
  for (Expr others : total.start.elements)
    before.elements.push_back(raiser.sumOfParts(others->args()));
  return raiser.raise(before, {.readsTiles = false});
}

static PathSums sumsOn(Raiser &raiser, const Trace &trace) {
  PathSums sums;
  for (const StoredTile &tile : trace.stores) {
    const Tile *stored = &raiser.raise(tile.values, trace.demandOf(tile));
    for (const Tile *input :
         stored->is(Tile::Kind::Map) ? ArrayRef(stored->inputs) : ArrayRef(stored))
      if (!input->is(Tile::Kind::Load))
        (input->is(Tile::Kind::Reduction) ? sums.totals : sums.results).insert(input);
  }
  for (const Tile *result : sums.results) {
    Handover last = {result};
    if (sums.histories.empty())
      llvm::append_range(last, sums.totals);
    History &history =
        sums.histories.emplace_back(traceBack(raiser, trace, last, [&](const Handover &after) {
          Handover before = {
              &raiser.raise(after.front()->start, trace.demandOf(trace.stores.front()))};
          for (const Tile *total : llvm::drop_begin(after))
            before.push_back(&totalBefore(raiser, *total, *after.front(), sums.areTotalsRounded));
          return before;
        }));
    for (const Tile *total : llvm::drop_begin(history.initial))
      for (Expr start : total->terms.elements)
        if (!start->isConst(0))
          declineAt(start, "irregular-element", "One accumulator doesn't start at zero.");
    if (history.steps.empty() || sums.histories.size() > firstLoadName ||
        llvm::is_contained(result->terms.elements, nullptr))
      declineAt(*llvm::find_if(result->terms.elements, std::identity()), "irregular-element",
                "An output is no function of whole products.");
  }
  if (sums.results.empty() && !sums.totals.empty())
    declineAt(sums.totals.front()->terms.at(0, 0), "irregular-element",
              "An output is no function of whole products.");
  return sums;
}

SumsByPath recovery::findSums(Raised &raised) {
  SumsByPath sums;
  for (const Trace &trace : raised.traces)
    sums[trace.path] = sumsOn(raised.raiser, trace);
  std::ranges::stable_sort(raised.traces, std::greater(), [&](const Trace &trace) {
    const std::vector<History> &histories = sums.at(trace.path).histories;
    return histories.empty() ? 0 : histories.front().steps.size();
  });
  return sums;
}

const History *recovery::historyOf(const SumsByPath &sums, const Trace &trace, size_t number,
                                   size_t count) {
  const std::vector<History> &histories = sums.at(trace.path).histories;
  if (!histories.empty() && histories.size() != count)
    throw Decline("irregular-element", "The kernel's paths store different products.",
                  trace.path->lastBranch);
  return histories.empty() ? nullptr : &histories[number];
}

void recovery::readStart(Formulas &formulas, const Use &use, const History &history, Expr &initial,
                         Witnesses &witnesses) {
  const Tile &start = *history.initial.front();
  Expr own = formulas.of(start, use, "the sums' start", witnesses);
  if (initial && initial != own)
    declineAt(start.terms.at(0, 0), "irregular-element",
              "The kernel's paths start from different sums.");
  initial = own;
}

void recovery::checkSums(Outputs &outputs, Formulas &formulas, Raiser &raiser,
                         const SumsByPath &sums, ArrayRef<Expr> initial) {
  Terms &terms = outputs.frame.terms;
  outputs.check(
      [&](const Trace &trace, const StoredTile &tile, Witnesses &witnesses) {
        const auto &results = sums.at(trace.path).results;
        auto nameOf = [&](const Tile &sum) {
          return sum.is(Tile::Kind::Reduction)
                     ? Argument::Sum
                     : inputNumbered(llvm::find(results, &sum) - results.begin());
        };
        Use use{outputs.frame.roles, terms.both(trace.condition, outputs.isStored()), nameOf};
        const Tile &stored = raiser.raise(tile.values, trace.demandOf(tile));
        return trace.path->settle(terms, formulas.of(stored, use, "an output", witnesses));
      },
      [&](Expr function) {
        for (auto [number, start] : llvm::enumerate(initial))
          function = replace(terms, function, terms.input(number, 32), start);
        return replace(terms, function, terms.argument(Argument::Sum), terms.constant(0));
      });
}

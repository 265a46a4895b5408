// A block may find its work by a binary search in memory. Each turn of such a loop at least halves
// the gap between two of its counters, so a limit on the first gap is one on the turns. That many
// run, each under the condition that the search goes on.

#include "passes/recovery/execute/Machine.h"
#include "support/Error.h"
#include "llvm/ADT/Sequence.h"

using namespace resass::recovery;

static constexpr int mostTurns = 13;
static constexpr int64_t widestGap = 1 << (mostTurns - 1);

/// Runs the loop's block from these inputs. Gives those of the next turn, and last whether there is
/// one.
std::vector<Expr> Machine::runTurn(const BasicBlock &block, llvm::ArrayRef<Expr> inputs,
                                   Expr active) {
  for (auto [input, value] : llvm::zip_first(block.inputs, inputs))
    std::fill_n(&at(input.slot, 0), threads, value);
  run(block, Mask(threads, active));
  auto common = [&](Slot slot) {
    if (!llvm::all_equal(llvm::ArrayRef(&at(slot, 0), threads)))
      throw Decline("divergent-branch", "The threads of a block search for different things.",
                    block.address);
    return at(slot, 0);
  };
  std::vector<Expr> next;
  llvm::transform(block.edges[*block.searchEdge].values, std::back_inserter(next), common);
  Expr condition = common(block.condition);
  next.push_back(*block.searchEdge ? terms.negation(condition) : condition);
  return next;
}

/// A condition on the `first` inputs under which the search ends within the turns that are run.
Expr Machine::whenSearchEnds(const BasicBlock &block, llvm::ArrayRef<Expr> first, Expr active) {
  std::vector<Expr> any;
  for (auto [number, input] : llvm::enumerate(block.inputs))
    any.push_back(
        terms.leaf(Opcode::Argument, uint64_t(Argument::FirstSlot) + number, input.width));
  std::vector<Expr> next = runTurn(block, any, terms.truth(true));

  // The gap is from `low`, or else from zero, to `high`. It may include both or neither.
  auto words = llvm::filter_to_vector(llvm::seq(any.size()), [&](size_t number) {
    return any[number]->width == 32 && !(first[number]->uses & UsesUndefined);
  });
  for (size_t low : words)
    for (size_t high : words)
      for (int64_t included : {0, 1, -1}) {
        auto lowOf = [&](llvm::ArrayRef<Expr> own) {
          return low == high ? terms.constant(0) : own[low];
        };
        auto gapOf = [&](llvm::ArrayRef<Expr> own) {
          return terms.binary(Opcode::Add, terms.binary(Opcode::Sub, own[high], lowOf(own)),
                              terms.constant(included));
        };
        auto isOpen = [&](llvm::ArrayRef<Expr> own) {
          return terms.both(terms.both(terms.inRange(lowOf(own), 0, widestGap),
                                       terms.inRange(own[high], 0, widestGap)),
                            terms.inRange(gapOf(own), 1, widestGap));
        };
        Expr twice = terms.binary(Opcode::Mul, gapOf(next), terms.constant(2));
        if (!comparisons.proves(active, terms.negation(isOpen(first))) &&
            comparisons.proves(
                terms.both(isOpen(any), next.back()),
                terms.both(isOpen(next), terms.negation(terms.less(gapOf(any), twice)))))
          return isOpen(first);
      }
  throw Decline("loop-shape", "A loop searches memory, and doesn't halve what is left each time.",
                block.address);
}

void Machine::runSearch(const BasicBlock &block, const Mask &active) {
  auto isPlain = [&](llvm::ArrayRef<Expr> own) {
    return llvm::all_equal(own) && !(own.front()->uses & (UsesData | UsesIteration));
  };
  std::vector<Expr> inputs;
  bool isShared = isPlain(active);
  for (const BasicBlock::Input &input : block.inputs) {
    isShared &= isPlain({&at(input.slot, 0), threads});
    inputs.push_back(at(input.slot, 0));
  }
  if (!isShared)
    throw Decline("divergent-branch", "The threads of a block search for different things.",
                  block.address);
  Expr goesOn = active.front();
  state.required.try_emplace(
      terms.either(terms.negation(goesOn), whenSearchEnds(block, inputs, goesOn)), block.address);

  std::map<Slot, Expr> results;
  for (const BasicBlock::Input &input : block.inputs)
    results[input.slot] = nullptr;
  for (const Statement &statement : block.statements)
    for (Slot slot : llvm::seq(statement.result, statement.result + statement.resultCount))
      results[slot] = nullptr;
  for (int turn = 0; turn < mostTurns; ++turn) {
    Expr runs = goesOn;
    inputs = runTurn(block, inputs, runs);
    goesOn = terms.seal(terms.both(runs, inputs.back()));
    for (Expr &input : inputs)
      input = terms.seal(input);
    for (auto &[slot, result] : results)
      result = terms.seal(result ? terms.select(runs, at(slot, 0), result) : at(slot, 0));
  }
  for (auto [slot, result] : results)
    std::fill_n(&at(slot, 0), threads, result);
}

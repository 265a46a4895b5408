// Executes a thread block symbolically, with thread ids concrete and all threads in lockstep.
#pragma once

#include "passes/recovery/execute/Comparisons.h"
#include "passes/recovery/execute/Program.h"
#include "passes/recovery/execute/SharedMemory.h"
#include "passes/recovery/symbolic/Maxima.h"

namespace resass::recovery {

constexpr unsigned warpSize = 32;
/// In matrix fragments, each group of four lanes holds one row.
constexpr unsigned quad = 4;

struct GlobalStore {
  Expr address;
  uint32_t offset;
  Expr value, enabled;
  uint32_t origin;
  /// Set if the value is added atomically: the type in which that is done.
  std::optional<Element> addition;

  bool operator==(const GlobalStore &) const = default;
};

/// The stores that a block makes between two branches which it takes as a whole.
struct Stretch {
  std::vector<GlobalStore> stores;
  /// The number of the path's loops that have ended before it, and whether the next repeats it.
  size_t loopsEnded = 0;
  bool isRepeated = false;

  bool operator==(const Stretch &) const = default;
};

/// A loop that ran, of which one general iteration was executed.
struct LoopRun {
  /// The number of that iteration, and its value in the one that leaves the loop.
  Expr iteration, last;
};

struct State {
  /// Indexed by slot, then thread.
  std::vector<Expr> values;
  /// Indexed by word below the top of the stack, then thread. Null where nothing was written.
  std::vector<Expr> stack;
  SharedMemory shared;
  /// Those of the current stretch, and the stretches before it.
  std::vector<GlobalStore> stores;
  std::vector<Stretch> stretches;
  /// The outcomes of the branches that led here, and the last one's address.
  std::vector<Expr> conditions;
  uint32_t lastBranch = 0;
  /// The outcomes of an iteration's branches that those imply.
  std::vector<Expr> implied;
  std::vector<LoopRun> loops;
  /// What must hold for the slow paths that were left out, and an instruction of each.
  std::map<Expr, uint32_t, ById> required;
  /// Whether the path has forked on an UnknownStage.
  bool knowsStages = false;
  /// The block to run next. None after the exit.
  std::optional<unsigned> block = 0;
};

/// An address in shared memory depends on this condition, such as that the steps are an odd number.
struct UnknownStage {
  Expr condition;
};

class Machine {
public:
  Machine(const Program &program, Algebra &algebra, Comparisons &comparisons, Maxima &maxima,
          State &state)
      : program(program), algebra(algebra), terms(algebra.terms), comparisons(comparisons),
        maxima(maxima), state(state), threads(program.threads) {}

  /// Runs the current block, and moves on unless it ends in a branch that the whole block must
  /// take together. Then returns that branch's condition.
  Expr step();

  /// Moves along one edge of the current block.
  void follow(unsigned edge);

private:
  /// For each thread, whether it takes part.
  using Mask = std::vector<Expr>;
  /// A word for each lane.
  using Fragment = std::array<Expr, warpSize>;

  Expr &at(Slot slot, unsigned thread) { return state.values[size_t{slot} * threads + thread]; }
  Expr operand(const Statement &statement, unsigned i, unsigned thread) {
    return at(statement.operands[i], thread);
  }

  Expr condition(Slot slot, unsigned thread) { return comparisons.plain(at(slot, thread)); }

  void run(const BasicBlock &block, const Mask &active);
  void runDivergent(const BasicBlock &branch);
  SharedMemory::Queue queueOf(const Statement &statement);
  void compute(const Statement &statement);
  Expr computePair(const Statement &statement, unsigned thread);
  Expr permute(const Statement &statement, unsigned thread);
  void runThread(const Statement &statement, unsigned thread, Expr active);
  void runWarp(const Statement &statement, unsigned first, const Mask &active);

  void load(const Statement &statement, unsigned thread, Expr enabled);
  void store(const Statement &statement, unsigned thread, Expr enabled);
  void copyAsync(const Statement &statement, unsigned thread, Expr enabled);
  Expr &stackWord(uint32_t address, unsigned thread);
  uint32_t concreteAddress(Expr address, unsigned alignment) const;

  void loadMatrix(const Statement &statement, unsigned first);
  Expr ofWarp(const Statement &statement, unsigned i, unsigned warp);
  void storeMatrix(const Statement &statement, unsigned first, Expr active);
  Expr heldLine(const Statement &statement, unsigned lane, unsigned first, unsigned distance,
                unsigned depth);
  void multiply(const Statement &statement, unsigned first);
  void accumulate(const Statement &statement, unsigned first, llvm::ArrayRef<Expr> rows,
                  llvm::ArrayRef<Expr> columns, Expr adds);

  // GroupProducts.cpp
  std::vector<Expr> readFactor(const Statement &statement, unsigned side, unsigned warp,
                               unsigned first, unsigned rows);
  void multiplyInGroup(const Statement &statement, unsigned first);

  // Search.cpp
  std::vector<Expr> runTurn(const BasicBlock &block, llvm::ArrayRef<Expr> inputs, Expr active);
  Expr whenSearchEnds(const BasicBlock &block, llvm::ArrayRef<Expr> first, Expr active);
  void runSearch(const BasicBlock &block, const Mask &active);

  const Program &program;
  Algebra &algebra;
  Terms &terms;
  Comparisons &comparisons;
  Maxima &maxima;
  State &state;
  unsigned threads;
  /// For each matrix of a load, the words that were last transposed, and what they gave. Warps
  /// mostly load the same.
  std::array<std::pair<Fragment, Fragment>, 4> transposed{};
  /// Likewise for each factor of a warpgroup's product: its words and layout, and its lines.
  std::array<std::pair<std::pair<std::vector<Expr>, bool>, std::vector<Expr>>, 2> factors;
};

} // namespace resass::recovery

// A branch that the sizes decide forks the path. A loop runs once as it is, and then once more
// from a hypothesis about its general iteration, which that run must confirm.

#include "passes/recovery/execute/Explore.h"

#include "lifter/support/Error.h"
#include "passes/recovery/symbolic/Conjunction.h"
#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/ADT/STLExtras.h"

using namespace resass;
using namespace resass::recovery;

static Expr conjoin(Terms &terms, llvm::ArrayRef<Expr> conditions) {
  Expr all = terms.truth(true);
  for (Expr condition : conditions)
    all = terms.both(all, condition);
  return all;
}

static Expr settleLoops(Terms &terms, llvm::ArrayRef<LoopRun> loops, Expr term) {
  for (const LoopRun &loop : llvm::reverse(loops))
    term = replace(terms, term, loop.iteration, loop.last);
  return term;
}

Expr Path::settle(Terms &terms, Expr term, size_t count) const {
  return settleLoops(terms, llvm::ArrayRef(loops).take_front(count), term);
}

Expr Path::condition(Terms &terms) const { return settle(terms, conjoin(terms, conditions)); }

namespace {

class Explorer {
public:
  Explorer(const Program &program, Algebra &algebra, Solver &solver)
      : program(program), algebra(algebra), terms(algebra.terms), solver(solver) {}

  Execution exploreAll() {
    State initial;
    initial.values.resize(program.definitions.size() * program.threads);
    advance(std::move(initial), nullptr, false);
    return std::move(execution);
  }

private:
  static constexpr unsigned maxForks = 200, maxBlocks = 20000, maxGuesses = 6;

  /// The states in which one pass through a loop's body ends.
  struct Pass {
    unsigned header;
    std::optional<State> repeating;
    std::vector<State> leaving;
  };

  Expr known(const State &state) {
    return settleLoops(terms, state.loops, conjoin(terms, state.conditions));
  }

  /// Runs to the exit, or to the end of `pass`.
  void advance(State state, Pass *pass, bool startsPass) {
    for (;; startsPass = false) {
      if (pass && !startsPass && endsPass(state, *pass))
        return;
      if (!state.block) {
        execution.paths.push_back({std::move(state.conditions), state.lastBranch,
                                   std::move(state.loops), std::move(state.stores)});
        return;
      }
      const BasicBlock &block = program.blocks[*state.block];
      if (!block.loop.empty() && !startsPass)
        return runLoop(std::move(state), pass);
      if (++blocksRun > maxBlocks)
        throw Decline("too-large", "A loop with a fixed count runs too often to be followed.",
                      block.address);
      if (Expr condition = Machine(program, terms, state).step())
        branch(state, condition, pass);
    }
  }

  bool endsPass(State &state, Pass &pass) {
    if (!state.block || !program.blocks[pass.header].loop[*state.block]) {
      pass.leaving.push_back(std::move(state));
      return true;
    }
    if (state.block != pass.header)
      return false;
    if (pass.repeating)
      throw Decline("loop-shape", "The iterations of a loop don't all take the same branches.",
                    state.lastBranch);
    pass.repeating = std::move(state);
    return true;
  }

  /// Takes one feasible edge, after exploring the other.
  void branch(State &state, Expr condition, Pass *pass) {
    Expr given = known(state), settled = settleLoops(terms, state.loops, condition);
    for (unsigned edge : {0, 1})
      if (settled->is(Opcode::Const)
              ? settled->value != edge
              : solver.proves(given, edge ? terms.negation(settled) : settled))
        return Machine(program, terms, state).follow(edge);
    state.lastBranch = program.blocks[*state.block].address;
    if (++forks > maxForks)
      throw Decline("too-large", "The kernel has too many paths to follow.", state.lastBranch);
    State other = state;
    other.conditions.push_back(condition);
    Machine(program, terms, other).follow(0);
    state.conditions.push_back(terms.negation(condition));
    Machine(program, terms, state).follow(1);
    advance(std::move(other), pass, false);
  }

  Pass runPass(State state) {
    Pass pass{*state.block};
    advance(std::move(state), &pass, true);
    return pass;
  }

  /// Calls `visit` on all that a loop's head passes to its body.
  void forEachPlace(State &state, llvm::function_ref<void(Expr &)> visit) {
    for (const BasicBlock::Input &input : program.blocks[*state.block].inputs)
      for (unsigned thread = 0; thread < program.threads; ++thread)
        visit(state.values[size_t{input.slot} * program.threads + thread]);
    llvm::for_each(state.stack, visit);
    llvm::for_each(state.shared.words, visit);
  }

  /// The contents of those places, for memories as large as in `like`.
  std::vector<Expr> places(State &state, const State &like) {
    state.stack.resize(like.stack.size());
    state.shared.words.resize(like.shared.words.size());
    std::vector<Expr> contents;
    forEachPlace(state, [&](Expr &place) { contents.push_back(place); });
    return contents;
  }

  void runLoop(State state, Pass *outer) {
    for (;;) {
      Pass trial = runPass(state);
      for (State &leaving : trial.leaving)
        advance(std::move(leaving), outer, false);
      if (!trial.repeating)
        return;
      if (trial.repeating->conditions.size() > state.conditions.size()) {
        if (outer)
          throw Decline("loop-shape", "One loop over a size is nested in another.",
                        trial.repeating->lastBranch);
        return runGeneral(places(state, *trial.repeating), *trial.repeating);
      }
      state = std::move(*trial.repeating);
    }
  }

  void runGeneral(std::vector<Expr> before, State &entry) {
    Expr iteration = terms.leaf(Opcode::Iteration, loopsRun++);
    Hypothesis hypothesis(algebra, execution.carried, iteration, std::move(before),
                          places(entry, entry));
    for (unsigned attempt = 0; attempt < maxGuesses; ++attempt) {
      State head = entry;
      std::vector<Expr> guess = hypothesis.guess();
      auto next = guess.begin();
      forEachPlace(head, [&](Expr &place) { place = *next++; });
      Pass pass = runPass(std::move(head));
      if (!pass.repeating)
        break;
      if (pass.repeating->stores.size() != entry.stores.size())
        throw Decline("unexplained-store", "The kernel writes global memory inside its loop.",
                      pass.repeating->stores.back().origin);
      if (!pass.repeating->shared.isAsSettledAs(entry.shared))
        throw Decline("shared-race", "An iteration leaves shared memory unsynchronized.",
                      entry.lastBranch);
      if (!hypothesis.holdsFor(places(*pass.repeating, entry)))
        continue;
      Expr repeats = conjoin(
          terms, llvm::ArrayRef(pass.repeating->conditions).drop_front(entry.conditions.size()));
      Expr last = lastIteration(entry, settleLoops(terms, entry.loops, repeats), iteration);
      for (State &leaving : pass.leaving) {
        leaving.loops.push_back({iteration, last});
        if (!solver.proves(known(leaving), terms.truth(false)))
          advance(std::move(leaving), nullptr, false);
      }
      return;
    }
    throw Decline("loop-shape", "The iterations of a loop follow no regular pattern.",
                  entry.lastBranch);
  }

  /// The first value of `iteration` for which `repeats` is false.
  Expr lastIteration(const State &entry, Expr repeats, Expr iteration) {
    Conjunction bounds = toConjunction(algebra, repeats);
    std::vector<Poly> limits;
    for (const auto &[variable, constant] : bounds.inequalities)
      limits.push_back(variable + constant);
    // A loop that runs until two values are equal.
    for (Expr other : bounds.others)
      if (Expr equality = negated(other); equality && equality->is(Opcode::Eq)) {
        Poly gap = algebra.value(equality->arg(0)) - algebra.value(equality->arg(1));
        limits.push_back((gap.coefficient({iteration}) < 0 ? gap : gap * -1) - 1);
      }
    Expr zero = terms.constant(0), last = nullptr;
    for (const Poly &limit : limits)
      if (int64_t slope = limit.coefficient({iteration}); slope < 0) {
        Expr count = countWithin(algebra, limit - Poly({iteration}, slope), -slope);
        last = last ? terms.binary(Opcode::SMin, last, count) : count;
      }
    if (last && !(last->uses & UsesIteration)) {
      Expr given = known(entry);
      last = solver.simplify(given, terms.binary(Opcode::SMax, last, zero));
      Expr reached = terms.both(given, terms.negation(terms.less(last, iteration)));
      Expr exact = terms.binary(Opcode::Xor, repeats, terms.equal(iteration, last));
      if (solver.proves(reached, exact) &&
          solver.proves(given, terms.less(last, terms.constant(Algebra::iterationLimit))))
        return last;
    }
    throw Decline("loop-shape", "The number of a loop's iterations can't be derived.",
                  entry.lastBranch);
  }

  const Program &program;
  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  Execution execution;
  unsigned forks = 0, blocksRun = 0, loopsRun = 0;
};

} // namespace

Execution recovery::explore(const Program &program, Algebra &algebra, Solver &solver) {
  return Explorer(program, algebra, solver).exploreAll();
}

// A branch that the sizes decide forks the path. A loop runs as it is until its pattern shows, and
// then from a hypothesis about its general iteration, which that run must confirm.

#include "passes/recovery/execute/Explore.h"

#include "passes/recovery/execute/Joins.h"
#include "passes/recovery/execute/Lists.h"
#include "passes/recovery/execute/PagedPointers.h"
#include "passes/recovery/execute/TileLoop.h"
#include "passes/recovery/symbolic/Conjunction.h"
#include "passes/recovery/symbolic/Rewrite.h"
#include "support/Error.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"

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

/// Whether it is a chain of products of which one takes a factor as the last iteration left it.
static bool multipliesCarried(Expr term) {
  for (; term && term->is(Opcode::Dot); term = term->arg(2))
    for (Expr factor : term->args().drop_back())
      if ((factor->uses & UsesData) == UsesCarried)
        return true;
  return false;
}

/// Whether it reads ahead through a pointer that moves only if another iteration follows.
static bool readsFromCarried(Expr term) {
  return term && term->is(Opcode::Select) && !(term->uses & UsesDot) &&
         llvm::any_of(term->args().drop_front(), [&](Expr arm) {
           return arm->is(Opcode::Load) && arm->arg(0)->uses & UsesCarried &&
                  !(arm->arg(1)->uses & UsesData);
         });
}

namespace {

/// What earlier attempts have shown to be needed.
struct Lessons {
  bool assumesNext = false;
  /// The blocks that have met an UnknownStage. Only there is a state kept to fork from.
  std::set<unsigned> forksStages;
  std::optional<std::set<Slot>> changing;
};

class Explorer {
public:
  Explorer(const Program &program, Algebra &algebra, Solver &solver, Lessons &lessons)
      : program(program), algebra(algebra), terms(algebra.terms), solver(solver),
        assumesNext(lessons.assumesNext), lessons(lessons) {}

  Execution exploreAll() {
    State initial;
    initial.values.resize(size_t{program.slots} * program.threads);
    advance(std::move(initial), nullptr, false);
    if (size_t first = execution.paths.size(); join.isWaiting()) {
      runLoop(join.join(terms, execution.carried, std::bind_front(&Explorer::forEachPlace, this)),
              nullptr);
      join.complete(execution.paths, first);
    }
    if (exclusion &&
        llvm::all_of(execution.paths, [](const Path &path) { return path.loops.empty(); }))
      throw Decline(*exclusion);
    if (program.tileLoop)
      turns.finish(execution);
    return std::move(execution);
  }

private:
  static constexpr unsigned maxForks = 200, maxBlocks = 20000, maxGuesses = 8, maxPeriod = 8,
                            maxPeeled = 1;

  /// The first stage holds something else than an iteration before the first would have left, as
  /// where CUTLASS takes the remainder of the keys first. That iteration must run as it is.
  struct Unprimed {};

  /// The states in which one pass through a loop's body ends.
  struct Pass {
    unsigned header;
    std::optional<State> repeating;
    std::vector<State> leaving;
  };

  Expr known(const State &state) {
    return settleLoops(terms, state.loops, conjoin(terms, state.conditions));
  }

  Comparisons &comparisonsFor(const State &state) {
    Expr given = known(state);
    return comparisons.try_emplace(given, algebra, solver, given).first->second;
  }

  Machine machineFor(State &state) {
    return {program, algebra, comparisonsFor(state), maxima, state};
  }

  static void endStretch(State &state) {
    if (!state.stores.empty())
      state.stretches.push_back({std::exchange(state.stores, {}), state.loops.size()});
  }

  /// Runs to the exit, or to the end of `pass`.
  void advance(State state, Pass *pass, bool startsPass) {
    for (;; startsPass = false) {
      if (!state.block || !program.blocks[*state.block].loop.empty())
        endStretch(state);
      if (algebra.walksLists && !startsPass && state.block &&
          !program.blocks[*state.block].loop.empty())
        settlePositions(state);
      if (pass && !startsPass && endsPass(state, *pass))
        return;
      if (!state.block) {
        execution.paths.push_back({std::move(state.conditions),
                                   state.lastBranch,
                                   std::move(state.loops),
                                   {state.required.begin(), state.required.end()},
                                   std::move(state.stretches)});
        return;
      }
      const BasicBlock &block = program.blocks[*state.block];
      if (!block.loop.empty() && !startsPass) {
        auto isLoop = [](const BasicBlock &earlier) { return !earlier.loop.empty(); };
        bool isLater =
            llvm::any_of(llvm::ArrayRef(program.blocks).take_front(*state.block), isLoop);
        if (!algebra.walksLists || pass || !isLater || !join.defers(state))
          runLoop(std::move(state), pass);
        return;
      }
      if (++blocksRun > maxBlocks)
        throw Decline("too-large", "A loop with a fixed count runs too often to be followed.",
                      block.address);
      if (program.tileLoop && state.block == program.tileLoop->header)
        turns.enter(state);
      bool endsTurn = program.tileLoop && state.block == program.tileLoop->last;
      Expr condition = nullptr;
      std::optional<State> before;
      if (lessons.forksStages.contains(*state.block) && !state.knowsStages)
        before = state;
      unsigned number = *state.block;
      try {
        condition = machineFor(state).step();
      } catch (const UnknownStage &stage) {
        if (pass)
          throw Decline("shared-address", "The loop's addresses in shared memory don't repeat.",
                        block.address);
        if (!before) {
          lessons.forksStages.insert(number);
          throw;
        }
        return forkStages(std::move(*before), stage.condition);
      } catch (const Decline &decline) {
        if (pass || !excludes(state, decline))
          throw;
        return;
      }
      if (condition)
        endStretch(state);
      if (condition && endsTurn)
        endTurn(state, condition, *program.tileLoop);
      else if (condition)
        branch(state, condition, pass);
    }
  }

  void forkStages(State state, Expr condition) {
    state.knowsStages = true;
    for (Expr outcome : {condition, terms.negation(condition)}) {
      State own = state;
      own.conditions.push_back(outcome);
      for (std::vector<Expr> *places : {&own.values, &own.stack})
        for (Expr &value : *places)
          value = value ? assuming(terms, value, outcome) : value;
      advance(std::move(own), nullptr, false);
    }
  }

  /// A pipeline's last steps may find their stages from the size, which makes no sense for a size
  /// that skips the loop. A guard can refuse that.
  bool excludes(const State &state, const Decline &decline) {
    auto ofLaunch = llvm::filter_to_vector(
        state.conditions, [](Expr condition) { return !(condition->uses & UsesDevice); });
    if (decline.cause != "shared-address" || !state.loops.empty() || ofLaunch.empty())
      return false;
    exclusion = exclusion.value_or(decline);
    execution.excluded.push_back(conjoin(terms, ofLaunch));
    return true;
  }

  void endTurn(State &state, Expr condition, Program::TileLoop loop) {
    for (machineFor(state).follow(loop.onward); state.block != loop.header;)
      machineFor(state).step();
    turns.checkNext(state, loop.onward ? terms.negation(condition) : condition);
    state.block.reset();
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
    if (assumesNext)
      assumeLastCondition(state);
    pass.repeating = std::move(state);
    return true;
  }

  /// What an iteration does only if another follows, it has done when that one begins.
  void assumeLastCondition(State &state) {
    llvm::DenseMap<Expr, Expr> outcomes;
    if (!state.conditions.empty())
      state.implied.push_back(state.conditions.back());
    for (Expr holds : std::exchange(state.implied, {})) {
      outcomes[holds] = terms.truth(true);
      outcomes[terms.negation(holds)] = terms.truth(false);
    }
    Rewriter assume(terms, [&](Expr part) -> Expr {
      return outcomes.lookup_or(part, part->uses & UsesDot ? part : nullptr);
    });
    forEachPlace(state, [&](Expr &place) { place = place ? assume(place) : place; });
  }

  /// An index that was written under a branch's own condition leaves nothing of the register's
  /// data.
  void learn(State &state, Expr condition) {
    state.conditions.push_back(condition);
    Expr opposite = terms.negation(condition);
    for (Expr &value : state.values) {
      if (!value || !value->is(Opcode::Select) ||
          !llvm::is_contained({condition, opposite}, value->arg(0)))
        continue;
      auto isData = [](Expr term) {
        return term->uses & (UsesData | UsesUndefined) || term->op >= Opcode::FAdd;
      };
      if (Expr arm = value->arg(value->arg(0) == condition ? 1 : 2);
          llvm::any_of(value->args().drop_front(), isData) && !isData(arm))
        value = arm;
    }
  }

  /// Takes one feasible edge, after exploring the other.
  void branch(State &state, Expr condition, Pass *pass) {
    Expr given = known(state), settled = settleLoops(terms, state.loops, condition);
    for (unsigned edge : {0, 1})
      if (settled->is(Opcode::Const)
              ? settled->value != edge
              : solver.proves(given, edge ? terms.negation(settled) : settled)) {
        if (pass && assumesNext)
          state.implied.push_back(edge ? terms.negation(condition) : condition);
        return machineFor(state).follow(edge);
      }
    state.lastBranch = program.blocks[*state.block].address;
    if (++forks > maxForks)
      throw Decline("too-large", "The kernel has too many paths to follow.", state.lastBranch);
    State other = state;
    learn(other, condition);
    machineFor(other).follow(0);
    learn(state, terms.negation(condition));
    machineFor(state).follow(1);
    advance(std::move(other), pass, false);
  }

  Pass runPass(State state, unsigned iterations = 1) {
    Pass pass{*state.block};
    state.shared.trail = 0;
    advance(std::move(state), &pass, true);
    while (--iterations && pass.repeating)
      advance(*std::exchange(pass.repeating, std::nullopt), &pass, true);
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

  void fill(State &state, llvm::ArrayRef<Expr> contents) {
    const Expr *next = contents.begin();
    forEachPlace(state, [&](Expr &place) { place = *next++; });
  }

  /// The number of those places that aren't in shared memory.
  size_t privatePlaces(const State &state) const {
    return program.blocks[*state.block].inputs.size() * program.threads + state.stack.size();
  }

  void settlePositions(State &state) {
    Comparisons &path = comparisonsFor(state);
    llvm::DenseMap<Expr, Expr> settled;
    size_t number = 0, count = privatePlaces(state);
    forEachPlace(state, [&](Expr &place) {
      bool isShared = number++ >= count;
      if (isShared || !place || place->uses & UsesData)
        return;
      Expr &known = settled[place];
      place = known = known ? known : withOneCondition(algebra, path, place);
    });
  }

  /// Throws if a pass shows that the loop walks a list, and that wasn't known.
  void noticeList(const State &before, const State &after) {
    for (const BasicBlock::Input &input : program.blocks[*after.block].inputs)
      if (size_t place = size_t{input.slot} * program.threads;
          !algebra.walksLists && before.values[place] != after.values[place] &&
          subtractsListWords(algebra, before.values[place], after.values[place]))
        throw WalksList();
  }

  void runLoop(State state, Pass *outer) {
    bool isShort = false, isUnprimed = false;
    for (unsigned done = 0;; ++done) {
      Pass trial = runPass(state);
      if (trial.repeating)
        noticeList(state, *trial.repeating);
      try {
        if ((std::exchange(isUnprimed, false) ||
             (!done && !outer && trial.repeating && countsFromStart(state, *trial.repeating))) &&
            trial.repeating && runFromStart(state, trial, isShort, done < maxPeeled))
          return;
      } catch (Unprimed) {
        isUnprimed = true;
      }
      for (State &leaving : trial.leaving)
        advance(std::move(leaving), outer, false);
      if (!trial.repeating)
        return;
      if (!isUnprimed && trial.repeating->conditions.size() > state.conditions.size()) {
        if (outer)
          throw Decline("loop-shape", "One loop over a size is nested in another.",
                        trial.repeating->lastBranch);
        State &entry = *trial.repeating;
        std::vector<Expr> before = places(state, entry);
        size_t pathsBefore = execution.paths.size();
        try {
          return runGeneral(std::move(before), places(entry, entry), entry, 1, {});
        } catch (const Decline &) {
          // A loop that ends before its stages come round is followed to its end instead.
          if (!isShort)
            throw;
          execution.paths.resize(pathsBefore);
        }
      }
      state = std::move(*trial.repeating);
    }
  }

  /// Whether a loop computes the first product, or keeps a counter that starts at a constant.
  /// Then its first iteration is a poor specimen: constants have folded into its terms. A kernel's
  /// later loops are taken to be like that one.
  bool countsFromStart(State &first, State &second) {
    auto isProduct = [](Expr term) { return term && term->uses & UsesDot; };
    std::vector<Expr> before = places(first, second), after = places(second, second);
    bool counts = false, computes = false;
    for (auto [old, current] : llvm::zip(before, after)) {
      counts |= old && old != current && old->is(Opcode::Const) && current->is(Opcode::Const) &&
                old->width > 1;
      computes |= old != current && isProduct(current);
    }
    return computes && (counts || ranFromStart || llvm::none_of(before, isProduct));
  }

  /// Whether all that follows is the same for two states that a pass through `loop` ended in.
  bool haveOneFuture(State &a, State &b, const llvm::BitVector &loop) {
    auto differs = [&](Slot slot) {
      size_t first = size_t{slot} * program.threads;
      return !std::equal(&a.values[first], &a.values[first] + program.threads, &b.values[first]);
    };
    for (auto [number, block] : llvm::enumerate(program.blocks)) {
      auto readsOther = [&](const Statement &s) { return llvm::any_of(s.operands, differs); };
      auto passesOther = [&](const Edge &edge) { return llvm::any_of(edge.values, differs); };
      if (!loop[number] &&
          (llvm::any_of(block.statements, readsOther) || llvm::any_of(block.edges, passesOther) ||
           (block.edges.size() == 2 && differs(block.condition))))
        return false;
    }
    return a.block == b.block && a.conditions == b.conditions && a.stretches == b.stretches &&
           a.shared.trail == b.shared.trail && a.shared.isAsSettledAs(b.shared) &&
           (!a.block || places(a, a) == places(b, a));
  }

  /// Takes as the general iteration as many as it takes the stages of shared memory to come round.
  /// False if that fails. It sets `isShort` if the loop ends sooner.
  bool runFromStart(State start, Pass &trial, bool &isShort, bool mayPeel) {
    State &second = *trial.repeating;
    State round = second;
    std::optional<State> beyond = runPass(round).repeating;
    unsigned period = 1;
    auto hasComeRound = [&] {
      auto privately = [&](State &own) {
        std::vector<Expr> contents = places(own, *beyond);
        return contents.resize(privatePlaces(own)), contents;
      };
      return beyond->shared.trail == second.shared.trail &&
             (!algebra.walksLists || areInPhase(algebra, privately(second), privately(*beyond)));
    };
    for (; beyond && !hasComeRound(); ++period) {
      if (period == maxPeriod)
        throw Decline("shared-address", "The loop's addresses in shared memory don't repeat.",
                      program.blocks[trial.header].address);
      round = *beyond;
      beyond = runPass(round).repeating;
    }
    isShort = !beyond;
    if (isShort)
      return false;

    // A stage number may start outside its cycle, as -1 does for "the one before the first".
    std::vector<Expr> before = places(start, *beyond), after = places(round, *beyond);
    std::vector<Expr> early = places(second, *beyond), late = places(*beyond, *beyond);
    bool isAdjusted = false;
    for (auto [old, current, a, b] : llvm::zip(before, after, early, late))
      if (old && old != current && old->is(Opcode::Const) && current->is(Opcode::Const) && a == b)
        old = current, isAdjusted = true;
    if (isAdjusted) {
      fill(start, before);
      Pass again = runPass(start);
      auto agree = [&](State &a, State &b) {
        return haveOneFuture(a, b, program.blocks[trial.header].loop);
      };
      if (!again.repeating || !agree(second, *again.repeating) ||
          !llvm::all_of_zip(trial.leaving, again.leaving, agree))
        return false;
    }

    ranFromStart = true;
    start.shared.unsettleLike(round.shared);
    start.lastBranch = program.blocks[trial.header].address;
    runGeneral(
        std::move(before), std::move(after), start, period,
        [&](Expr a, Expr b) {
          Expr differ = settleLoops(terms, start.loops, terms.binary(Opcode::Xor, a, b));
          return solver.proves(known(start), terms.negation(differ));
        },
        mayPeel);
    return true;
  }

  void runGeneral(std::vector<Expr> before, std::vector<Expr> after, State &entry, unsigned period,
                  Hypothesis::Prover prover, bool mayPeel = false) {
    Expr iteration = algebra.newIteration(period);
    size_t registers = program.blocks[*entry.block].inputs.size() * program.threads;
    PagedPointers pointers(algebra, Poly::atom(iteration) + !prover, before, after, registers,
                           program.threads);
    ListPositions positions(algebra, iteration, before, after,
                            prover && algebra.walksLists ? privatePlaces(entry) : 0);
    Hypothesis hypothesis(algebra, execution.carried, iteration, std::move(before),
                          std::move(after), std::move(prover));
    // Whether a list's word is read depends on the loop's count, which the first attempt shows.
    Expr assumedLast = nullptr;
    for (unsigned attempt = 0; attempt < maxGuesses; ++attempt) {
      State head = entry;
      if (assumedLast)
        head.conditions.push_back(terms.negation(terms.less(assumedLast, iteration)));
      size_t conditions = head.conditions.size();
      fill(head, positions.addTo(pointers.addTo(hypothesis.guess())));
      if (algebra.walksLists)
        settlePositions(head);
      Pass pass = runPass(std::move(head), period);
      if (!pass.repeating)
        break;
      if (!pass.repeating->shared.isAsSettledAs(entry.shared))
        throw Decline("shared-race", "An iteration leaves shared memory unsynchronized.",
                      entry.lastBranch);
      auto findLast = [&] {
        Expr repeats =
            conjoin(terms, llvm::ArrayRef(pass.repeating->conditions).drop_front(conditions));
        return lastIteration(entry, settleLoops(terms, entry.loops, repeats), iteration);
      };
      Expr oldLast = std::exchange(assumedLast, algebra.walksLists ? findLast() : nullptr);
      std::vector<Expr> next = places(*pass.repeating, entry);
      // A mask for the next step may be computed ahead, from a counter of 64 bits.
      Comparisons &here = comparisonsFor(*pass.repeating);
      for (Expr &content : next)
        if (ranFromStart && content && content->width == 1)
          content = here.plain(content);
      if (bool follows = positions.holdsFor(next, comparisonsFor(entry), here);
          !hypothesis.holdsFor(next) || !follows || oldLast != assumedLast)
        continue;
      if (!pointers.holdsFor(next) || (!assumesNext && llvm::any_of(next, readsFromCarried)))
        break;
      if (mayPeel && llvm::any_of(next, multipliesCarried))
        throw Unprimed();
      Expr last = findLast();
      size_t earlier = entry.stretches.size();
      auto repeated = llvm::drop_begin(pass.repeating->stretches, earlier);
      for (Stretch &stretch : repeated)
        stretch.isRepeated = true;
      for (State &leaving : pass.leaving) {
        for (Stretch &ofLast : llvm::drop_begin(leaving.stretches, earlier))
          ++ofLast.loopsEnded;
        leaving.stretches.insert(leaving.stretches.begin() + ptrdiff_t(earlier), repeated.begin(),
                                 repeated.end());
        leaving.required.insert(pass.repeating->required.begin(), pass.repeating->required.end());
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
      auto most = static_cast<int64_t>(algebra.range(iteration).high);
      if (solver.proves(reached, exact) &&
          (solver.proves(terms.both(given, algebra.readsUsualSizes(last)),
                         terms.less(last, terms.constant(most))) ||
           algebra.fitsWord(algebra.congruent(last) * (INT32_MAX / most + 1))))
        return last;
    }
    algebra.wantSharesIn(repeats);
    throw Decline("loop-shape", "The number of a loop's iterations can't be derived.",
                  entry.lastBranch);
  }

  const Program &program;
  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  bool assumesNext;
  Lessons &lessons;
  Execution execution;
  std::optional<Decline> exclusion;
  Maxima maxima;
  Join join;
  TileTurns turns{program, algebra, lessons.changing};
  /// By what is known on a path.
  std::map<Expr, Comparisons, ById> comparisons;
  unsigned forks = 0, blocksRun = 0;
  bool ranFromStart = false;
};

} // namespace

Execution recovery::explore(const Program &program, Algebra &algebra, Solver &solver) {
  for (Lessons lessons;;) {
    try {
      return Explorer(program, algebra, solver, lessons).exploreAll();
    } catch (const UnknownStage &) {
      continue;
    } catch (const ChangedRegister &) {
      continue;
    } catch (const Decline &decline) {
      if (decline.cause == "shared-address" && program.tileLoop && !lessons.changing) {
        lessons.changing.emplace();
        continue;
      }
      // This is no default, since a pipeline's copies would no longer look like its prologue's.
      if (decline.cause != "loop-shape" || std::exchange(lessons.assumesNext, true))
        throw;
    }
  }
}

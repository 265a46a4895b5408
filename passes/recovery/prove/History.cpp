#include "passes/recovery/prove/History.h"

#include "support/Error.h"

using namespace resass;
using namespace resass::recovery;

History recovery::traceBack(Raiser &raiser, const Trace &trace, Handover last,
                            llvm::function_ref<Handover(const Handover &)> stepBack) {
  const Path &path = *trace.path;
  Demand demand = trace.demandOf(trace.stores.front());
  History history{{}, std::move(last)};
  Handover &state = history.initial;
  auto takeSteps = [&](size_t loopsEnded, const LoopRun *loop) {
    while (state.front()->is(Tile::Kind::Product)) {
      history.steps.push_back({state.front(), loopsEnded, loop});
      state = stepBack(state);
    }
  };
  takeSteps(path.loops.size(), nullptr);
  while (state.front()->is(Tile::Kind::Carried)) {
    Handover head = state;
    auto loop = std::ranges::find(path.loops, state.front()->iteration, &LoopRun::iteration);
    auto bind = [&](Expr CarriedValue::*value) {
      for (auto [own, carried] : llvm::zip(state, head)) {
        if (carried && (loop == path.loops.end() || carried->iteration != loop->iteration))
          declineAt(carried->terms.at(0, 0), "irregular-element",
                    "The loop doesn't carry this value to its next step.");
        own = carried ? &raiser.follow(*carried, value, path, demand) : nullptr;
      }
    };
    bind(&CarriedValue::next);
    takeSteps(loop - path.loops.begin(), &*loop);
    if (state != head)
      throw Decline("irregular-element", "The loop mixes up the values that it carries.",
                    path.lastBranch);
    bind(&CarriedValue::entry);
    takeSteps(loop - path.loops.begin(), nullptr);
  }
  std::ranges::reverse(history.steps);
  return history;
}

// Each way out of one loop would run the next loop again. Joined at its head, they run it once.
#pragma once

#include "passes/recovery/execute/Explore.h"

namespace resass::recovery {

class Join {
public:
  /// Gives the contents of all that a loop's head passes to its body, ending with shared memory.
  using Places = llvm::function_ref<void(State &, llvm::function_ref<void(Expr &)>)>;

  /// Keeps `state` for later, unless it can't be joined with the others.
  bool defers(State &state);
  bool isWaiting() const { return !arrivals.empty() && !isJoined; }

  /// One state that says only what holds in all. Where the head's inputs differ, it has Carried
  /// symbols whose `entry` lists them.
  State join(Terms &terms, std::vector<CarriedValue> &carried, Places forEachPlace);

  /// Puts each arrival in front of each of the paths from `first` on.
  void complete(std::vector<Path> &paths, size_t first) const;

private:
  std::vector<State> arrivals;
  bool isJoined = false;
};

} // namespace resass::recovery

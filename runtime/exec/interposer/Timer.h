// Times launches with pairs of events, and never makes the program wait for one.
#pragma once

#include "runtime/exec/interposer/Launch.h"

#include <deque>
#include <shared_mutex>

namespace resass::exec {

class Timer {
public:
  /// Calls `enqueue`, and throws nothing after that. The launch's time reaches `tally`, `weight`
  /// times over, once a later launch or the exit finds it done.
  static CUresult time(CUstream stream, const StreamContext &context,
                       const std::function<CUresult()> &enqueue, Tally &tally, uint64_t weight);

  /// No event exists while it lasts. Launches that are still running go untimed.
  class Pause {
  public:
    Pause();

  private:
    std::unique_lock<std::shared_mutex> lock;
  };

private:
  using Event = std::unique_ptr<CUevent_st, decltype(&cuEventDestroy)>;
  struct Pending {
    Event start, end;
    Tally *tally;
    uint64_t weight;
    CUcontext context;
    uint64_t contextId;
  };

  Timer();
  static Event recordEvent(CUstream stream);
  /// Null until the first launch, and in a forked child, whose events are its parent's.
  static Timer *running();
  /// Returns whether the launch has ended, in whatever way.
  static bool collect(Pending &launch);
  static void finish();

  /// Shared by launches.
  std::shared_mutex gate;
  std::mutex mutex;
  std::deque<Pending> pending;
};

} // namespace resass::exec

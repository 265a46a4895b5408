// Times launches with pairs of events, and never makes the program wait for one.
#pragma once

#include "runtime/exec/interposer/Launch.h"

#include <deque>
#include <shared_mutex>

namespace resass::exec {

class Timer {
public:
  /// Takes nanoseconds, once a later launch, a poll or the exit finds the work done.
  using Sink = std::function<void(uint64_t)>;
  using Event = std::unique_ptr<CUevent_st, decltype(&cuEventDestroy)>;

  /// Times what this thread enqueues while it lasts. `context` must outlast it.
  class Stopwatch {
  public:
    /// Throws DriverError.
    Stopwatch(CUstream stream, const StreamContext &context);
    Stopwatch(const Stopwatch &) = delete;
    ~Stopwatch();

    void stop(Sink sink) noexcept;
    /// In this thread. A second one's events would count in the first one's time.
    static bool isRunning();

  private:
    CUstream stream;
    const StreamContext &context;
    std::shared_lock<std::shared_mutex> noPause;
    Event start;
  };

  static void poll();

  /// No event exists while it lasts. Launches that are still running go untimed.
  class Pause {
  public:
    Pause();

  private:
    std::unique_lock<std::shared_mutex> lock;
  };

private:
  struct Pending {
    Event start, end;
    Sink sink;
    CUcontext context;
    uint64_t contextId;
  };

  Timer();
  static Timer &instance();
  static Event recordEvent(CUstream stream);
  /// Null until the first launch, and in a forked child, whose events are its parent's.
  static Timer *running();
  /// Returns whether the launch has ended, in whatever way.
  static bool collect(Pending &launch);
  /// Under `mutex`.
  void collectEnded();
  static void finish();

  /// Shared by launches.
  std::shared_mutex gate;
  std::mutex mutex;
  std::deque<Pending> pending;
};

} // namespace resass::exec

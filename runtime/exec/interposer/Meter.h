// Counts and times a kernel's launches in the ledger.
#pragma once

#include "runtime/exec/interposer/Timer.h"

#include <list>

namespace resass::exec {

/// Enqueues a launch, or what stands in for it.
using Enqueue = std::function<CUresult()>;

/// The launches of one label. Timing one costs microseconds, so outside a recording ever fewer are
/// timed, and each stands for those since the last.
class Sampler {
public:
  Sampler(const Kernel &kernel, const Label &label);

  /// Only a launch that succeeds counts. With a `sink`, it is timed for that too.
  CUresult run(Launch &launch, const Enqueue &enqueue, const Timer::Sink &sink = nullptr);
  CUresult runOriginal(Launch &launch, const Timer::Sink &sink = nullptr) {
    return run(launch, [&launch] { return launch.runOriginal(); }, sink);
  }

  Tally &tally;

private:
  /// Zero if the launch isn't to be timed.
  uint64_t nextWeight();
  CUresult time(Launch &launch, const Enqueue &enqueue, uint64_t weight, const Timer::Sink &sink);

  const Kernel &kernel;
  const bool timesAll;
  std::atomic<uint64_t> seen = 0, lastTimed = 0, nextTimed = 0;
};

/// The launches of one kernel, by outcome, reason and shape.
class Meter {
public:
  /// `label` has what all share.
  Meter(const Kernel &kernel, Label label) : kernel(kernel), label(std::move(label)) {}

  /// Shapes beyond the first few of an outcome are counted together, with a grid of zeros.
  Sampler &of(Outcome outcome, std::string_view reason, Shape shape);

private:
  struct Row {
    Outcome outcome;
    std::string reason;
    std::map<Shape, Sampler> shapes;
  };

  const Kernel &kernel;
  std::mutex mutex;
  Label label;
  std::list<Row> rows;
};

} // namespace resass::exec

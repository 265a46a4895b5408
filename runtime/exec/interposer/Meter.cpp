#include "runtime/exec/interposer/Meter.h"

#include "runtime/exec/interposer/Process.h"
#include "runtime/exec/interposer/Registry.h"

#include <algorithm>

using namespace resass;
using namespace resass::exec;

Sampler::Sampler(const Kernel &kernel, const Label &label)
    : tally(ledger().open(label)), kernel(kernel), timesAll(label.outcome == Outcome::Recorded) {}

uint64_t Sampler::nextWeight() {
  constexpr uint64_t longestGap = 512, scramble = 0x9e3779b97f4a7c15;
  constexpr auto relaxed = std::memory_order_relaxed;
  if (timesAll)
    return 1;
  uint64_t number = seen.fetch_add(1, relaxed) + 1;
  if (number < nextTimed.load(relaxed))
    return 0;
  // Regular gaps could meet the same layer of a model each time.
  nextTimed.store(number + 1 + (number * scramble >> 40) % std::min(number / 2 + 1, longestGap),
                  relaxed);
  return number - std::min(number, lastTimed.exchange(number, relaxed));
}

CUresult Sampler::time(Launch &launch, const Enqueue &enqueue, uint64_t weight,
                       const Timer::Sink &sink) {
  std::optional<StreamContext> context;
  std::optional<Timer::Stopwatch> stopwatch;
  try {
    context.emplace(launch.stream);
    // Lazy loading happens in a kernel's first launch, and would count as its time.
    if (tally.launches == 0)
      kernel.functionOf(launch);
    stopwatch.emplace(launch.stream, *context);
  } catch (const runtime::DriverError &) {
    // The program's launch will most likely fail too, with the error that the program expects.
    return enqueue();
  }
  if (CUresult result = enqueue())
    return result;
  stopwatch->stop([&tally = tally, weight, sink](uint64_t nanoseconds) {
    tally.nanoseconds += weight * nanoseconds;
    tally.timed += weight;
    if (sink)
      sink(nanoseconds);
  });
  return CUDA_SUCCESS;
}

CUresult Sampler::run(Launch &launch, const Enqueue &enqueue, const Timer::Sink &sink) {
  uint64_t weight = launch.isNode || Timer::Stopwatch::isRunning() ? 0 : nextWeight();
  bool isNode = launch.isNode || (weight && isCapturing(launch.stream));
  CUresult result = (weight || sink) && !isNode ? time(launch, enqueue, weight, sink) : enqueue();
  if (result != CUDA_SUCCESS)
    return result;
  tally.count();
  if (isNode)
    ++tally.nodes;
  return result;
}

Sampler &Meter::of(Outcome outcome, std::string_view reason, Shape shape) {
  constexpr size_t mostShapes = 32;
  std::lock_guard lock(mutex);
  auto row = std::ranges::find_if(
      rows, [&](const Row &each) { return each.outcome == outcome && each.reason == reason; });
  if (row == rows.end())
    row = rows.insert(row, {outcome, std::string(reason)});
  if (row->shapes.size() >= mostShapes && !row->shapes.contains(shape))
    shape = {.block = shape.block};
  if (auto found = row->shapes.find(shape); found != row->shapes.end())
    return found->second;
  label.outcome = outcome;
  label.reason = reason;
  label.shape = shape;
  return row->shapes.try_emplace(shape, kernel, label).first->second;
}

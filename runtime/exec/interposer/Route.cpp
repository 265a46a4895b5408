#include "runtime/exec/interposer/Route.h"

#include "runtime/exec/interposer/Process.h"

using namespace resass;
using namespace resass::exec;

namespace {

struct OpenCall : RoutedCall {
  std::optional<StreamContext> context;
  std::optional<Timer::Stopwatch> stopwatch;
};

thread_local OpenCall *openCall;

OpenCall &beginCall() { return *(openCall = new OpenCall); }

std::unique_ptr<OpenCall> closeCall() {
  return std::unique_ptr<OpenCall>(std::exchange(openCall, nullptr));
}

Tally &tallyOf(const Label &label) {
  static auto &mutex = *new std::mutex;
  static auto &tallies = *new std::map<Label, Tally *>;
  std::lock_guard lock(mutex);
  Tally *&tally = tallies[label];
  return *(tally ? tally : tally = &ledger().open(label));
}

} // namespace

RoutedCall *RoutedCall::current() {
  return openCall && openCall->turn.converts ? openCall : nullptr;
}

void RoutedCall::foresee(const Launch &launch, Handler &handler) {
  Prospect own = handler.foresee(launch);
  prospect.isAwaited |= own.isAwaited;
  // The kernels around the main one, such as those that prepare a backward pass, don't matter.
  if (launch.shape.sharedBytes < mostSharedBytes)
    return;
  mostSharedBytes = launch.shape.sharedBytes;
  prospect.contest = own.contest;
  prospect.reason = own.reason;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

struct ResassProspect {
  const Contest *contest;
  /// It lasts until the thread's next probe.
  const char *reason;
  bool isAwaited;
};

struct ResassTurn {
  /// By one call. Zero until both sides are timed.
  double savedSeconds;
  bool converts, isFinal;
};

/// It changes whenever a probe may find something new.
uint64_t resass_exec_news() noexcept { return ledger().announcements(); }

void resass_exec_begin_probe() noexcept { beginCall().isProbe = true; }

ResassProspect resass_exec_end_probe() noexcept {
  thread_local Prospect last;
  last = closeCall()->prospect;
  return {last.contest, last.reason.c_str(), last.isAwaited};
}

/// Says which side is to make the call, on `stream`.
ResassTurn resass_exec_begin_call(const Contest *contest, const uint64_t *sizes, size_t count,
                                  CUstream stream) noexcept {
  ShapeKey shape = contest->seed;
  for (uint64_t size : std::span(sizes, count))
    shape.addSize(size);
  OpenCall &call = beginCall();
  call.turn = contest->race->next(shape, !isCapturing(stream));
  try {
    if (call.turn.sink)
      call.stopwatch.emplace(stream, call.context.emplace(stream));
  } catch (const runtime::DriverError &) {
    // A new thread has no context before its first launch. A later call makes up for this lap.
    call.context.reset();
  }
  auto [rival, conversion] = call.turn.times;
  return {1e-9 * rival - 1e-9 * conversion, call.turn.converts, call.turn.isFinal};
}

void resass_exec_end_call(bool hasSucceeded) noexcept {
  std::unique_ptr<OpenCall> call = closeCall();
  if (hasSucceeded && call->stopwatch)
    call->stopwatch->stop(std::move(call->turn.sink));
}

/// Whether the GPU has done all that `stream` was given, and so waits for the host.
bool resass_exec_is_idle(CUstream stream) noexcept {
  if (isCapturing(stream))
    return false;
  OutsideCapture outside;
  return RESASS_DRIVER_FUNCTION(cuStreamQuery)(stream) == CUDA_SUCCESS;
}

/// Tells the report of one more shape of `what` that stays with the default. Without a reason,
/// all its further calls do.
void resass_exec_keep(const char *what, const char *reason) noexcept {
  shielded([&] { tallyOf({Outcome::Kept, what, reason}).count(); });
}
}
// NOLINTEND(readability-identifier-naming)

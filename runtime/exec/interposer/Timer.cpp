#include "runtime/exec/interposer/Timer.h"

#include "runtime/exec/interposer/Process.h"

#include <thread>
#include <unistd.h>

using namespace resass;
using namespace resass::exec;

static std::atomic<Timer *> startedTimer;
static std::atomic<pid_t> timedProcess;
static thread_local bool isTiming;

Timer::Timer() {
  timedProcess = getpid();
  startedTimer = this;
  // Registered after the CUDA runtime's own handler, so it runs while the context still exists.
  std::atexit([] { shielded(finish); });
}

Timer &Timer::instance() {
  static Timer &timer = *new Timer;
  return timer;
}

Timer *Timer::running() { return timedProcess == getpid() ? startedTimer.load() : nullptr; }

Timer::Event Timer::recordEvent(CUstream stream) {
  OutsideCapture outside;
  Event event(nullptr, RESASS_DRIVER_FUNCTION(cuEventDestroy));
  CUevent created = nullptr;
  if (RESASS_DRIVER_FUNCTION(cuEventCreate)(&created, CU_EVENT_DEFAULT) != CUDA_SUCCESS)
    return event;
  event.reset(created);
  if (RESASS_DRIVER_FUNCTION(cuEventRecord)(created, stream) != CUDA_SUCCESS)
    event.reset();
  return event;
}

bool Timer::collect(Pending &launch) {
  // The CUDA runtime can end a primary context through interfaces that have no hook.
  unsigned long long id = 0;
  if (RESASS_DRIVER_FUNCTION(cuCtxGetId)(launch.context, &id) != CUDA_SUCCESS ||
      id != launch.contextId) {
    std::ignore = launch.start.release();
    std::ignore = launch.end.release();
    return true;
  }
  // The first version, which drivers before 12.8 have too.
  static const auto elapsed =
      reinterpret_cast<decltype(&cuEventElapsedTime)>(runtime::driverSymbol("cuEventElapsedTime"));
  float milliseconds = 0;
  CUresult result = elapsed(&milliseconds, launch.start.get(), launch.end.get());
  if (result == CUDA_SUCCESS)
    launch.sink(static_cast<uint64_t>(1e6 * std::max(milliseconds, 0.0F)));
  return result != CUDA_ERROR_NOT_READY;
}

void Timer::collectEnded() {
  constexpr size_t mostPending = 4096;
  OutsideCapture outside;
  // One kernel that runs for ever must not hold up the others' times.
  while (!pending.empty() && (collect(pending.front()) || pending.size() > mostPending))
    pending.pop_front();
}

Timer::Stopwatch::Stopwatch(CUstream stream, const StreamContext &context)
    : stream(stream), context(context), noPause(instance().gate), start(recordEvent(stream)) {
  isTiming = true;
}

Timer::Stopwatch::~Stopwatch() { isTiming = false; }
bool Timer::Stopwatch::isRunning() { return isTiming; }

void Timer::Stopwatch::stop(Sink sink) noexcept {
  shielded([&] {
    Event end = recordEvent(stream);
    Timer &timer = instance();
    std::lock_guard lock(timer.mutex);
    if (start && end)
      timer.pending.push_back(
          {std::move(start), std::move(end), std::move(sink), context.handle(), context.id()});
    timer.collectEnded();
  });
}

void Timer::poll() {
  Timer *timer = running();
  if (!timer || isTiming)
    return;
  std::shared_lock noPause(timer->gate);
  std::lock_guard lock(timer->mutex);
  shielded([&] { timer->collectEnded(); });
}

Timer::Pause::Pause() {
  Timer *timer = running();
  if (!timer)
    return;
  lock = std::unique_lock(timer->gate);
  shielded([&] {
    OutsideCapture outside;
    for (; !timer->pending.empty(); timer->pending.pop_front())
      collect(timer->pending.front());
  });
}

/// Gives the last launches a moment to end.
void Timer::finish() {
  using namespace std::chrono_literals;
  Timer *timer = running();
  if (!timer)
    return;
  std::shared_lock noPause(timer->gate);
  std::lock_guard lock(timer->mutex);
  OutsideCapture outside;
  auto deadline = std::chrono::steady_clock::now() + 1s;
  for (; !timer->pending.empty(); timer->pending.pop_front())
    while (!collect(timer->pending.front()) && std::chrono::steady_clock::now() < deadline)
      std::this_thread::sleep_for(1ms);
}

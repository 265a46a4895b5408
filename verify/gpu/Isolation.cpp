#include "verify/gpu/Isolation.h"

#include "verify/gpu/Device.h"

#include <csignal>
#include <cstdio>
#include <span>
#include <sys/mman.h>
#include <sys/wait.h>
#include <system_error>
#include <unistd.h>

namespace resass::gpu {
namespace {

/// Starting the driver on a cold machine takes longer than any kernel.
constexpr unsigned startSeconds = 120;

/// What a child tells its parent, even as it dies.
struct Progress {
  size_t job;
  bool noGpu;
  unsigned timeoutSeconds;
  char activity[256];
  char gpu[256];
};

Progress &progress() {
  static Progress *shared = mapShared<Progress>(1);
  return *shared;
}

/// Goes on from `progress().job`, and stops at a job that throws.
void runJobs(std::span<Verdict> verdicts, const std::function<bool(size_t)> &job) {
  Progress &state = progress();
  try {
    beginActivity("starting the driver");
    alarm(startSeconds);
    std::optional<std::string> name = openHopperGpu();
    state.noGpu = !name;
    if (name)
      std::snprintf(state.gpu, sizeof state.gpu, "%s", name->c_str());
    for (; name && state.job < verdicts.size(); ++state.job)
      verdicts[state.job] = job(state.job) ? Verdict::Passed : Verdict::Failed;
  } catch (const std::exception &error) {
    std::printf("FAULT in %s: %s\n", state.activity, error.what());
  }
  alarm(0);
  std::fflush(stdout);
}

void runJobsInChild(std::span<Verdict> verdicts, const std::function<bool(size_t)> &job) {
  std::fflush(stdout);
  pid_t child = fork();
  if (child < 0)
    throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    runJobs(verdicts, job);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
    std::printf("HANG in %s\n", progress().activity);
  else if (WIFSIGNALED(status))
    std::printf("FAULT in %s: signal %d\n", progress().activity, WTERMSIG(status));
}

} // namespace

void *mapSharedBytes(size_t bytes) {
  void *memory =
      mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    throw std::system_error(errno, std::generic_category(), "mmap");
  return memory;
}

std::vector<Verdict> runIsolated(size_t count, const std::function<bool(size_t)> &job,
                                 const IsolationOptions &options) {
  std::span verdicts(mapShared<Verdict>(count), count);
  std::ranges::fill(verdicts, Verdict::Crashed);
  Progress &state = progress();
  state.timeoutSeconds = options.timeoutSeconds;
  state.job = 0;
  if (options.inProcess)
    runJobs(verdicts, job);
  else
    for (; state.job < count && !state.noGpu; ++state.job)
      runJobsInChild(verdicts, job);
  // A GPU that was there and is gone is a crash, and no reason to skip.
  if (state.noGpu && gpuName().empty())
    std::ranges::fill(verdicts, Verdict::NoGpu);
  return {verdicts.begin(), verdicts.end()};
}

void beginActivity(const std::string &activity) {
  std::snprintf(progress().activity, sizeof progress().activity, "%s", activity.c_str());
  alarm(progress().timeoutSeconds);
}

std::string gpuName() { return progress().gpu; }

} // namespace resass::gpu

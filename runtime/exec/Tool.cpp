#include "runtime/exec/Tool.h"

#include "support/Error.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace resass;
using namespace resass::exec;

namespace {
struct ToolStart {
  std::vector<char *> arguments, environment;
  int log;
  Tool::Place place;
  pid_t parent = getpid();
  int error = 0;
};
} // namespace

/// It shares the parent's memory, so it makes nothing but system calls.
static int becomeTool(void *argument) {
  auto &start = *static_cast<ToolStart *>(argument);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The tool waits for children of its own, which it can't if it inherits an ignored SIGCHLD.
  for (int number = 1; number < NSIG; ++number)
    if (std::signal(number, SIG_DFL) == SIG_IGN && number != SIGCHLD)
      std::signal(number, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(start.log, STDOUT_FILENO);
  fcntl(STDOUT_FILENO, F_SETFD, 0);
  if (start.place == Tool::Place::Background) {
    dup2(STDOUT_FILENO, STDERR_FILENO);
    setpgid(0, 0);
    setpriority(PRIO_PROCESS, 0, PRIO_MAX);
  }
  if (getppid() == start.parent)
    execve(start.arguments[0], start.arguments.data(), start.environment.data());
  start.error = errno;
  _exit(1);
}

static void preferToKill(pid_t process) {
  std::string path = "/proc/" + std::to_string(process) + "/oom_score_adj";
  if (int file = open(path.c_str(), O_WRONLY | O_CLOEXEC); file >= 0) {
    dprintf(file, "1000");
    close(file);
  }
}

Tool::Tool(std::vector<std::string> command, const std::string &log, Place place) : place(place) {
  ToolStart start{.arguments = std::vector<char *>(command.size() + 1), .place = place};
  std::ranges::transform(command, start.arguments.begin(), [](auto &word) { return word.data(); });
  for (char **variable = environ; *variable; ++variable)
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=") &&
        !std::string_view(*variable).starts_with("LD_LIBRARY_PATH="))
      start.environment.push_back(*variable);
  start.environment.push_back(nullptr);
  std::vector<char> stack(1 << 16);
  start.log = open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  if (start.log < 0)
    throw InputError("can't write " + log + ": " + std::strerror(errno));

  // As posix_spawn does it, which can't tie the child's life to the parent's.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  child = clone(becomeTool, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &start);
  int error = child < 0 ? errno : start.error;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  close(start.log);
  if (error) {
    reap(/*waits=*/true);
    throw InputError("can't run " + command[0] + ": " + std::strerror(error));
  }
  if (place == Place::Background)
    preferToKill(child);
}

Tool::~Tool() {
  if (child > 0)
    kill(place == Place::Background ? -child : child, SIGKILL);
  reap(/*waits=*/true);
}

bool Tool::reap(bool waits) {
  while (child > 0) {
    int found = 0;
    pid_t ended = waitpid(child, &found, waits ? 0 : WNOHANG);
    if (ended == 0)
      return false;
    if (ended == child)
      status = found;
    if (ended == child || errno != EINTR)
      child = 0;
  }
  return true;
}

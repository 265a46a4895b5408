#include "tools/resass-exec/Child.h"

#include "support/Error.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace resass;

/// The child gets the signal mask and the handling of SIGCHLD that resass-exec was given.
static pid_t startChild(char **command, const sigset_t &mask, sighandler_t onChild) {
  // It closes without a word if the program starts.
  int channel[2] = {};
  pid_t parent = getpid(), child = pipe2(channel, O_CLOEXEC) == 0 ? fork() : -1;
  int error = child < 0 ? errno : 0;
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGCHLD, onChild);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    if (getppid() == parent)
      execvp(command[0], command);
    error = errno;
    _exit(write(channel[1], &error, sizeof error) < 0);
  }
  if (child > 0) {
    close(channel[1]);
    if (read(channel[0], &error, sizeof error) > 0)
      waitpid(child, nullptr, 0);
    close(channel[0]);
  }
  if (error)
    throw InputError(std::string("can't run ") + command[0] + ": " + std::strerror(error));
  return child;
}

static sigset_t handledSignals() {
  sigset_t handled;
  sigemptyset(&handled);
  for (int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&handled, number);
  return handled;
}

/// Its number is zero if none came in a moment.
static siginfo_t awaitSignal() {
  constexpr timespec moment{.tv_nsec = 100'000'000};
  sigset_t handled = handledSignals();
  siginfo_t info{};
  return sigtimedwait(&handled, &info, &moment) > 0 ? info : siginfo_t{};
}

/// One that is ignored, as under nohup, doesn't.
static bool asksToStop(int number) {
  struct sigaction action{};
  return (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM) &&
         sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN;
}

exec::Ending exec::runChild(char **command, const std::function<void()> &meanwhile) {
  sigset_t handled = handledSignals(), before;
  sigprocmask(SIG_BLOCK, &handled, &before);
  pid_t child = startChild(command, before, std::signal(SIGCHLD, SIG_DFL));
  // That nobody reads a message must cost neither the program nor its record and exit code.
  std::signal(SIGPIPE, SIG_IGN);
  Ending ending;
  while (waitpid(child, &ending.status, WNOHANG) == 0) {
    meanwhile();
    siginfo_t info = awaitSignal();
    int number = info.si_signo;
    ending.isInterrupted |= asksToStop(number);
    // What the terminal sends has reached the child as well.
    if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL && info.si_pid != child)
      kill(child, number);
  }
  return ending;
}

bool exec::pauseUninterrupted() { return !asksToStop(awaitSignal().si_signo); }

int exec::endLike(int status) {
  if (!WIFSIGNALED(status))
    return WEXITSTATUS(status);
  int number = WTERMSIG(status);
  // A core of resass-exec would overwrite the program's.
  rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  std::signal(number, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(number);
  return 128 + number;
}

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

int exec::runChild(char **command) {
  sigset_t handled, before;
  sigemptyset(&handled);
  for (int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&handled, number);
  sigprocmask(SIG_BLOCK, &handled, &before);
  pid_t child = startChild(command, before, std::signal(SIGCHLD, SIG_DFL));
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info{};
    int number = sigwaitinfo(&handled, &info);
    // What the terminal sends has reached the child as well.
    if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL && info.si_pid != child)
      kill(child, number);
  }
  return status;
}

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

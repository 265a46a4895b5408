#include "support/Workers.h"

#include "support/Error.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace resass;

Workers::~Workers() {
  for (const auto &[child, ending] : running) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
}

void Workers::start(const std::function<void()> &job, Ending ending) {
  while (running.size() >= count)
    awaitOne();
  // A process can inherit the wish to have its children's ends ignored.
  std::signal(SIGCHLD, SIG_DFL);
  pid_t parent = getpid(), child = fork();
  if (child < 0)
    throw InputError(std::string("can't start a process: ") + std::strerror(errno));
  if (child > 0) {
    running[child] = std::move(ending);
    return;
  }
  // Unlike SIGKILL, this waits for the files that are being written.
  std::signal(SIGTERM, SIG_DFL);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  // The child must never return into the parent's loop.
  try {
    if (getppid() == parent)
      job();
  } catch (const std::exception &error) {
    std::fprintf(stderr, "resass: error: %s\n", error.what());
    _exit(1);
  }
  _exit(0);
}

void Workers::finish() {
  while (!running.empty())
    awaitOne();
}

void Workers::awaitOne() {
  int status = 0;
  pid_t child = wait(&status);
  if (child < 0 && errno != EINTR)
    throw InputError(std::string("can't wait for a process: ") + std::strerror(errno));
  auto entry = running.extract(child);
  if (!entry)
    return;
  std::optional<Failure> failure;
  if (WIFSIGNALED(status))
    failure = {true, strsignal(WTERMSIG(status))};
  else if (status != 0)
    failure = {false, "its process ended with an error"};
  entry.mapped()(failure);
}

ClaimedFolder::ClaimedFolder(const std::string &path, const std::string &run) : path(path) {
  std::error_code error;
  isNew = std::filesystem::create_directories(path, error);
  if (error)
    throw InputError("can't create " + path + ": " + error.message());
  lock = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock);
    throw InputError("another " + run + " is writing to " + path);
  }
}

ClaimedFolder::~ClaimedFolder() {
  if (isNew)
    rmdir(path.c_str());
  close(lock);
}

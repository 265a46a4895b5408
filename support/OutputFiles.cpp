#include "support/OutputFiles.h"

#include "support/Staging.h"

#include <cerrno>
#include <csignal>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace resass;
using namespace resass::staging;

/// Renaming over these would replace a device or pipe with a file.
static bool isStream(const std::string &path) {
  struct stat status{};
  return path == "-" ||
         (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

namespace {
/// Holds back the signals that ask a process to end, so that they leave no staged file behind.
class Uninterrupted {
public:
  Uninterrupted() {
    sigset_t held;
    sigemptyset(&held);
    for (int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM})
      sigaddset(&held, number);
    sigprocmask(SIG_BLOCK, &held, &before);
  }
  Uninterrupted(const Uninterrupted &) = delete;
  ~Uninterrupted() { sigprocmask(SIG_SETMASK, &before, nullptr); }

private:
  sigset_t before{};
};
} // namespace

void resass::checkWritable(const std::string &path) {
  if (path.empty())
    throw InputError("the output's name is empty");
  if (isStream(path))
    return;
  std::filesystem::path target = resolve(path);
  std::error_code error;
  if (std::filesystem::is_directory(target, error))
    failToWrite(path, EISDIR);
  if (access(target.c_str(), W_OK) != 0 && errno != ENOENT)
    failToWrite(path, errno);
  if (access(target.parent_path().c_str(), W_OK | X_OK) != 0)
    failToWrite(path, errno);
}

void resass::writeFiles(const std::vector<OutputFile> &files) {
  for (const OutputFile &file : files)
    checkWritable(file.path);
  // Streams come first, because a write to one can wait for ever.
  for (const OutputFile &file : files)
    if (isStream(file.path))
      writeContents(file.path == "-" ? dup(STDOUT_FILENO) : open(file.path.c_str(), O_WRONLY),
                    file);
  Uninterrupted uninterrupted;
  std::list<StagedFile> staged;
  for (const OutputFile &file : files)
    if (!isStream(file.path))
      staged.emplace_back(file).write();
  publish(staged);
}

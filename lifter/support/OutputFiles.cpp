#include "lifter/support/OutputFiles.h"

#include <atomic>
#include <cerrno>
#include <fcntl.h>
#include <filesystem>
#include <list>
#include <sys/stat.h>
#include <unistd.h>

using namespace resass;
namespace fs = std::filesystem;

[[noreturn]] static void failToWrite(const std::string &path, int error) {
  throw InputError("can't write " + path + ": " + std::strerror(error));
}

/// Renaming over these would replace a device or pipe with a file.
static bool isStream(const std::string &path) {
  struct stat status{};
  return path == "-" ||
         (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

/// The file that `path` stands for: a symbolic link is followed, not replaced.
static fs::path resolveOutput(const std::string &path) {
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  if (!error)
    target = fs::weakly_canonical(target, error);
  if (error)
    failToWrite(path, error.value());
  return target;
}

/// Writes and closes `descriptor`.
static void writeContents(int descriptor, const OutputFile &file) {
  if (descriptor < 0)
    failToWrite(file.path, errno);
  for (Bytes rest = file.contents; !rest.empty();) {
    ssize_t count = write(descriptor, rest.data(), rest.size());
    if (count >= 0) {
      rest = rest.subspan(count);
    } else if (int error = errno; error != EINTR) {
      close(descriptor);
      failToWrite(file.path, error);
    }
  }
  if (close(descriptor) != 0)
    failToWrite(file.path, errno);
}

namespace {
/// A new file beside its target, and what is needed to take its publication back.
class StagedFile {
public:
  explicit StagedFile(const OutputFile &file) : file(file), target(resolveOutput(file.path)) {
    static std::atomic<unsigned> serial;
    std::string stem = ".resass-" + std::to_string(getpid()) + "-" + std::to_string(serial++);
    fresh = target.parent_path() / (stem + ".new");
    backup = target.parent_path() / (stem + ".old");
  }
  StagedFile(const StagedFile &) = delete;
  ~StagedFile() {
    unlink(fresh.c_str());
    unlink(backup.c_str());
  }

  void write() {
    writeContents(open(fresh.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), file);
    struct stat old{};
    if (stat(target.c_str(), &old) != 0)
      return;
    chmod(fresh.c_str(), old.st_mode & 0777);
    // Not every file system has hard links.
    std::error_code error;
    if (link(target.c_str(), backup.c_str()) != 0 && !fs::copy_file(target, backup, error))
      failToWrite(file.path, error.value());
    hasBackup = true;
  }

  void publish() {
    if (rename(fresh.c_str(), target.c_str()) != 0)
      failToWrite(file.path, errno);
    published = true;
  }

  void retract() {
    if (published && hasBackup)
      rename(backup.c_str(), target.c_str());
    else if (published)
      unlink(target.c_str());
  }

private:
  const OutputFile &file;
  fs::path target, fresh, backup;
  bool hasBackup = false, published = false;
};
} // namespace

void resass::checkWritable(const std::string &path) {
  if (path.empty())
    throw InputError("the output's name is empty");
  if (isStream(path))
    return;
  fs::path target = resolveOutput(path);
  std::error_code error;
  if (fs::is_directory(target, error))
    failToWrite(path, EISDIR);
  if (access(target.c_str(), W_OK) != 0 && errno != ENOENT)
    failToWrite(path, errno);
  if (access(target.parent_path().c_str(), W_OK | X_OK) != 0)
    failToWrite(path, errno);
}

void resass::writeFiles(const std::vector<OutputFile> &files) {
  for (const OutputFile &file : files)
    checkWritable(file.path);
  std::list<StagedFile> staged;
  for (const OutputFile &file : files)
    if (!isStream(file.path))
      staged.emplace_back(file).write();
  for (const OutputFile &file : files)
    if (isStream(file.path))
      writeContents(file.path == "-" ? dup(STDOUT_FILENO) : open(file.path.c_str(), O_WRONLY),
                    file);
  try {
    for (StagedFile &file : staged)
      file.publish();
  } catch (...) {
    for (StagedFile &file : staged)
      file.retract();
    throw;
  }
}

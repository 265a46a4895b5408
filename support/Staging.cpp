#include "support/Staging.h"

#include <atomic>
#include <cerrno>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace resass;
using namespace resass::staging;
namespace fs = std::filesystem;

static constexpr std::string_view hiddenPrefix = ".resass-", switchSuffix = ".switch";

/// The time tells it from what a killed process of the same number has left.
static std::string hiddenName() {
  static std::atomic<unsigned> serial;
  return std::string(hiddenPrefix) + std::to_string(getpid()) + "-" + std::to_string(serial++) +
         "-" + std::to_string(std::chrono::system_clock::now().time_since_epoch().count());
}

void staging::failToWrite(const std::string &path, int error) {
  throw InputError("can't write " + path + ": " + std::strerror(error));
}

static bool leadsIntoSwitch(const fs::path &link) {
  std::string folder = link.parent_path().parent_path().filename();
  return folder.starts_with(hiddenPrefix) && folder.ends_with(switchSuffix);
}

fs::path staging::resolve(const std::string &path) {
  constexpr int mostLinks = 40;
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  for (int links = 0; !error && links <= mostLinks; ++links) {
    target = fs::weakly_canonical(target.parent_path(), error) / target.filename();
    std::error_code isNoLink;
    fs::path link = fs::read_symlink(target, isNoLink);
    if (!error && (isNoLink || leadsIntoSwitch(link)))
      return target;
    target = target.parent_path() / link;
  }
  failToWrite(path, error ? error.value() : ELOOP);
}

void staging::writeContents(int descriptor, const OutputFile &file, bool toDisk) {
  if (descriptor < 0)
    failToWrite(file.path, errno);
  int error = 0;
  for (Bytes rest = file.contents; !rest.empty() && !error;) {
    if (ssize_t count = write(descriptor, rest.data(), rest.size()); count >= 0)
      rest = rest.subspan(count);
    else if (errno != EINTR)
      error = errno;
  }
  if (!error && toDisk && fdatasync(descriptor) != 0 && errno != EINVAL)
    error = errno;
  if (close(descriptor) != 0 && !error)
    error = errno;
  if (error)
    failToWrite(file.path, error);
}

StagedFile::StagedFile(const OutputFile &file) : file(file), target(resolve(file.path)) {
  std::string stem = target.parent_path() / hiddenName();
  fresh = stem + ".new";
  backup = stem + ".old";
  link = stem + ".link";
}

StagedFile::~StagedFile() {
  for (const fs::path &path : {fresh, backup, link})
    unlink(path.c_str());
}

void StagedFile::write() {
  struct stat old{};
  hadTarget = stat(target.c_str(), &old) == 0;
  // A power cut must not take the old contents before the new ones are on the disk.
  writeContents(
      open(fresh.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file.isExecutable ? 0777 : 0666),
      file, hadTarget);
  if (hadTarget)
    chmod(fresh.c_str(), (old.st_mode & 0777) | (file.isExecutable ? old.st_mode >> 2 & 0111 : 0));
}

void StagedFile::backUp() {
  // Not every file system has hard links.
  std::error_code error;
  if (hadTarget &&
      linkat(AT_FDCWD, target.c_str(), AT_FDCWD, backup.c_str(), AT_SYMLINK_FOLLOW) != 0 &&
      !fs::copy_file(target, backup, error))
    failToWrite(file.path, error.value());
}

void StagedFile::replaceWith(const fs::path &source) {
  if (rename(source.c_str(), target.c_str()) != 0)
    failToWrite(file.path, errno);
  isReplaced = true;
}

void StagedFile::retract() const {
  if (isReplaced && hadTarget)
    rename(backup.c_str(), target.c_str());
  else if (isReplaced)
    unlink(target.c_str());
}

namespace {
/// No system call renames several files. So each target first becomes a link that leads, through
/// the one link `now`, to its old contents. Renaming `now` then gives them all their new contents.
class Switch {
public:
  explicit Switch(const StagedFile &first)
      : name(first.file.path),
        folder(first.target.parent_path() / (hiddenName() + std::string(switchSuffix))) {}
  Switch(const Switch &) = delete;
  ~Switch() {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  void turn(std::list<StagedFile> &files) const try {
    fs::create_directory(folder);
    for (auto [state, link] : {std::pair("old", "now"), std::pair("new", "next")}) {
      fs::create_directory(folder / state);
      point(folder / link, folder / state);
    }
    for (size_t count = 0; StagedFile &file : files) {
      std::string number = std::to_string(count++);
      point(folder / "old" / number, file.backup);
      point(folder / "new" / number, file.fresh);
      point(file.link, folder / "now" / number);
    }
    for (StagedFile &file : files)
      file.replaceWith(file.link);
    fs::rename(folder / "next", folder / "now");
  } catch (const fs::filesystem_error &error) {
    // A file system without symbolic links has to do with one rename after the other.
    if (int code = error.code().value(); code != EPERM && code != ENOTSUP && code != ENOSYS)
      failToWrite(name, code);
  }

private:
  static void point(const fs::path &link, const fs::path &to) {
    fs::create_symlink(to.lexically_relative(link.parent_path()), link);
  }

  std::string name;
  fs::path folder;
};
} // namespace

void staging::publish(std::list<StagedFile> &files) {
  std::optional<Switch> together;
  try {
    if (files.size() > 1) {
      for (StagedFile &file : files)
        file.backUp();
      together.emplace(files.front()).turn(files);
    }
    for (StagedFile &file : files)
      file.replaceWith(file.fresh);
  } catch (...) {
    for (const StagedFile &file : files)
      file.retract();
    throw;
  }
}

#include "runtime/exec/Cache.h"

#include "runtime/exec/Trust.h"
#include "support/JsonField.h"
#include "support/OutputFiles.h"

#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace resass;
using namespace resass::exec;
namespace fs = std::filesystem;

static constexpr const char *entryFile = "entry.json", *lockFile = "lock";
/// Of an entry's folder while it is made, and while it is removed. A key has no dot.
static constexpr const char *partSuffix = ".part", *goneSuffix = ".gone";

[[noreturn]] static void failInCache(const std::string &path) {
  throw InputError("can't write " + path + ": " + std::strerror(errno));
}

static std::vector<fs::path> pathsIn(const std::string &folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error))
    paths.push_back(it->path());
  return paths;
}

static void removeAtOnce(const std::string &folder) {
  std::string gone = folder + "." + std::to_string(getpid()) + goneSuffix;
  std::error_code ignored;
  fs::remove_all(gone, ignored);
  if (rename(folder.c_str(), gone.c_str()) == 0)
    fs::remove_all(gone, ignored);
}

/// Neither a loose umask nor a power cut may spoil a published file.
static void sealFile(const std::string &path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status{};
  bool isSealed = file >= 0 && fstat(file, &status) == 0 &&
                  fchmod(file, status.st_mode & 0644) == 0 &&
                  (fdatasync(file) == 0 || errno == EINVAL);
  int error = errno;
  close(file);
  errno = error;
  if (!isSealed)
    failInCache(path);
}

Cache::Claim::Claim(std::string entry, int lock)
    : entry(std::move(entry)), folder(this->entry + partSuffix), lock(lock) {}

Cache::Claim::~Claim() {
  // A child that the program has forked would otherwise keep the lock.
  flock(lock, LOCK_UN);
  close(lock);
}

void Cache::Claim::publish(const std::string &title, const std::string &problem,
                           const std::vector<std::string> &files) {
  std::error_code ignored;
  for (const fs::path &path : pathsIn(folder))
    if (std::ranges::count(files, path.filename().native()))
      sealFile(path);
    else if (path.filename() != lockFile)
      fs::remove_all(path, ignored);
  std::string text = json::Json{{"title", title}, {"problem", problem}}.dump(
      2, ' ', false, json::Json::error_handler_t::replace);
  writeFiles({{pathOf(entryFile), asBytes(text)}});
  sealFile(pathOf(entryFile));
  removeAtOnce(entry);
  if (rename(folder.c_str(), entry.c_str()) != 0)
    failInCache(entry);
}

void Cache::Claim::abandon() { removeAtOnce(folder); }

std::optional<Cache::Entry> Cache::find(const std::string &key) const try {
  std::string entry = folder + "/" + key, path = entry + "/" + entryFile;
  struct stat status{};
  if (stat(path.c_str(), &status) != 0)
    return std::nullopt;
  checkTrustedFolder(entry);
  json::Json document = json::parse(readTrustedFile(path));
  json::Field root{document, ""};
  using namespace std::chrono;
  return Entry{entry, root["title"].text(), root["problem"].text(),
               system_clock::time_point(seconds(status.st_mtim.tv_sec) +
                                        nanoseconds(status.st_mtim.tv_nsec))};
} catch (const InputError &) {
  return std::nullopt;
}

void Cache::markUsed(const Entry &entry) { utimensat(AT_FDCWD, entry.folder.c_str(), nullptr, 0); }

void Cache::discard(const std::string &key) const { removeAtOnce(folder + "/" + key); }

static bool isFileAt(int file, const std::string &path) {
  struct stat opened{}, named{};
  return fstat(file, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

std::unique_ptr<Cache::Claim> Cache::claim(const std::string &key, bool waits) const {
  std::string entry = folder + "/" + key, part = entry + partSuffix, path = part + "/" + lockFile;
  // The lock moves with its folder, so whoever gets it after a rename starts again.
  while (true) {
    createTrustedFolder(fs::path(folder).parent_path());
    createTrustedFolder(folder);
    int lock = mkdir(part.c_str(), 0755) == 0 || errno == EEXIST
                   ? open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644)
                   : -1;
    if (lock < 0 && errno == ENOENT && !fs::is_symlink(part) && !fs::is_symlink(path))
      continue;
    if (lock < 0)
      failInCache(folder);
    std::unique_ptr<Claim> claim(new Claim(entry, lock));
    int error = flock(lock, waits ? LOCK_EX : LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    if (error == EWOULDBLOCK)
      return nullptr;
    if (error && error != EINTR)
      throw InputError("can't lock " + path + ": " + std::strerror(error));
    if (!error && isFileAt(lock, path))
      return claim;
  }
}

std::vector<std::string> Cache::keys() const {
  std::vector<std::string> all;
  for (const fs::path &path : pathsIn(folder))
    if (!path.has_extension())
      all.push_back(path.filename());
  return all;
}

void Cache::sweep() const try {
  std::error_code ignored;
  for (const fs::path &path : pathsIn(folder))
    if (path.extension() == goneSuffix)
      fs::remove_all(path, ignored);
    else if (auto left = path.extension() == partSuffix ? claim(path.stem(), false) : nullptr)
      left->abandon();
  rmdir(folder.c_str());
} catch (const InputError &) {
  // The next sweep takes what this one couldn't.
  return;
}

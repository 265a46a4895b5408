#include "runtime/exec/Trust.h"

#include "support/Error.h"

#include <array>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <grp.h>
#include <memory>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

using namespace resass;

/// Many systems give each user a group of the same name, and a umask that lets it write.
static bool isOwnGroup(gid_t id) {
  std::array<char, 4096> userText{}, groupText{};
  passwd user{}, *foundUser = nullptr;
  group team{}, *foundTeam = nullptr;
  getpwuid_r(geteuid(), &user, userText.data(), userText.size(), &foundUser);
  getgrgid_r(id, &team, groupText.data(), groupText.size(), &foundTeam);
  if (!foundUser || !foundTeam || user.pw_gid != id || std::strcmp(user.pw_name, team.gr_name) != 0)
    return false;
  for (char **member = team.gr_mem; *member; ++member)
    if (std::strcmp(*member, user.pw_name) != 0)
      return false;
  return true;
}

static void checkWriters(const std::string &path, const struct stat &status) {
  if (status.st_uid != geteuid() && status.st_uid != 0)
    throw InputError(path + " belongs to another user, who could change the code that runs");
  // With an access list, the group's bits bound what the list grants.
  bool groupIsOthers = (status.st_mode & S_IWGRP) &&
                       (!isOwnGroup(status.st_gid) ||
                        getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0);
  if ((status.st_mode & S_IWOTH) || groupIsOthers)
    throw InputError("other users can write to " + path +
                     ", and so change the code that runs: see chmod go-w");
}

[[noreturn]] static void failToOpen(const std::string &path, int error) {
  throw InputError("can't read " + path + ": " + std::strerror(error));
}

void exec::checkTrustedFolder(const std::string &path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0)
    failToOpen(path, errno);
  if (!S_ISDIR(status.st_mode))
    failToOpen(path, ENOTDIR);
  checkWriters(path, status);
}

void exec::createTrustedFolder(const std::string &path) {
  // Not for a moment may it be open to others: another process may be checking it.
  std::filesystem::path folder;
  for (const std::filesystem::path &part : std::filesystem::path(path)) {
    folder /= part;
    if (access(folder.c_str(), F_OK) != 0 && mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST)
      throw InputError("can't create " + path + ": " + std::strerror(errno));
  }
  checkTrustedFolder(path);
}

std::string exec::readTrustedFile(const std::string &path, int64_t largest) {
  // Without O_NONBLOCK, a pipe under this name would hang the program.
  int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0)
    failToOpen(path, errno);
  std::unique_ptr<int, void (*)(int *)> closer(&file, [](int *opened) { close(*opened); });
  struct stat status{};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > largest)
    throw InputError(path + " is not an output of resass");
  checkWriters(path, status);
  std::string contents(status.st_size, '\0');
  for (size_t done = 0; done < contents.size();) {
    ssize_t count = read(file, &contents[done], contents.size() - done);
    if (count > 0)
      done += count;
    else if (count == 0 || errno != EINTR)
      failToOpen(path, count ? errno : EIO);
  }
  return contents;
}

// `writeFiles`, with each of its renames in turn cut short.

#include "support/OutputFiles.h"

#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

static int renamesBeforeFault = -1;
/// 0 makes the rename fail.
static int faultSignal = 0;
static bool hasSymbolicLinks = true;

extern "C" int rename(const char *from, const char *to) noexcept {
  if (renamesBeforeFault-- == 0) {
    if (!faultSignal) {
      errno = EIO;
      return -1;
    }
    std::raise(faultSignal);
  }
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

extern "C" int symlink(const char *to, const char *link) noexcept {
  errno = EPERM;
  return hasSymbolicLinks ? symlinkat(to, AT_FDCWD, link) : -1;
}

/// The parameter is what the files hold at first. Empty stands for no files.
class Interruption : public testing::TestWithParam<std::string> {
protected:
  static constexpr int renames = 7;

  void SetUp() override { ASSERT_TRUE(mkdtemp(folder.data())); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::vector<std::string> paths() const {
    return {folder + "/a", folder + "/b", folder + "/in/c"};
  }

  void write(const std::string &contents) const {
    std::vector<resass::OutputFile> files;
    for (const std::string &path : paths())
      files.push_back({path, resass::asBytes(contents)});
    resass::writeFiles(files);
  }

  std::vector<std::string> read() const {
    std::vector<std::string> contents;
    for (const std::string &path : paths())
      std::ifstream(path) >> contents.emplace_back();
    return contents;
  }

  size_t entries() const {
    return std::distance(std::filesystem::recursive_directory_iterator(folder), {});
  }

  /// Returns a wait status.
  int writeWithFault(int step, int signal) const {
    std::filesystem::remove_all(folder);
    std::filesystem::create_directories(folder + "/in");
    if (!GetParam().empty())
      write(GetParam());
    int status = 0;
    if (pid_t child = fork()) {
      waitpid(child, &status, 0);
      return status;
    }
    renamesBeforeFault = step;
    faultSignal = signal;
    try {
      write("new");
    } catch (const resass::InputError &) {
      _exit(2);
    }
    _exit(0);
  }

  std::string folder = testing::TempDir() + "resass-XXXXXX";
};

TEST_P(Interruption, AKillLeavesAllOldOrAllNew) {
  for (int step = 0; step < renames; ++step) {
    ASSERT_EQ(writeWithFault(step, SIGKILL), SIGKILL);
    EXPECT_THAT(read(), testing::Each(step < 4 ? GetParam() : "new")) << step;
    write("later");
    EXPECT_THAT(read(), testing::Each("later"));
    for (const std::string &path : paths())
      EXPECT_FALSE(std::filesystem::is_symlink(path)) << step;
  }
  EXPECT_EQ(writeWithFault(renames, SIGKILL), 0);
}

TEST_P(Interruption, AnInterruptWaitsAndLeavesNothingElse) {
  for (int step = 0; step < renames; ++step) {
    ASSERT_EQ(writeWithFault(step, SIGTERM), SIGTERM);
    EXPECT_THAT(read(), testing::Each("new"));
    EXPECT_EQ(entries(), 4U);
  }
}

TEST_P(Interruption, AFailedRenameBringsBackTheOld) {
  for (int step = 0; step < renames; ++step) {
    ASSERT_EQ(writeWithFault(step, 0), W_EXITCODE(2, 0));
    EXPECT_THAT(read(), testing::Each(GetParam()));
    EXPECT_EQ(entries(), GetParam().empty() ? 1U : 4U);
  }
}

TEST_P(Interruption, AFileSystemNeedsNoSymbolicLinks) {
  hasSymbolicLinks = false;
  EXPECT_EQ(writeWithFault(renames, 0), 0);
  hasSymbolicLinks = true;
  EXPECT_THAT(read(), testing::Each("new"));
  EXPECT_EQ(entries(), 4U);
}

INSTANTIATE_TEST_SUITE_P(Before, Interruption, testing::Values("old", ""));

#include "support/OutputFiles.h"
#include "support/InputFile.h"

#include <filesystem>
#include <gtest/gtest.h>
#include <unistd.h>

using namespace resass;
namespace fs = std::filesystem;

class OutputFiles : public testing::Test {
protected:
  void SetUp() override {
    fs::create_directories(folder);
    writeFiles({{old, asBytes("old")}});
  }
  void TearDown() override { fs::remove_all(folder); }

  static std::string contentsOf(const std::string &path) {
    return std::string(asText(InputFile(path).bytes()));
  }
  size_t fileCount() const { return std::distance(fs::directory_iterator(folder), {}); }

  fs::path folder = fs::temp_directory_path() / ("resass-outputs-" + std::to_string(getpid()));
  std::string old = folder / "old", fresh = folder / "fresh";
};

TEST_F(OutputFiles, PublishesAllAndLeavesNothingElse) {
  writeFiles({{old, asBytes("one")}, {fresh, asBytes("two")}});
  EXPECT_EQ(contentsOf(old), "one");
  EXPECT_EQ(contentsOf(fresh), "two");
  EXPECT_EQ(fileCount(), 2U);
}

TEST_F(OutputFiles, PublishesNoneIfOneFails) {
  for (const fs::path &bad : {folder / "missing" / "file", folder, fs::path("/dev/full")}) {
    EXPECT_THROW(
        writeFiles({{old, asBytes("one")}, {fresh, asBytes("two")}, {bad, asBytes("three")}}),
        InputError);
    EXPECT_EQ(contentsOf(old), "old");
    EXPECT_EQ(fileCount(), 1U);
  }
}

TEST_F(OutputFiles, WritesThroughALinkAndKeepsPermissions) {
  fs::create_symlink(old, fresh);
  fs::permissions(old, fs::perms::owner_all);
  writeFiles({{fresh, asBytes("new")}});
  EXPECT_TRUE(fs::is_symlink(fresh));
  EXPECT_EQ(contentsOf(old), "new");
  EXPECT_EQ(fs::status(old).permissions(), fs::perms::owner_all);
}

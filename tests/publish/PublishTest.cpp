#include "publish/Destination.h"
#include "publish/Receipt.h"

#include <filesystem>
#include <fstream>
#include <gmock/gmock.h>

namespace resass::publish {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::Pair;

TEST(Receipt, JoinsNeighbouringAddresses) {
  EXPECT_EQ(addressRanges({}), "");
  EXPECT_EQ(addressRanges(std::vector<uint32_t>{0, 0x20, 0x30, 0x40, 0xfff0, 0x10000, 0x10020}),
            "0000 0020-0040 fff0-10000 10020");
}

class Publication : public testing::Test {
protected:
  void SetUp() override { ASSERT_TRUE(mkdtemp(folder.data())); }
  void TearDown() override { fs::remove_all(folder); }

  std::map<std::string, std::string> files() const {
    std::map<std::string, std::string> contents;
    for (const fs::directory_entry &entry : fs::directory_iterator(folder))
      if (entry.is_regular_file())
        std::ifstream(entry.path()) >> contents[entry.path().filename()];
    return contents;
  }

  std::string folder = testing::TempDir() + "resass-XXXXXX";
};

TEST_F(Publication, ReplacesAllThreeFiles) {
  Destination destination(folder + "/k");
  EXPECT_THAT(files(), ElementsAre());
  destination.write({{'a'}, "b", "c"});
  destination.write({{'x'}, "y", "z"});
  EXPECT_THAT(files(),
              ElementsAre(Pair("k", "x"), Pair("k.launch.json", "y"), Pair("k.receipt.json", "z")));
}

TEST_F(Publication, ReplacesNoneIfTheLastBecameUnwritableDuringTheWork) {
  Destination destination(folder + "/k");
  destination.write({{'a'}, "b", "c"});
  fs::remove(destination.receipt);
  fs::create_directory(destination.receipt);
  EXPECT_THROW(destination.write({{'x'}, "y", "z"}), InputError);
  EXPECT_THAT(files(), ElementsAre(Pair("k", "a"), Pair("k.launch.json", "b")));
}

} // namespace
} // namespace resass::publish

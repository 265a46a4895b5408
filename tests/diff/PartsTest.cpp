#include "diff/JsonWriter.h"
#include "diff/Pairing.h"
#include "diff/Resources.h"

#include <gmock/gmock.h>

using namespace resass;
using namespace resass::diff;

TEST(Occupancy, IsBoundByTheScarcestResource) {
  EXPECT_EQ(occupancyOf({90}, 256, 32, 1024).percent, 100U);
  EXPECT_EQ(occupancyOf({90}, 256, 33, 1024).blocks, 6U);
  EXPECT_EQ(occupancyOf({90}, 128, 255, 1024).blocks, 2U);
  EXPECT_EQ(occupancyOf({80}, 128, 32, 50176).blocks, 3U);
  EXPECT_EQ(occupancyOf({86}, 32, 16, 1024).blocks, 16U);
  EXPECT_EQ(occupancyOf({90}, 1024, 128, 1024).blocks, 0U);
}

TEST(Pairing, FindsTheLongestRunInOrder) {
  Pairing pairing(6, 6);
  for (auto [a, b] : {std::pair(0, 4), {1, 0}, {2, 1}, {4, 5}, {5, 2}})
    pairing.add(a, b);
  EXPECT_THAT(pairing.longestInOrder(), testing::ElementsAre(1, 2, 5));
}

TEST(JsonWriter, EscapesAndRepairsText) {
  JsonWriter json;
  json.object([&] {
    json["a"].text("\"\\\n\xc3\xa9\xff\xed\xa0\x80");
    json["b"].array(std::array{1, -2}, [&](int number) { json.number(number); });
  });
  EXPECT_EQ(json.take(), R"({"a":"\"\\\u000aé\ufffd\ufffd\ufffd\ufffd","b":[1,-2]})");
}

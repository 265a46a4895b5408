#include "support/Sha256.h"
#include "verify/cases/Compare.h"

#include <cmath>
#include <filesystem>
#include <fstream>
#include <gmock/gmock.h>

namespace resass::cases {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using enum ElementType;

auto failsWith(const std::string &message) {
  return testing::ThrowsMessage<InputError>(HasSubstr(message));
}

template <typename T>
Contents contentsOf(std::initializer_list<T> values) {
  const auto *start = reinterpret_cast<const uint8_t *>(values.begin());
  return {start, start + values.size() * sizeof(T)};
}

Array parseNpy(const std::string &header, const std::string &data) {
  return fromNpy(asBytes("\x93NUMPY" + std::string{1, 0, char(header.size()), 0} + header + data));
}

TEST(Elements, ShortFloatsRoundToNearestEven) {
  for (ElementType type : {F16, BF16})
    for (uint64_t bits = 0; std::isfinite(elementValue(type, bits + 1)); ++bits) {
      double value = elementValue(type, bits), middle = (value + elementValue(type, bits + 1)) / 2;
      ASSERT_EQ(floatBits(type, -value), bits | 0x8000);
      ASSERT_EQ(floatBits(type, std::nextafter(middle, 0)), bits);
      ASSERT_EQ(floatBits(type, middle), bits + bits % 2);
      ASSERT_EQ(floatBits(type, std::nextafter(middle, INFINITY)), bits + 1);
    }
  EXPECT_EQ(elementValue(F16, 0x7bff), 65504);
  EXPECT_EQ(elementValue(F16, 1), 0x1p-24);
  EXPECT_EQ(elementValue(BF16, 0xc049), -3.140625);
  EXPECT_EQ(floatBits(F16, 65520), 0x7c00);
  EXPECT_EQ(floatBits(BF16, 1e300), 0x7f80);
  EXPECT_EQ(floatBits(F16, NAN), 0x7e00);
}

TEST(Npy, WritesWhatNumPyWrites) {
  Contents file = toNpy(I16, {2}, contentsOf<int16_t>({1, -2}));
  EXPECT_EQ(asText(file).substr(10, 57),
            "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }");
  EXPECT_EQ(file.size(), 128 + 4);
  EXPECT_EQ(fromNpy(file).contents, contentsOf<int16_t>({1, -2}));
}

TEST(Npy, ReadsOtherOrders) {
  EXPECT_EQ(
      asText(
          parseNpy("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}", "adbecf").contents),
      "abcdef");
  Array scalar = parseNpy("{'shape': (), 'descr': '>f4', 'fortran_order': False}", "dcba");
  EXPECT_EQ(asText(scalar.contents), "abcd");
  EXPECT_EQ(parseNpy("{'descr': '<V2', 'fortran_order': False, 'shape': (1,)}", "ab").type, BF16);
}

TEST(Npy, RejectsDamage) {
  auto parsing = [](const std::string &type, const std::string &shape) {
    return [=] {
      parseNpy("{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape, "ab");
    };
  };
  EXPECT_THAT(parsing("'<f4'", "(1,)}"),
              failsWith("holds 2 bytes of elements, and its shape needs 4"));
  EXPECT_THAT(parsing("'<c8'", "(1,)}"), failsWith("element type 'c8'"));
  EXPECT_THAT(parsing("[('a', '<f4')]", "(1,)}"), failsWith("records"));
  EXPECT_THAT(parsing("'<f2'", "(4294967296, 4294967296)}"), failsWith("exceeds the limit"));
  EXPECT_THAT(parsing("'<f2'", "(1,"), failsWith("malformed"));
  Contents whole = toNpy(U8, {1}, Contents{7});
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_THROW(fromNpy(Bytes(whole).first(size)), InputError);
}

Contents generated(ElementType type, uint64_t count, Generator generator) {
  return Buffer{.type = type, .shape = {count}, .initial = generator}.initialContents();
}

TEST(Generators, GiveTheirDistributions) {
  using enum Generator::Kind;
  EXPECT_EQ(generated(I8, 3, {Sequence, 1, -1}), (Contents{1, 0, 255}));
  EXPECT_EQ(generated(F16, 1, {Constant, 1}), (Contents{0, 0x3c}));
  EXPECT_EQ(generated(F16, 1, {}), (Contents{255, 255}));
  Contents small = generated(U8, 1000, {Uniform, 3, 6});
  EXPECT_EQ(std::ranges::min(small), 3);
  EXPECT_EQ(std::ranges::max(small), 5);
  Contents shuffled = generated(U8, 200, {Permutation}),
           ordered = generated(U8, 200, {Sequence, 0, 1});
  EXPECT_NE(shuffled, ordered);
  EXPECT_TRUE(std::ranges::is_permutation(shuffled, ordered));

  constexpr int count = 100000;
  Contents normal = generated(F64, count, {Normal, 5, 2, 1});
  double sum = 0, squares = 0;
  for (int index = 0; index < count; ++index) {
    double deviation = load<double>(normal, 8 * index, "") - 5;
    sum += deviation;
    squares += deviation * deviation;
  }
  EXPECT_NEAR(sum / count, 0, 0.02);
  EXPECT_NEAR(squares / count, 4, 0.06);
}

// Saved cases hold only the seeds of their inputs, beside results computed from those inputs.
TEST(Generators, StayTheSame) {
  using enum Generator::Kind;
  // SplitMix64's first output for the state zero.
  EXPECT_EQ(generated(U64, 1, {Bits}), contentsOf<uint64_t>({0xe220a8397b1dcdaf}));
  Contents all;
  for (auto kind : {Uniform, Normal, Permutation})
    std::ranges::copy(generated(F64, 100, {kind, -1, 2, 7}), std::back_inserter(all));
  EXPECT_EQ(sha256(all).substr(0, 16), "ab11b49c470f38cd");
}

class Files : public testing::Test {
protected:
  void SetUp() override { ASSERT_TRUE(mkdtemp(folder.data())); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  Case read(const std::string &text) {
    std::ofstream(folder + "/c.json") << text;
    return readCase(folder + "/c.json");
  }
  Case read(const std::string &parameters, const std::string &buffers) {
    return read(head + R"("grid": 2, "block": [8, 4], "parameters": [)" + parameters +
                R"(], "buffers": [)" + buffers + "]}");
  }

  const std::string head = R"({"format": "resass-case", "version": 1, )";
  const std::string x = R"({"name": "x", "type": "f32", "shape": 4)";
  std::string folder = testing::TempDir() + "resass-XXXXXX";
};

TEST_F(Files, AreReadAsEditorsSaveThem) {
  Case launch =
      read("\xef\xbb\xbf" + head +
           "\r\n\t\"grid\": [3, 2],\r\n\"block\": 64, \"parameters\": [], \"buffers\": []}\r\n");
  EXPECT_EQ(launch.name, "c");
  EXPECT_THAT(launch.grid, ElementsAre(3, 2, 1));
  EXPECT_THAT(launch.block, ElementsAre(64, 1, 1));
}

TEST_F(Files, SayWhatIsWrong) {
  for (auto [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"[]", "c.json: it is not a case"},
           {"\xff\xfe{", "UTF-16"},
           {"{\n\n\"a\": 1,}", "in line 3"},
           {R"({"format": "resass-case", "version": 2})", "it has version 2"},
           {head + R"("gird": 1})", "unknown field 'gird'"},
           {head + R"("grid": 1, "grid": 2})", R"(has the field "grid" twice)"},
           {head + R"("grid": [1, 0]})", "grid is not within"},
           {head + R"("grid": 1, "block": [64, 32]})", "more than 1024 threads"}})
    EXPECT_THAT([&] { read(text); }, failsWith(message));
  for (auto [parameter, message] : std::vector<std::pair<std::string, std::string>>{
           {R"({"i8": 128})", "parameters[0].i8 does not fit i8"},
           {R"({"i8": -129})", "does not fit"},
           {R"({"u64": -1})", "does not fit"},
           {R"({"f16": 1e5})", "does not fit"},
           {R"({"u8": "0x100"})", "does not fit"},
           {R"({"i32": 1.5})", "is not an integer"},
           {R"({"int": 1})", "unknown field 'int'"},
           {R"({"i32": 1, "f32": 1})", "exactly one value"},
           {R"({"bytes": "abc"})", "pairs of hexadecimal digits"},
           {R"({"pointer": "y"})", "names no buffer"},
           {R"({"pointer": "x", "plus_bytes": 17})", "past the end of the buffer"}})
    EXPECT_THAT([&] { read(parameter, x + "}"); }, failsWith(message));
  std::ofstream(folder + "/i.npy") << asText(toNpy(I32, {4}, Contents(16)));
  for (auto [rest, message] : std::vector<std::pair<std::string, std::string>>{
           {"}, " + x + "}", "buffers[1] repeats the name 'x'"},
           {R"(, "role": "out"})", "is not one of input, output, scratch"},
           {R"(, "tolerance": {}})", R"(without "role": "output")"},
           {R"(, "generate": {"kind": "normal"}})", "buffers[0].generate lacks 'seed'"},
           {R"(, "generate": {"kind": "bits", "low": 1}})", "unknown field 'low'"},
           {R"(, "file": "absent.npy"})", "absent.npy: can't read the file"},
           {R"(, "file": "i.npy"})", "holds i32 [4], and the buffer is f32 [4]"}})
    EXPECT_THAT([&] { read("", x + rest); }, failsWith(message));
}

TEST_F(Files, ComeBackAsWritten) {
  Case launch{.name = "k", .kernel = "kernel", .grid = {5, 6, 7}, .dynamicSharedBytes = 9};
  launch.buffers = {
      {"a", BF16, {1, 2}, Contents{1, 2, 3, 4}, Buffer::Role::Output, {{0.5, 0.25}}, Contents(4)},
      {"b", F32, {9}, Generator{Generator::Kind::Normal, 0.1, 3, ~0ULL}, Buffer::Role::Scratch}};
  launch.buffers[0].tolerance->isFiniteOnly = true;
  launch.buffers[1].variable = "table";
  launch.parameters = {{Scalar{I8, 0x80}},     {Scalar{F32, 0x7fc00123}}, {Scalar{F64, 1ULL << 63}},
                       {Scalar{U64, ~0ULL}},   {Pointer{1, 8}},           {Pointer{}},
                       {Contents{1, 0xab}, 60}};
  writeCases(folder + "/new", {&launch, 1});
  ASSERT_THAT(casePaths(folder + "/new"), ElementsAre(folder + "/new/k.json"));
  Case back = readCase(folder + "/new/k.json");
  Function kernel{.parameterBytes = 64};
  uint64_t addresses[] = {0x100, 0x200};
  EXPECT_EQ(packParameters(back, kernel, addresses), packParameters(launch, kernel, addresses));
  EXPECT_EQ(initialContents(back), initialContents(launch));
  EXPECT_EQ(back.grid, launch.grid);
  EXPECT_EQ(back.buffers[0].type, BF16);
  EXPECT_EQ(back.buffers[0].expected, Contents(4));
  EXPECT_EQ(back.buffers[0].tolerance->relative, 0.25);
  EXPECT_TRUE(back.buffers[0].tolerance->isFiniteOnly);
  EXPECT_EQ(back.buffers[1].role, Buffer::Role::Scratch);
  EXPECT_EQ(back.buffers[1].variable, "table");
}

TEST_F(Files, AppearTogetherOrNotAtAll) {
  std::filesystem::create_directory(folder + "/b.json");
  std::vector<Case> two{{.name = "a"}, {.name = "b"}};
  EXPECT_THAT([&] { writeCases(folder, two); }, failsWith("b.json"));
  EXPECT_FALSE(std::filesystem::exists(folder + "/a.json"));
}

TEST_F(Files, ParametersFitTheKernel) {
  Function kernel{.parameterBytes = 20, .parameters = {{0, 1}, {8, 8}, {16, 4}}};
  auto pack = [&](const std::string &parameters) {
    uint64_t address = 0x500;
    return packParameters(read(parameters, x + "}"), kernel, {&address, 1});
  };
  EXPECT_EQ(pack(R"({"u8": true}, {"pointer": "x", "plus_bytes": 4}, {"f32": "-inf"})"),
            contentsOf<uint32_t>({1, 0, 0x504, 0, 0xff800000}));
  EXPECT_EQ(pack(R"({"offset": 12, "i16": -1}, {"bytes": "01 02"})"),
            contentsOf<uint32_t>({0, 0, 0, 0x0201ffff, 0}));
  EXPECT_THAT(
      [&] { pack(R"({"u8": 1}, {"i64": 1})"); },
      failsWith("no value for the kernel's parameter 2; the kernel's parameters have 1, 8, 4"));
  EXPECT_THAT([&] { pack(R"({"i32": 1})"); }, failsWith("is not within one parameter"));
  EXPECT_THAT([&] { pack(R"({"offset": 16, "i64": 1})"); }, failsWith("lies past the end"));
  EXPECT_THAT([&] { pack(R"({"u8": 1}, {"offset": 0, "u8": 1})"); }, failsWith("overlaps"));
}

TEST(Comparison, GivesTheFirstElementAndBothValues) {
  Case launch{.buffers = {{"out", F32, {2, 2}, {}, Buffer::Role::Output}}};
  Results first{contentsOf({1.F, 2.F, 3.F, 0.F})}, second{contentsOf({1.F, 2.F, 3.5F, -0.F})};
  EXPECT_FALSE(compareResults(launch, first, first));
  EXPECT_EQ(
      describe(launch, *compareResults(launch, first, second), "old", "new"),
      "out[1, 0]: old 3 (0x40400000), new 3.5 (0x40600000); 2 of 4 elements differ, by up to 0.5");
  EXPECT_FALSE(findChangedInput(launch, first, second));
  launch.buffers[0].expected = first[0];
  EXPECT_TRUE(compareWithExpected(launch, second));
  launch.buffers[0].role = Buffer::Role::Input;
  EXPECT_TRUE(findChangedInput(launch, first, second));
  launch.buffers[0].role = Buffer::Role::Scratch;
  EXPECT_FALSE(compareResults(launch, first, second));
}

TEST(Comparison, ToleratesNeitherPoisonNorInfinity) {
  Case launch{.buffers = {{"out", F32, {1}, {}, Buffer::Role::Output, {{0.25, 0.125}}}}};
  auto agree = [&](float first, float second) {
    return !compareResults(launch, {contentsOf({first})}, {contentsOf({second})});
  };
  EXPECT_TRUE(agree(2, 2.5));
  EXPECT_FALSE(agree(2, 2.51));
  EXPECT_TRUE(agree(NAN, -NAN));
  EXPECT_FALSE(agree(1, NAN));
  EXPECT_FALSE(agree(INFINITY, 1));
  EXPECT_FALSE(agree(NAN, std::bit_cast<float>(~0U)));

  launch.buffers[0].tolerance->isFiniteOnly = true;
  EXPECT_TRUE(agree(INFINITY, 1));
  EXPECT_TRUE(agree(NAN, 1));
  EXPECT_FALSE(agree(1, NAN));
  EXPECT_FALSE(agree(NAN, std::bit_cast<float>(~0U)));
  EXPECT_FALSE(agree(std::bit_cast<float>(~0U), 1));
}

} // namespace
} // namespace resass::cases

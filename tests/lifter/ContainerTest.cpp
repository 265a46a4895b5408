#include "lifter/container/Library.h"
#include "lifter/container/Limits.h"
#include "lifter/container/Slices.h"
#include "tests/lifter/TestFiles.h"

#include <format>
#include <gmock/gmock.h>
#include <lz4.h>
#include <zstd.h>

using namespace resass;
using namespace resass::test;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

static const File codeA(64, 0xaa), codeB(32, 0xbb);

static auto rejects(const char *words) { return ThrowsMessage<InputError>(HasSubstr(words)); }

static FatbinEntry compressed(const File &cubin, Compression compression) {
  File packed(cubin.size() + 1024);
  bool isZstd = compression == Compression::Zstd;
  packed.resize(isZstd ? ZSTD_compress(packed.data(), packed.size(), cubin.data(), cubin.size(), 1)
                       : LZ4_compress_default(reinterpret_cast<const char *>(cubin.data()),
                                              reinterpret_cast<char *>(packed.data()), cubin.size(),
                                              packed.size()));
  return {.payload = packed, .flags = isZstd ? 0x8000U : 0x2000U, .unpackedSize = cubin.size()};
}

static File mixedFatbin() {
  return makeFatbin({{makeCubin({{"plain", codeA}})},
                     {.payload = File(24, ' '), .kind = 1},
                     compressed(makeCubin({{"lz4", codeA}}), Compression::Lz4),
                     compressed(makeCubin({{"zstd", codeB}}), Compression::Zstd)});
}

static std::vector<std::string> namesIn(const File &file) {
  std::vector<std::string> names;
  Library(file).forEachImage({}, [&](const LoadedImage &image) {
    for (const Function &function : image.cubin.functions)
      names.push_back(function.name);
  });
  return names;
}

TEST(Container, ReadsTheArchitectureOfBothAbis) {
  for (uint8_t abi : {7, 8})
    for (const char *name : {"sm_80", "sm_90", "sm_90a"}) {
      File file = makeCubin({{"k", codeA}}, *Architecture::parse(name), abi);
      EXPECT_EQ(Cubin(file).architecture.name(), name);
    }
  EXPECT_THROW(Cubin(makeCubin({}, {90}, 9)), Decline);
}

TEST(Container, MixesCompressionsInOneFatbin) {
  EXPECT_THAT(namesIn(mixedFatbin()), ElementsAre("plain", "lz4", "zstd"));
}

TEST(Container, GivesTheArchitectureAndTextOfPtx) {
  const std::string ptx = "//\n.version 8.0\n.target sm_90a\n";
  File text(ptx.begin(), ptx.end());
  FatbinEntry packed = compressed(text, Compression::Zstd);
  packed.kind = 1;
  packed.flags |= 0x100000;
  File file = makeFatbin({{text, 80, 1}, {makeCubin({{"k", codeA}})}, packed, {File(8), 90, 8}});
  std::vector<std::string> found;
  for (const File *holder : {&file, &text})
    for (const Image &image : findEntries(*holder)) {
      found.push_back(image.architectureName() + " " + std::to_string(image.number));
      EXPECT_TRUE(image.kind != CodeKind::Ptx || image.text() == ptx);
    }
  EXPECT_THAT(found,
              ElementsAre("compute_80 1", "sm_90 1", "compute_90a 2", "lto_90 1", "compute_90a 1"));
}

TEST(Container, FindsPaddedFatbinsInAnArchivesObjects) {
  File fatbins = makeFatbin({{makeCubin({{"first", codeA}})}});
  fatbins.resize(fatbins.size() + 24);
  std::ranges::copy(makeFatbin({{makeCubin({{"second", codeA}})}}), std::back_inserter(fatbins));
  std::string archive = "!<arch>\n";
  for (const File &member :
       {File(3, 'x'), makeHostObject(fatbins), makeHostObject(mixedFatbin(), "__nv_relfatbin")})
    archive += std::format("{:48}{:<10}`\n{}{}", "member/", member.size(), asText(member),
                           member.size() % 2 ? "\n" : "");
  EXPECT_THAT(namesIn(File(archive.begin(), archive.end())),
              ElementsAre("first", "second", "plain", "lz4", "zstd"));
}

TEST(Container, FindsCodeAmongAHostFilesData) {
  File cut = mixedFatbin();
  cut.resize(100);
  // The fatbin's first bytes lie on both sides of the first MiB.
  File data((1 << 20) - 2 - cut.size(), 'x');
  for (const File &part :
       {cut, mixedFatbin(), File(3), makeHostObject({}), makeCubin({{"bare", codeA}}), cut})
    std::ranges::copy(part, std::back_inserter(data));
  File file = makeHostObject(data, ".rodata");
  EXPECT_THAT(namesIn(file), ElementsAre("plain", "lz4", "zstd", "bare"));
  EXPECT_EQ(findImages(file).back().size, makeCubin({{"bare", codeA}}).size());
}

TEST(Container, RefusesDataThatIsFullOfFalseStarts) {
  File start = makeCubin({}), data;
  start.resize(sizeof(elf::Header));
  store<uint16_t>(start, offsetof(elf::Header, sectionCount), 60000, "the count");
  for (int i = 0; i < 40; ++i)
    std::ranges::copy(start, std::back_inserter(data));
  EXPECT_THAT([&] { namesIn(makeHostObject(data, ".data")); }, rejects("lead to no code"));
}

TEST(Container, NamesAFunctionThatHasNoName) {
  EXPECT_THAT(namesIn(makeCubin({{"", codeA}})), ElementsAre("section4"));
}

TEST(Container, RejectsEveryTruncation) {
  for (const File &whole :
       {makeCubin({{"k", codeA}}), makeHostObject(mixedFatbin()), mixedFatbin()})
    for (size_t size = 0; size < whole.size(); ++size)
      EXPECT_THROW(namesIn(File(whole.begin(), whole.begin() + size)), InputError) << size;
}

TEST(Container, RefusesSizesPastTheLimitsBeforeAllocating) {
  FatbinEntry entry = compressed(makeCubin({{"k", codeA}}), Compression::Zstd);
  auto read = [&] { namesIn(makeFatbin({entry})); };
  entry.unpackedSize += 1;
  EXPECT_THAT(read, rejects("does not decompress to its stated size"));
  entry.unpackedSize = limits::imageBytes;
  EXPECT_THAT(read, rejects("impossible size"));
  EXPECT_THAT([&] { namesIn(makeFatbin(std::vector(65, entry))); }, rejects("size of all images"));
  entry.unpackedSize += 1;
  EXPECT_THAT(read, rejects("exceeds the limit of 1073741824"));
  EXPECT_THAT([] { namesIn(makeFatbin(std::vector<FatbinEntry>(limits::images + 1))); },
              rejects("the number of images"));
  EXPECT_THAT([] { namesIn(makeCubin({{std::string(limits::nameBytes + 1, 'n'), codeA}})); },
              rejects("a name"));
}

TEST(Layout, KeepsBytesThatNoSectionOwns) {
  File file = makeCubin({{"k", codeA}});
  file.insert(file.end(), {0, 0, 7, 0});
  EXPECT_EQ(elf::Layout(elf::File(file)).write(), file);
}

TEST(Layout, MovesWhatFollowsAResizedSection) {
  File file = makeCubin({{"a", codeA}, {"b", codeB}});
  elf::Layout layout{elf::File(file)};
  elf::Layout::Section &a = layout.sections[4], &b = layout.sections[5];
  layout.header.segmentsOffset = std::exchange(layout.size, layout.size + sizeof(elf::Segment));
  layout.header.segmentSize = sizeof(elf::Segment);
  layout.segments.push_back({.offset = a.offset, .fileSize = 96, .memorySize = 100});
  b.alignment = 128;
  a.contents.resize(80, 0xcc);

  File grown = layout.write();
  elf::File result(grown);
  EXPECT_EQ(result.sections[4].size, 80U);
  EXPECT_EQ(result.sections[5].offset, b.offset + 128);
  EXPECT_TRUE(std::ranges::equal(result.sections[5].contents, codeB));
  EXPECT_EQ(result.segments()[0].fileSize, 96U + 128);
  EXPECT_EQ(result.segments()[0].memorySize, 100U + 128);
}

class Selecting : public testing::Test {
protected:
  static FatbinEntry entry(const std::vector<Kernel> &kernels, Architecture architecture) {
    return {makeCubin(kernels, architecture), architecture.sm};
  }
  unsigned imageOf(const char *kernel, const char *arch = "", std::optional<unsigned> image = {}) {
    return library.selectFunction({kernel, Architecture::parse(arch), image}).image->number;
  }

  File file = makeFatbin(
      {entry({{"add", codeA}, {"add_wide", codeA}, {"old", codeA}}, {80}),
       entry({{"add", codeB}, {"copy", codeA}, {"clash", codeA}}, {90}),
       entry({{"copy", codeA}, {"clash", codeB}, {"old_help", codeA, true}}, {90}),
       entry({{"wgmma", codeA}}, {90, true}), entry({{"add", codeA}, {"future", codeA}}, {120})});
  Library library{file, [](std::string_view name) { return "ns::" + std::string(name) + "()"; }};
};

TEST_F(Selecting, TakesTheNewestSupportedArchitecture) {
  EXPECT_EQ(imageOf("add"), 2U);
  EXPECT_EQ(imageOf("add", "sm_80"), 1U);
  EXPECT_EQ(imageOf("future"), 5U);
  EXPECT_EQ(imageOf("wgmma", "sm_90"), 4U);
  EXPECT_THAT([&] { imageOf("add", "sm_90a"); }, rejects("no kernel matches 'add' for sm_90a"));
  EXPECT_THAT([&] { imageOf("add", "sm_86"); }, rejects("only for sm_80 sm_90 sm_120"));
}

TEST_F(Selecting, MatchesPartsOfEitherName) {
  EXPECT_EQ(imageOf("wide"), 1U);
  EXPECT_EQ(imageOf("ns::copy("), 2U);
  EXPECT_THAT([&] { imageOf("ad"); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("2 kernels match"),
                                              HasSubstr("\n  add_wide"), Not(HasSubstr("copy")))));
}

TEST_F(Selecting, PrefersKernelsToDeviceFunctions) {
  EXPECT_EQ(imageOf("ol"), 1U);
  EXPECT_EQ(imageOf("help"), 3U);
}

TEST_F(Selecting, NeedsAnImageOnlyWhereCopiesDiffer) {
  EXPECT_EQ(imageOf("copy"), 2U);
  EXPECT_THAT([&] { imageOf("clash"); }, rejects("images 2, 3; pick one with --image"));
  EXPECT_EQ(imageOf("clash", "", 3), 3U);
  EXPECT_THAT([&] { imageOf("clash", "", 6); }, rejects("the file has 5"));
}

TEST(Slices, ListALibraryWithoutReadingItsCode) {
  struct CountingSource : MemorySource {
    using MemorySource::MemorySource;
    void read(uint64_t offset, std::span<uint8_t> into) const override {
      bytesRead += into.size();
      MemorySource::read(offset, into);
    }
    mutable size_t bytesRead = 0;
  };
  const File large(1 << 20, 0xcc);
  File file = makeHostObject(makeFatbin({{makeCubin({{"large", large}, {"small", codeB}})}}));
  CountingSource source(file);
  std::vector<ImagePlace> places = locateImages({&source, 0, file.size()});
  ASSERT_EQ(places.size(), 1U);
  File tables;
  elf::readTables(places[0].stored, tables);
  Cubin cubin(tables);
  ASSERT_EQ(cubin.functions.size(), 2U);
  EXPECT_EQ(cubin.functions[0].name, "large");
  EXPECT_TRUE(cubin.functions[0].isKernel);
  EXPECT_EQ(cubin.functions[0].code.size(), large.size());
  EXPECT_LT(source.bytesRead, large.size() / 100);
}

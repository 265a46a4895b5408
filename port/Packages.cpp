#include "port/Packages.h"

#include "lifter/container/Archive.h"
#include "lifter/container/Fatbin.h"
#include "lifter/container/Limits.h"
#include "port/Zip.h"
#include "support/InputFile.h"

#include <filesystem>

using namespace resass;
using namespace resass::port;
namespace fs = std::filesystem;

static bool startsWithAny(Bytes file, std::initializer_list<std::string_view> magics) {
  return std::ranges::any_of(magics, [&](auto magic) { return asText(file).starts_with(magic); });
}

bool port::isPackage(Bytes file) {
  constexpr size_t tarMagicOffset = 257;
  constexpr std::string_view gzip = "\x1f\x8b", bzip2 = "BZh", xz = "\xfd\x37zXZ",
                             zstd = "\x28\xb5\x2f\xfd";
  return isZip(file) || startsWithAny(file, {gzip, bzip2, xz, zstd}) ||
         (!elf::hasMagic(file) &&
          startsWithAny(file.subspan(std::min(file.size(), tarMagicOffset)), {"ustar"}));
}

bool port::holdsCode(Bytes file) {
  MemorySource source(file);
  return startsWithAny(file, {"\177ELF\2\1", fatbin::magic, ar::magic}) &&
         !locateEntries({&source, 0, file.size()}).empty();
}

namespace {
class Gatherer {
public:
  void addFile(Bytes file) {
    if (!holdsCode(file))
      return;
    if (!asText(file).starts_with(ar::magic))
      return append(file);
    MemorySource source(file);
    ar::forEachMember({&source, 0, file.size()}, [&](const ar::Member &member) {
      append(file.subspan(member.contents.offset, member.contents.size));
    });
  }

  /// A conda package is a zip file of tar files. Other packages inside are data.
  void addPackage(Bytes file, bool isInner = false) {
    forEachMember(file, budget, [&](const ZipMember &member) {
      if (!isInner && member.name.ends_with(".tar.zst"))
        addPackage(member.contents, true);
      else
        addFile(member.contents);
    });
  }

  Blob archive{ar::magic.begin(), ar::magic.end()};

private:
  void append(Bytes contents) {
    constexpr uint64_t mostBytes = 8ULL << 30;
    limits::check(archive.size() + contents.size(), mostBytes, "the size of all files with code");
    std::string header(ar::headerSize - 2, ' '), size = std::to_string(contents.size());
    header.replace(ar::sizeOffset, size.size(), size).append("`\n");
    archive.insert(archive.end(), header.begin(), header.end());
    archive.insert(archive.end(), contents.begin(), contents.end());
    archive.resize(archive.size() + contents.size() % 2);
  }

  PackageBudget budget;
};
} // namespace

Blob port::gatherPackage(Bytes file) {
  Gatherer gatherer;
  gatherer.addPackage(file);
  return std::move(gatherer.archive);
}

Blob port::gatherFolder(const std::string &path) try {
  constexpr uint64_t mostFiles = 1 << 20;
  std::vector<fs::path> files;
  for (uint64_t count = 0;
       const fs::directory_entry &entry : fs::recursive_directory_iterator(path)) {
    limits::check(++count, mostFiles, "the number of files");
    if (!entry.is_symlink() && entry.is_regular_file() && entry.file_size())
      files.push_back(entry.path());
  }
  // The images' numbers must not depend on the file system.
  std::ranges::sort(files);
  Gatherer gatherer;
  for (const fs::path &file : files)
    naming(file.lexically_relative(path), [&] { gatherer.addFile(InputFile(file).bytes()); });
  return std::move(gatherer.archive);
} catch (const fs::filesystem_error &error) {
  throw InputError("can't read " + error.path1().string() + ": " + error.code().message());
}

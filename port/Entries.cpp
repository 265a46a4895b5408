#include "port/Entries.h"

#include "lifter/container/Fatbin.h"
#include "lifter/container/Limits.h"

#include <lz4hc.h>
#include <zstd.h>

using namespace resass;
using namespace resass::port;

static Blob compress(Compression compression, Bytes bytes) {
  limits::check(bytes.size(), limits::imageBytes, "the size of an image");
  if (compression == Compression::None)
    return {bytes.begin(), bytes.end()};
  constexpr int level = 9;
  Blob packed(std::max<size_t>(ZSTD_compressBound(bytes.size()), LZ4_compressBound(bytes.size())));
  size_t size = compression == Compression::Zstd
                    ? ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), level)
                    : LZ4_compress_HC(reinterpret_cast<const char *>(bytes.data()),
                                      reinterpret_cast<char *>(packed.data()), bytes.size(),
                                      packed.size(), level);
  if (!size || size > packed.size())
    throw std::bad_alloc();
  packed.resize(size);
  return packed;
}

static void padToWords(Blob &bytes) { bytes.resize((bytes.size() + 7) / 8 * 8); }

/// Appends the payload to `entry`, which is a header. Compressed code states its own size, so it
/// can be padded to `room`, and then nothing else has to move.
static Blob withPayload(Blob entry, Compression compression, const Cubin &cubin, uint64_t room) {
  auto header = load<fatbin::Entry>(entry, 0, "a fatbin entry");
  header.headerSize = entry.size();
  header.minorVersion = cubin.elf.header.abiVersion;
  Blob payload = compress(compression, cubin.bytes());
  entry.insert(entry.end(), payload.begin(), payload.end());
  padToWords(entry);
  if (compression != Compression::None) {
    header.flags |= compression == Compression::Zstd ? header.Zstd : header.Lz4;
    header.compressedSize = payload.size();
    header.unpackedSize = cubin.bytes().size();
    entry.resize(std::max<uint64_t>(entry.size(), room));
  }
  header.size = entry.size() - header.headerSize;
  store(entry, 0, header, "a fatbin entry");
  return entry;
}

static Blob headerFor(const Cubin &cubin) {
  constexpr uint64_t linux64 = 0x11, blackwellFlag = 0x1000000;
  Architecture architecture = cubin.architecture;
  fatbin::Entry header{.kind = fatbin::Entry::Cubin,
                       .version = 0x101,
                       .majorVersion = 1,
                       .sm = architecture.sm,
                       .flags = linux64 | (architecture.specific ? fatbin::Entry::Specific : 0U)};
  const elf::Section *compatibility = cubin.elf.find(".nv.compat");
  if (architecture.sm < 100 || !compatibility)
    return blobOf(header);
  // From Blackwell on, the header repeats the cubin's attributes of compatibility, behind a zero.
  header.flags |= blackwellFlag;
  header.optionsOffset = sizeof header;
  Blob bytes = blobOf(header);
  std::array<uint32_t, 2> place{sizeof header + sizeof place,
                                static_cast<uint32_t>(compatibility->size)};
  std::ranges::copy(blobOf(place), std::back_inserter(bytes));
  bytes.push_back(0);
  std::ranges::copy(compatibility->contents, std::back_inserter(bytes));
  padToWords(bytes);
  return bytes;
}

static void growFatbin(Bytes file, const Module &module, int64_t bytes, Splices &splices) {
  auto header = load<fatbin::Header>(file, module.range.offset, "a fatbin header");
  header.size += bytes;
  splices.add({module.range.offset, sizeof header}, blobOf(header));
}

void port::requireMovable(const Module &module) {
  if (module.isFixed)
    throw Decline("immovable-fatbin",
                  "The code is in an array of the program's own, which can't grow.");
  if (module.isUnregistered)
    throw Decline("immovable-fatbin", "The fatbin isn't registered with the CUDA runtime, so "
                                      "resass can't tell how the program finds it.");
}

void port::addImage(Bytes file, const Module &module, const Module::Entry &like, const Cubin &cubin,
                    Splices &splices) {
  requireMovable(module);
  if (!module.isFatbin)
    return replaceImage(file, module, like, cubin, splices);
  Blob entry = withPayload(headerFor(cubin), like.image.compression, cubin, 0);
  growFatbin(file, module, entry.size(), splices);
  splices.add({module.range.end(), 0}, std::move(entry));
}

void port::replaceImage(Bytes file, const Module &module, const Module::Entry &old,
                        const Cubin &cubin, Splices &splices) {
  Blob entry(cubin.bytes().begin(), cubin.bytes().end());
  if (module.isFatbin) {
    const uint8_t *header = file.data() + old.range.offset;
    entry = withPayload(Blob(header, old.image.stored.data()), old.image.compression, cubin,
                        old.range.size);
  }
  int64_t growth = entry.size() - old.range.size;
  if (!module.isFixed || growth > 0)
    requireMovable(module);
  if (module.isFatbin)
    growFatbin(file, module, growth, splices);
  Range replaced = old.range;
  if (module.isFixed) {
    // The entries behind it move up, and zeros fill the array.
    replaced.size = module.range.end() - replaced.offset;
    entry.insert(entry.end(), file.begin() + old.range.end(), file.begin() + replaced.end());
    entry.resize(replaced.size);
  }
  splices.add(replaced, std::move(entry));
}

#include "lifter/container/Arrays.h"

#include "lifter/container/Fatbin.h"
#include "lifter/container/Limits.h"

using namespace resass;

uint64_t ArrayFinder::measureFatbin(Extent bytes) {
  if (bytes.size < sizeof(fatbin::Header))
    return 0;
  auto header = bytes.load<fatbin::Header>(0, "a fatbin header");
  if (header.version != 1 || header.headerSize != sizeof header || !header.size ||
      header.size > bytes.size - sizeof header)
    return 0;
  uint64_t end = sizeof header + header.size;
  for (uint64_t offset = sizeof header; offset < end; ++headers) {
    if (end - offset < sizeof(fatbin::Entry))
      return 0;
    auto entry = bytes.load<fatbin::Entry>(offset, "a fatbin entry");
    if (entry.headerSize < sizeof entry || entry.headerSize > end - offset ||
        entry.size > end - offset - entry.headerSize || entry.compressedSize > entry.size)
      return 0;
    offset += entry.headerSize + entry.size;
  }
  return end;
}

uint64_t ArrayFinder::measureCubin(Extent bytes) try {
  auto header = bytes.load<elf::Header>(0, "the ELF header");
  if (header.machine != elf::cudaMachine || header.abiVersion < 7 || !header.sectionsOffset)
    return 0;
  headers += header.sectionCount ? header.sectionCount : limits::sections;
  return elf::measure(bytes);
} catch (const InputError &) {
  return 0;
}

void ArrayFinder::scan(Extent data, const std::function<void(Extent)> &visit,
                       const std::function<void()> &afterPiece) {
  constexpr uint64_t pieceBytes = 1 << 20;
  constexpr std::string_view elfMagic = "\177ELF";
  auto from = [&](uint64_t offset) { return data.slice(offset, data.size - offset, "an array"); };
  uint64_t end = 0;
  for (uint64_t base = 0; base < data.size; base = std::max(base + pieceBytes, end)) {
    std::string piece = from(base).head(pieceBytes + elfMagic.size() - 1);
    std::vector<std::pair<uint64_t, bool>> starts;
    for (std::string_view magic : {fatbin::magic, elfMagic})
      for (size_t at = piece.find(magic); at != piece.npos; at = piece.find(magic, at + 1))
        starts.emplace_back(base + at, magic == fatbin::magic);
    std::ranges::sort(starts);
    for (auto [start, isFatbin] : starts) {
      if (start < end)
        continue;
      headers = 1;
      if (uint64_t size = isFatbin ? measureFatbin(from(start)) : measureCubin(from(start))) {
        visit(data.slice(start, size, "an array"));
        end = start + size;
      } else {
        limits::check(wastedHeaders += headers, limits::falseHeaders,
                      "the number of headers in the data that lead to no code");
      }
    }
    if (afterPiece)
      afterPiece();
  }
}

// In a shared library or an executable nothing can move. So a section that has changed its size is
// written again in a new segment at the end, and the wrappers point there.

#include "lifter/container/Limits.h"
#include "port/Rewrite.h"

#include <algorithm>
#include <map>

using namespace resass;
using namespace resass::port;

static constexpr uint32_t loadedSegment = 1, tableSegment = 6;

static uint64_t roundUp(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

std::vector<Wrapper> port::readWrappers(const elf::File &file) {
  constexpr uint32_t wrapperMagic = 0x466243b1, linkedVersion = 2, pointerOffset = 8;
  const elf::Section *section = file.find(".nvFatBinSegment");
  if (!section)
    return {};
  std::map<uint64_t, Wrapper> byPointer;
  Bytes table = section->contents;
  for (uint64_t at = 0; at + pointerOffset + 8 <= table.size(); at += 8)
    if (load<uint32_t>(table, at, "a wrapper") == wrapperMagic)
      byPointer[section->address + at + pointerOffset] = {
          load<uint32_t>(table, at + 4, "a wrapper") == linkedVersion,
          load<uint64_t>(table, at + pointerOffset, "a wrapper"),
          {section->offset + at + pointerOffset}};
  uint64_t relocationBytes = 0;
  for (const elf::Section &list : file.sections) {
    if (list.type != elf::RelocationsWithAddends || !isLoaded(list))
      continue;
    relocationBytes += list.size;
    if (relocationBytes > file.bytes.size())
      throw InputError("corrupt: the file's sections overlap");
    for (uint64_t at = 0; at < list.size; at += sizeof(elf::Relocation)) {
      auto entry = load<elf::Relocation>(list.contents, at, "a relocation");
      auto found = byPointer.find(entry.offset);
      if (found == byPointer.end())
        continue;
      found->second.address = entry.addend;
      found->second.holders.push_back(list.offset + at + offsetof(elf::Relocation, addend));
      // The loader may find a symbol in any library.
      if (entry.symbol)
        byPointer.erase(found);
    }
  }
  std::vector<Wrapper> wrappers;
  wrappers.reserve(byPointer.size());
  for (auto &[pointer, wrapper] : byPointer)
    wrappers.push_back(std::move(wrapper));
  return wrappers;
}

/// The new segment begins with the table of segments, which has no room where it is. Before 5.18,
/// Linux takes the table's address to be its offset from the first segment's. So the new segment
/// keeps that distance between its address and its offset.
static elf::Segment placeSegment(const elf::File &file, const std::vector<elf::Segment> &segments) {
  constexpr uint64_t page = 1 << 16, readable = 4;
  auto first = std::ranges::find(segments, loadedSegment, &elf::Segment::type);
  if (first == segments.end())
    throw InputError("corrupt: the file has no segment to load");
  limits::check(segments.size() + 1, elf::firstReservedIndex, "the number of segments");
  uint64_t distance = first->virtualAddress - first->offset, end = file.bytes.size();
  for (const elf::Segment &segment : segments)
    if (segment.type == loadedSegment)
      end = std::max(end, segment.virtualAddress + segment.memorySize - distance);
  limits::check(end - file.bytes.size(), limits::imageBytes,
                "the size of the program's zeroed memory");
  uint64_t offset = roundUp(end, page);
  return {.type = loadedSegment,
          .flags = readable,
          .offset = offset,
          .virtualAddress = offset + distance,
          .physicalAddress = offset + distance,
          .alignment = std::min(page, first->alignment)};
}

static void writeSegments(std::vector<elf::Segment> segments, const elf::Segment &added,
                          elf::Header header, Blob &out) {
  // Loaded segments are listed in the order of their addresses.
  segments.insert(
      std::ranges::find(segments.rbegin(), segments.rend(), loadedSegment, &elf::Segment::type)
          .base(),
      added);
  for (uint64_t at = added.offset; elf::Segment segment : segments) {
    if (segment.type == tableSegment) {
      segment.offset = added.offset;
      segment.virtualAddress = segment.physicalAddress = added.virtualAddress;
      segment.fileSize = segment.memorySize = segments.size() * sizeof segment;
    }
    store(out, std::exchange(at, at + sizeof segment), segment, "a segment");
  }
  header.segmentsOffset = added.offset;
  header.segmentCount = segments.size();
  store(out, 0, header, "the ELF header");
}

Blob port::rewriteLinked(const elf::File &file, const std::vector<ChangedSection> &sections) {
  constexpr uint64_t sectionAlignment = 256;
  std::vector<elf::Segment> segments = file.segments();
  elf::Segment added = placeSegment(file, segments);
  uint64_t tableEnd = added.offset + (segments.size() + 1) * sizeof added, size = tableEnd;
  for (const ChangedSection &section : sections)
    size += sectionAlignment + section.splices.moved(file.sections[section.index].size);
  Blob out;
  out.reserve(size);
  out.assign(file.bytes.begin(), file.bytes.end());
  out.resize(tableEnd);

  std::vector<Wrapper> wrappers = readWrappers(file);
  auto symbols = std::ranges::find(file.sections, elf::SymbolTable, &elf::SectionHeader::type);
  for (const ChangedSection &section : sections) {
    const elf::Section &old = file.sections[section.index];
    if (section.splices.movesNothing()) {
      section.splices.overwrite(std::span(out).subspan(old.offset, old.size));
      continue;
    }
    elf::SectionHeader moved = old;
    moved.offset = roundUp(out.size(), sectionAlignment);
    moved.address = added.virtualAddress + (moved.offset - added.offset);
    out.resize(moved.offset);
    section.splices.appendResult(old.contents, out);
    moved.size = out.size() - moved.offset;
    store(out, file.header.sectionsOffset + section.index * sizeof moved, moved, "a section");
    for (const Wrapper &wrapper : wrappers)
      if (uint64_t inside = wrapper.address - old.address; inside < old.size)
        for (uint64_t holder : wrapper.holders)
          store(out, holder, moved.address + section.splices.moved(inside), "a wrapper");
    if (symbols != file.sections.end())
      moveSymbols(file, section, moved.address,
                  std::span(out).subspan(symbols->offset, symbols->size));
  }
  added.fileSize = added.memorySize = out.size() - added.offset;
  writeSegments(std::move(segments), added, file.header, out);
  return out;
}

#include "lifter/container/Layout.h"

#include "lifter/container/Limits.h"

#include <algorithm>
#include <map>

using namespace resass;
using namespace resass::elf;

Layout::Layout()
    : header{.magic = {0x7f, 'E', 'L', 'F'},
             .wordSize = 2,
             .byteOrder = 1,
             .identVersion = 1,
             .machine = cudaMachine,
             .headerSize = sizeof(Header),
             .sectionSize = sizeof(SectionHeader)} {}

Layout::Layout(const File &file)
    : header(file.header), segments(file.segments()), size(file.bytes.size()) {
  std::vector<std::pair<uint64_t, uint64_t>> covered{{0, sizeof(Header)}, {size, 0}};
  if (!file.sections.empty())
    covered.emplace_back(header.sectionsOffset, file.sections.size() * sizeof(SectionHeader));
  if (!segments.empty())
    covered.emplace_back(header.segmentsOffset, segments.size() * sizeof(Segment));
  uint64_t total = 0;
  for (const elf::Section &section : file.sections) {
    total += section.contents.size() + section.title.size();
    if (total > 4 * size)
      throw InputError("corrupt: the cubin's sections overlap");
    sections.push_back(
        {section, std::string(section.title), {section.contents.begin(), section.contents.end()}});
    if (!section.contents.empty())
      covered.emplace_back(section.offset, section.size);
  }

  std::ranges::sort(covered);
  uint64_t end = 0;
  for (auto [offset, length] : covered) {
    std::string_view gap = asText(file.bytes).substr(end, offset - std::min(offset, end));
    if (size_t first = gap.find_first_not_of('\0'); first != gap.npos)
      fillers.push_back(
          {end + first, {gap.begin() + first, gap.begin() + gap.find_last_not_of('\0') + 1}});
    end = std::max(end, offset + length);
  }
}

namespace {
/// Where the bytes of the file that was read end up.
class OffsetMap {
public:
  explicit OffsetMap(const std::vector<Layout::Section> &sections) {
    // Moving everything by a multiple of the largest alignment keeps all of them.
    int64_t alignment = 8;
    std::map<uint64_t, int64_t> growth;
    for (const Layout::Section &section : sections) {
      if (!section.hasContents())
        continue;
      limits::check(section.offset, limits::imageBytes, "a section's offset");
      limits::check(section.size, limits::imageBytes, "a section's size");
      if (section.alignment <= 1 << 16 && std::has_single_bit(section.alignment))
        alignment = std::max<int64_t>(alignment, section.alignment);
      if (section.contents.size() == section.size)
        continue;
      if (section.size == 0)
        throw InputError("the section " + section.title + " was empty, and can't grow");
      growth[section.offset + section.size] += section.contents.size() - section.size;
    }
    int64_t shift = 0;
    for (auto [end, bytes] : growth) {
      int64_t rounded = (bytes + alignment - 1) & -alignment;
      steps[end] = {shift + rounded, shift + bytes};
      shift += rounded;
    }
  }

  uint64_t start(uint64_t offset) const {
    auto step = steps.upper_bound(offset);
    return step == steps.begin() ? offset : offset + std::prev(step)->second.after;
  }

  /// An end that was a resized section's stays at that section's end, short of the new padding.
  uint64_t end(uint64_t offset) const {
    auto step = steps.find(offset);
    return step == steps.end() ? start(offset) : offset + step->second.atEnd;
  }

private:
  struct Shift {
    int64_t after, atEnd;
  };
  std::map<uint64_t, Shift> steps;
};
} // namespace

std::vector<uint8_t> Layout::write() const {
  limits::check(size, limits::imageBytes, "the size of an image");
  OffsetMap moved(sections);
  limits::check(moved.start(size), limits::imageBytes, "the size of an image");
  std::vector<uint8_t> file(moved.start(size));
  auto place = [&](uint64_t offset, Bytes contents) {
    if (contents.empty())
      return;
    slice(file, offset, contents.size(), "a section");
    std::ranges::copy(contents, file.begin() + offset);
  };

  Header written = header;
  written.sectionsOffset = moved.start(header.sectionsOffset);
  written.segmentsOffset = moved.start(header.segmentsOffset);
  written.sectionCount = sections.size() < firstReservedIndex ? sections.size() : 0;
  written.segmentCount = segments.size();

  for (const Filler &filler : fillers)
    place(moved.start(filler.offset), filler.contents);
  uint64_t cursor = written.sectionsOffset;
  for (const Section &section : sections) {
    SectionHeader entry = section;
    entry.offset = moved.start(section.offset);
    if (section.hasContents()) {
      entry.size = section.contents.size();
      place(entry.offset, section.contents);
    }
    store(file, std::exchange(cursor, cursor + sizeof(entry)), entry, "the section table");
  }
  cursor = written.segmentsOffset;
  for (Segment segment : segments) {
    uint64_t start = moved.start(segment.offset);
    uint64_t length = segment.fileSize ? moved.end(segment.offset + segment.fileSize) - start : 0;
    segment.memorySize += length - segment.fileSize;
    segment.fileSize = length;
    segment.offset = start;
    store(file, std::exchange(cursor, cursor + sizeof(segment)), segment, "the program headers");
  }
  store(file, 0, written, "the ELF header");
  return file;
}

#include "lifter/container/Elf.h"

#include "lifter/container/Limits.h"
#include "lifter/container/Slices.h"

using namespace resass;
using namespace resass::elf;

static_assert(sizeof(Header) == 64 && sizeof(SectionHeader) == 64 && sizeof(Segment) == 56 &&
              sizeof(SymbolEntry) == 24 && sizeof(Relocation) == 24);

/// In a 16-bit field: the real section index is stored elsewhere.
static constexpr uint16_t extendedIndex = 0xffff;

static std::string_view stringAt(Bytes table, uint32_t offset) {
  if (offset == 0 && table.empty())
    return {};
  slice(table, offset, 1, "a name");
  std::string_view text = asText(table).substr(offset, limits::nameBytes + 1);
  size_t length = text.find('\0');
  if (length == std::string_view::npos)
    throw InputError("a name is unterminated or exceeds the limit of " +
                     std::to_string(limits::nameBytes) + " bytes");
  return text.substr(0, length);
}

bool elf::hasMagic(Bytes bytes) { return asText(bytes).starts_with("\177ELF"); }

namespace {
/// A file's header and section headers, checked against its size.
struct SectionTable {
  explicit SectionTable(Extent file) : header(file.load<Header>(0, "the ELF header")) {
    if (!hasMagic(header.magic))
      throw InputError("corrupt: an image is not an ELF file");
    if (header.wordSize != 2 || header.byteOrder != 1)
      throw InputError("only 64-bit little-endian ELF files are supported");
    if (header.sectionsOffset == 0)
      return;
    if (header.sectionSize != sizeof(SectionHeader))
      throw InputError("corrupt: the ELF section headers have the wrong size");

    auto first = file.load<SectionHeader>(header.sectionsOffset, "the ELF section table");
    uint64_t count = header.sectionCount ? header.sectionCount : first.size;
    limits::check(count, limits::sections, "the number of sections");
    Extent table =
        file.slice(header.sectionsOffset, count * sizeof(first), "the ELF section table");
    sections.resize(count);
    file.source->read(table.offset, {reinterpret_cast<uint8_t *>(sections.data()),
                                     static_cast<size_t>(table.size)});
    for (const SectionHeader &section : sections)
      contents.push_back(section.hasContents()
                             ? file.slice(section.offset, section.size, "a section")
                             : file.slice(0, 0, "a section"));

    names = header.namesSection == extendedIndex ? first.link : header.namesSection;
    if (names >= count)
      throw InputError("corrupt: the ELF file has no table of section names");
  }

  Header header;
  std::vector<SectionHeader> sections;
  std::vector<Extent> contents;
  uint32_t names = 0;
};
} // namespace

void elf::forEachSection(
    Extent file,
    const std::function<void(const SectionHeader &, std::string_view title, Extent)> &visit) {
  SectionTable table(file);
  if (table.sections.empty())
    return;
  std::string names = table.contents[table.names].head(limits::imageBytes);
  for (size_t i = 0; i < table.sections.size(); ++i)
    visit(table.sections[i], stringAt(asBytes(names), table.sections[i].name), table.contents[i]);
}

uint64_t elf::measure(Extent bytes) {
  SectionTable table(bytes);
  const Header &header = table.header;
  table.contents.push_back(bytes.slice(0, sizeof header, "the ELF header"));
  table.contents.push_back(bytes.slice(
      header.sectionsOffset, table.sections.size() * sizeof(SectionHeader), "the section table"));
  if (header.segmentCount)
    table.contents.push_back(bytes.slice(
        header.segmentsOffset, header.segmentCount * sizeof(Segment), "the program header table"));
  uint64_t end = 0;
  for (Extent part : table.contents)
    end = std::max(end, part.offset + part.size);
  return end - bytes.offset;
}

void elf::readTables(Extent file, std::vector<uint8_t> &bytes) {
  // Reading on through this much is cheaper than another read.
  constexpr uint64_t gap = 1 << 15;
  SectionTable table(file);
  const Header &header = table.header;
  std::vector<std::pair<uint64_t, uint64_t>> wanted{
      {0, sizeof header},
      {header.sectionsOffset, table.sections.size() * sizeof(SectionHeader)},
      {std::min(header.segmentsOffset, file.size), header.segmentCount * sizeof(Segment)}};
  constexpr uint32_t stringTable = 3, cudaCompatibility = 0x70000086;
  for (const SectionHeader &section : table.sections)
    if (uint32_t type = section.type; type == stringTable || type == SymbolTable ||
                                      type == SymbolSectionIndices || type == CudaInfo ||
                                      type == cudaCompatibility || relocationSize(type))
      wanted.emplace_back(section.offset, section.size);
  std::ranges::sort(wanted);
  bytes.resize(file.size);
  for (auto range = wanted.begin(); range != wanted.end();) {
    uint64_t begin = range->first, end = begin;
    for (; range != wanted.end() && range->first <= end + gap; ++range)
      end = std::clamp(range->first + range->second, end, file.size);
    file.source->read(file.offset + begin, std::span(bytes).subspan(begin, end - begin));
  }
}

File::File(Bytes bytes) : bytes(bytes) {
  MemorySource source(bytes);
  SectionTable table({&source, 0, bytes.size()});
  header = table.header;
  sections.reserve(table.sections.size());
  for (size_t i = 0; i < table.sections.size(); ++i)
    sections.push_back(
        {table.sections[i], {}, bytes.subspan(table.contents[i].offset, table.contents[i].size)});
  for (Section &section : sections)
    section.title = stringAt(sections[table.names].contents, section.name);
}

const Section *File::find(std::string_view title) const {
  for (const Section &section : sections)
    if (section.title == title)
      return &section;
  return nullptr;
}

std::vector<Segment> File::segments() const {
  if (header.segmentCount && header.segmentSize != sizeof(Segment))
    throw InputError("corrupt: the ELF program headers have the wrong size");
  std::vector<Segment> result;
  if (!header.segmentCount)
    return result;
  Bytes table = slice(bytes, header.segmentsOffset, header.segmentCount * sizeof(Segment),
                      "the program header table");
  for (size_t offset = 0; offset < table.size(); offset += sizeof(Segment))
    result.push_back(load<Segment>(table, offset, "a program header"));
  return result;
}

std::vector<Symbol> File::symbols() const {
  const Section *table = nullptr;
  Bytes indices;
  for (const Section &section : sections) {
    if (section.type == SymbolTable && !table)
      table = &section;
    if (section.type == SymbolSectionIndices && indices.empty())
      indices = section.contents;
  }
  if (!table)
    return {};
  if (table->link >= sections.size())
    throw InputError("corrupt: the symbol table has no table of names");
  uint64_t count = table->size / sizeof(SymbolEntry);
  limits::check(count, limits::symbols, "the number of symbols");
  std::vector<Symbol> result;
  result.reserve(count);
  for (uint64_t i = 0; i < count; ++i) {
    auto entry = load<SymbolEntry>(table->contents, i * sizeof(SymbolEntry), "a symbol");
    uint32_t section = entry.section < firstReservedIndex ? entry.section : 0;
    if (entry.section == extendedIndex)
      section = load<uint32_t>(indices, 4 * i, "a symbol's section index");
    result.push_back({stringAt(sections[table->link].contents, entry.name),
                      static_cast<uint8_t>(entry.info & 15), entry.other, section, entry.value,
                      entry.size});
  }
  return result;
}

size_t elf::relocationSize(uint32_t type) {
  return type == RelocationsWithAddends ? 24 : type == Relocations ? 16 : 0;
}

std::vector<Relocation> elf::readRelocations(uint32_t type, Bytes contents) {
  std::vector<Relocation> result;
  size_t size = relocationSize(type);
  for (size_t offset = 0; size && offset < contents.size(); offset += size)
    std::memcpy(&result.emplace_back(), slice(contents, offset, size, "a relocation").data(), size);
  return result;
}

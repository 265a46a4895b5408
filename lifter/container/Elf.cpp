#include "lifter/container/Elf.h"

#include "lifter/container/Limits.h"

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

File::File(Bytes bytes) : bytes(bytes), header(load<Header>(bytes, 0, "the ELF header")) {
  if (!hasMagic(bytes))
    throw InputError("corrupt: an image is not an ELF file");
  if (header.wordSize != 2 || header.byteOrder != 1)
    throw InputError("only 64-bit little-endian ELF files are supported");
  if (header.sectionsOffset == 0)
    return;
  if (header.sectionSize != sizeof(SectionHeader))
    throw InputError("corrupt: the ELF section headers have the wrong size");

  auto first = load<SectionHeader>(bytes, header.sectionsOffset, "the ELF section table");
  uint64_t count = header.sectionCount ? header.sectionCount : first.size;
  limits::check(count, limits::sections, "the number of sections");
  Bytes table = slice(bytes, header.sectionsOffset, count * sizeof(first), "the ELF section table");
  sections.reserve(count);
  for (uint64_t i = 0; i < count; ++i) {
    Section section{load<SectionHeader>(table, i * sizeof(first), "a section header")};
    if (section.hasContents())
      section.contents = slice(bytes, section.offset, section.size, "a section");
    sections.push_back(section);
  }

  uint32_t names = header.namesSection == extendedIndex ? first.link : header.namesSection;
  if (names >= count)
    throw InputError("corrupt: the ELF file has no table of section names");
  for (Section &section : sections)
    section.title = stringAt(sections[names].contents, section.name);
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

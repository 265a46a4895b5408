#include "port/Rewrite.h"

#include "lifter/container/Archive.h"
#include "lifter/container/Layout.h"
#include "lifter/container/Limits.h"

#include <format>

using namespace resass;
using namespace resass::port;

void port::moveSymbols(const elf::File &file, const ChangedSection &section, uint64_t address,
                       std::span<uint8_t> symbolTable) {
  for (uint64_t at = 0; const elf::Symbol &symbol : file.symbols()) {
    if (symbol.section == section.index) {
      uint64_t start = symbol.value - file.sections[section.index].address;
      uint64_t moved = section.splices.moved(start);
      store(symbolTable, at + offsetof(elf::SymbolEntry, value), address + moved, "a symbol");
      store(symbolTable, at + offsetof(elf::SymbolEntry, size),
            section.splices.moved(start + symbol.size) - moved, "a symbol");
    }
    at += sizeof(elf::SymbolEntry);
  }
}

/// An assembler turns a local symbol into its section and an addend.
static void moveAddends(const elf::File &file, const ChangedSection &section, elf::Layout &layout) {
  std::vector<elf::Symbol> symbols = file.symbols();
  for (elf::Layout::Section &table : layout.sections) {
    if (table.type != elf::RelocationsWithAddends)
      continue;
    for (uint64_t at = 0;
         elf::Relocation entry : elf::readRelocations(table.type, table.contents)) {
      if (entry.symbol < symbols.size() && symbols[entry.symbol].section == section.index) {
        // In code, the addend of a relative address falls short of its target by a few bytes.
        constexpr uint64_t shortfall = 8;
        uint64_t base = symbols[entry.symbol].value, inside = base + entry.addend + shortfall;
        entry.addend = section.splices.moved(inside) - shortfall - section.splices.moved(base);
        store(table.contents, at, entry, "a relocation");
      }
      at += sizeof entry;
    }
  }
}

Blob port::rewriteObject(const elf::File &file, const std::vector<ChangedSection> &sections) {
  elf::Layout layout(file);
  auto symbols = std::ranges::find(layout.sections, elf::SymbolTable, &elf::SectionHeader::type);
  for (const ChangedSection &section : sections) {
    Blob &contents = layout.sections[section.index].contents;
    contents.clear();
    section.splices.appendResult(file.sections[section.index].contents, contents);
    if (symbols == layout.sections.end() || section.splices.movesNothing())
      continue;
    moveSymbols(file, section, 0, symbols->contents);
    moveAddends(file, section, layout);
  }
  return layout.write();
}

static Blob rewriteHost(const elf::File &file, const Splices &splices) {
  std::vector<ChangedSection> sections;
  size_t count = 0;
  for (uint32_t i = 0; i < file.sections.size() && count <= splices.count(); ++i)
    if (Splices own = splices.within({file.sections[i].offset, file.sections[i].contents.size()});
        own.count())
      count += sections.emplace_back(ChangedSection{i, std::move(own)}).splices.count();
  if (count != splices.count())
    throw InputError("corrupt: the file's sections overlap");
  return isRelocatable(file) ? rewriteObject(file, sections) : rewriteLinked(file, sections);
}

/// The index of an archive is a count and that many offsets of members, with the high byte first.
static void moveIndex(std::span<uint8_t> index, size_t width, const Splices &members) {
  auto number = [&](uint64_t place) {
    uint64_t value = 0;
    for (uint8_t byte : slice(index, place * width, width, "the archive's index"))
      value = value << 8 | byte;
    return value;
  };
  for (uint64_t place = 1, count = number(0); place <= count; ++place) {
    uint64_t offset = members.moved(number(place));
    if (width == 4)
      limits::check(offset, UINT32_MAX, "the size of an archive");
    for (size_t i = width; i--; offset >>= 8)
      index[place * width + i] = offset;
  }
}

static Blob rewriteArchive(Bytes file, const Splices &splices) {
  MemorySource source(file);
  Splices members;
  std::optional<Range> index;
  size_t width = 0;
  ar::forEachMember({&source, 0, file.size()}, [&](const ar::Member &member) {
    std::string header = member.header.head(member.header.size);
    Range old{member.contents.offset, member.contents.size};
    if (member.header.offset == ar::magic.size()) {
      if (header.find("__.SYMDEF") != header.npos && !splices.movesNothing())
        throw Decline("immovable-fatbin", "The archive has a BSD index; rebuild it with GNU ar.");
      width = header.starts_with("/ ") ? 4 : header.starts_with("/SYM64/") ? 8 : 0;
      if (width)
        index = old;
    }
    Splices own = splices.within(old);
    if (!own.count())
      return;
    Blob bytes = rewrite(file.subspan(old.offset, old.size), own);
    uint64_t size = header.size() - ar::headerSize + bytes.size();
    header.replace(ar::sizeOffset, ar::sizeDigits, std::format("{:<10}", size));
    bytes.insert(bytes.begin(), header.begin(), header.end());
    bytes.resize(bytes.size() + size % 2, '\n');
    uint64_t end = std::min(old.end() + old.end() % 2, file.size());
    members.add({member.header.offset, end - member.header.offset}, std::move(bytes));
  });
  Blob out;
  members.appendResult(file, out);
  if (index) {
    slice(out, index->offset, index->size, "the archive's index");
    moveIndex(std::span(out).subspan(index->offset, index->size), width, members);
  }
  return out;
}

Blob port::rewrite(Bytes file, const Splices &splices) {
  if (!splices.movesNothing() && asText(file).starts_with(ar::magic))
    return rewriteArchive(file, splices);
  if (!splices.movesNothing() && elf::hasMagic(file))
    if (elf::File host(file); host.header.machine != elf::cudaMachine)
      return rewriteHost(host, splices);
  Blob out;
  out.reserve(splices.moved(file.size()));
  splices.appendResult(file, out);
  return out;
}

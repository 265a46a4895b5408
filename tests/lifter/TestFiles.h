// Builds small files of each kind that the lifter reads.
#pragma once

#include "lifter/container/Architecture.h"
#include "lifter/container/Layout.h"

namespace resass::test {

using File = std::vector<uint8_t>;

template <typename T>
void append(File &file, const T &value) {
  file.resize(file.size() + sizeof(T));
  store(file, file.size() - sizeof(T), value, "a field");
}

/// Gives the sections their names and places, behind a null section and the table of names.
inline File makeElf(elf::Layout layout, std::vector<elf::Layout::Section> sections) {
  constexpr uint32_t stringTable = 3;
  sections.insert(sections.begin(), {{}, {{.type = stringTable}, ".shstrtab"}});
  for (elf::Layout::Section &section : sections) {
    section.name = sections[1].contents.size();
    for (char letter : section.title + '\0')
      sections[1].contents.push_back(letter);
  }
  layout.size = sizeof(elf::Header);
  for (elf::Layout::Section &section : std::span(sections).subspan(1)) {
    section.offset = layout.size;
    section.size = section.contents.size();
    layout.size += (section.size + 15) / 16 * 16;
  }
  layout.header.namesSection = 1;
  layout.header.sectionsOffset = layout.size;
  layout.size += sections.size() * sizeof(elf::SectionHeader);
  layout.sections = std::move(sections);
  return layout.write();
}

struct Kernel {
  std::string name;
  Bytes code;
  bool isDeviceFunction = false;
};

/// A cubin of ELF ABI 7 or 8 that has only code and symbols.
inline File makeCubin(const std::vector<Kernel> &kernels, Architecture architecture = {90},
                      uint8_t abi = 8) {
  elf::Layout layout;
  layout.header.abiVersion = abi;
  layout.header.flags = abi == 7 ? architecture.sm | (architecture.specific ? 0x800 : 0)
                                 : architecture.sm << 8 | (architecture.specific ? 8 : 0);
  constexpr uint16_t namesIndex = 2, firstCodeIndex = 4;
  std::vector<elf::Layout::Section> sections{
      {{.type = 3}, ".strtab", {0}},
      {{.type = elf::SymbolTable, .link = namesIndex}, ".symtab", File(sizeof(elf::SymbolEntry))}};
  uint16_t index = firstCodeIndex;
  for (const Kernel &kernel : kernels) {
    append(sections[1].contents,
           elf::SymbolEntry{static_cast<uint32_t>(sections[0].contents.size()), elf::functionSymbol,
                            static_cast<uint8_t>(kernel.isDeviceFunction ? 0 : 0x10), index++, 0,
                            kernel.code.size()});
    for (char letter : kernel.name + '\0')
      sections[0].contents.push_back(letter);
    sections.push_back({{.type = elf::ProgramBits, .flags = elf::executableFlag},
                        ".text." + kernel.name,
                        {kernel.code.begin(), kernel.code.end()}});
  }
  return makeElf(layout, sections);
}

struct FatbinEntry {
  File payload;
  uint32_t sm = 90;
  uint16_t kind = 2;
  uint64_t flags = 0, unpackedSize = 0;
};

inline File makeFatbin(const std::vector<FatbinEntry> &entries) {
  File file;
  append(file, std::array<uint32_t, 4>{0xba55ed50, 0x100001});
  for (const FatbinEntry &entry : entries) {
    auto size = static_cast<uint32_t>(entry.payload.size()), padded = (size + 7) / 8 * 8;
    append(file, std::array<uint32_t, 10>{entry.kind, 64, padded, 0, entry.flags ? size : 0, 0, 0,
                                          entry.sm});
    append(file, std::array<uint64_t, 3>{entry.flags, 0, entry.unpackedSize});
    file.insert(file.end(), entry.payload.begin(), entry.payload.end());
    file.resize(file.size() + padded - size);
  }
  store<uint64_t>(file, 8, file.size() - 16, "the size");
  return file;
}

inline File makeHostObject(const File &fatbins, const char *section = ".nv_fatbin") {
  elf::Layout layout;
  layout.header.machine = 62;
  return makeElf(layout, {{{.type = elf::ProgramBits, .flags = 2}, section, fatbins}});
}

} // namespace resass::test

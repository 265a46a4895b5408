// A reader for 64-bit little-endian ELF, shared by host files and cubins.
#pragma once

#include "support/Bytes.h"

#include <array>
#include <vector>

namespace resass::elf {

inline constexpr uint16_t cudaMachine = 190;
inline constexpr uint64_t executableFlag = 4;
inline constexpr uint8_t functionSymbol = 2;
/// From here on, a section index or count no longer fits its 16-bit field.
inline constexpr uint16_t firstReservedIndex = 0xff00;

enum SectionType : uint32_t {
  Null = 0,
  ProgramBits = 1,
  SymbolTable = 2,
  RelocationsWithAddends = 4,
  NoBits = 8,
  Relocations = 9,
  SymbolSectionIndices = 18,
  CudaInfo = 0x70000000,
  CudaGlobal = 0x70000007,
  CudaLocal = 0x70000009,
  CudaShared = 0x7000000a,
  CudaReservedShared = 0x70000015,
};

struct Header {
  std::array<uint8_t, 4> magic;
  uint8_t wordSize, byteOrder, identVersion, osAbi, abiVersion;
  std::array<uint8_t, 7> padding;
  uint16_t type, machine;
  uint32_t version;
  uint64_t entry, segmentsOffset, sectionsOffset;
  uint32_t flags;
  uint16_t headerSize, segmentSize, segmentCount, sectionSize, sectionCount, namesSection;
};

struct SectionHeader {
  uint32_t name, type;
  uint64_t flags, address, offset, size;
  uint32_t link, info;
  uint64_t alignment, entrySize;

  /// Whether the section takes room in the file. Relocatable cubins give memory that has no
  /// initial value types of its own.
  bool hasContents() const {
    return type != Null && type != NoBits && type != CudaGlobal && type != CudaLocal &&
           type != CudaShared && type != CudaReservedShared;
  }
};

struct Segment {
  uint32_t type, flags;
  uint64_t offset, virtualAddress, physicalAddress, fileSize, memorySize, alignment;
};

struct SymbolEntry {
  uint32_t name;
  uint8_t info, other;
  uint16_t section;
  uint64_t value, size;
};

struct Section : SectionHeader {
  std::string_view title;
  Bytes contents;
};

struct Symbol {
  std::string_view name;
  uint8_t type, other;
  uint32_t section;
  uint64_t value, size;
};

struct Relocation {
  uint64_t offset;
  uint32_t type, symbol;
  /// Zero in a section without addends.
  int64_t addend;
};

bool hasMagic(Bytes bytes);

/// A view of an ELF file. Throws InputError wherever the file is malformed.
class File {
public:
  explicit File(Bytes bytes);

  /// The first section called `title`, or null.
  const Section *find(std::string_view title) const;
  std::vector<Segment> segments() const;
  std::vector<Symbol> symbols() const;

  Bytes bytes;
  Header header;
  std::vector<Section> sections;
};

/// The size of an entry in a relocation section of `type`, or 0 if it is no such section.
size_t relocationSize(uint32_t type);
std::vector<Relocation> readRelocations(uint32_t type, Bytes contents);

} // namespace resass::elf

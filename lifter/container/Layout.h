// A cubin taken apart, and the writer that puts it together again.
#pragma once

#include "lifter/container/Elf.h"

namespace resass::elf {

/// Accounts for every byte of a file. Offsets and sizes stay those of the file that was read; to
/// resize a section, change only its `contents`.
struct Layout {
  struct Section : SectionHeader {
    std::string title;
    std::vector<uint8_t> contents;
  };
  /// Bytes that are in no table or section and aren't zero.
  struct Filler {
    uint64_t offset;
    std::vector<uint8_t> contents;
  };

  Layout();
  explicit Layout(const File &file);

  /// The file. Whatever follows a resized section moves and keeps its alignment, and segments
  /// follow their sections. Throws InputError if the layout is inconsistent.
  std::vector<uint8_t> write() const;

  Header header{};
  std::vector<Section> sections;
  std::vector<Segment> segments;
  std::vector<Filler> fillers;
  uint64_t size = 0;
};

} // namespace resass::elf

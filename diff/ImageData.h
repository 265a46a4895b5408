// What the functions of an image share: its variables, and which sections belong to which.
#pragma once

#include "diff/Hash.h"
#include "lifter/container/Cubin.h"

#include <map>
#include <memory>

namespace resass::diff {

/// It refers to `cubin`, and remembers what it has worked out, so that an image of many functions
/// is gone through once.
class ImageData {
public:
  struct Section {
    /// By offset: what the loader fills in, and the indices of the variables' symbols.
    std::map<uint64_t, elf::Relocation> pointers;
    std::map<uint64_t, uint32_t> variables;
    /// The sections that are about this one.
    std::vector<uint32_t> dependents;
  };

  explicit ImageData(const Cubin &cubin);

  /// The index of the section that the function reads as a constant bank, or 0.
  uint32_t bankOf(const Function &function, unsigned number) const;
  std::vector<info::Record> attributesOf(const Function &function) const;

  /// The stable name of a symbol. Variables of one name are told apart by a number.
  const std::string &nameOf(uint32_t symbol) const { return names[symbol]; }
  /// Of a variable's initial bytes, and those of all variables that they point to.
  Hash contentsOf(uint32_t symbol) const;
  /// Of what the loader writes for the relocation.
  Hash targetOf(const elf::Relocation &entry) const;
  /// Of a section's bytes, and of what its pointers lead to.
  Hash sectionContents(uint32_t section) const;

  /// Whether both images have the same bytes.
  bool isCopyOf(const std::shared_ptr<const ImageData> &other) const;

  const Cubin &cubin;
  std::vector<Section> sections;

private:
  std::vector<std::string> names;
  std::map<std::string_view, uint32_t> sharedBanks;
  mutable std::map<uint32_t, Hash> symbolHashes, sectionHashes;
  mutable std::map<std::weak_ptr<const ImageData>, bool, std::owner_less<>> copies;
};

/// As much of the range as exists.
Bytes clampedSlice(Bytes bytes, uint64_t offset, uint64_t size);

} // namespace resass::diff

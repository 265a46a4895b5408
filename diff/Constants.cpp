#include "diff/Constants.h"

#include <algorithm>
#include <charconv>

using namespace resass;
using namespace resass::diff;

std::string diff::hex(uint64_t value) {
  char digits[16];
  return "0x" + std::string(digits, std::to_chars(digits, std::end(digits), value, 16).ptr);
}

std::string diff::withOffset(std::string_view name, uint64_t offset) {
  return offset ? std::string(name) + "+" + hex(offset) : std::string(name);
}

Hash Constants::tableFrom(uint32_t section, uint64_t offset) const {
  auto [known, isNew] = tables.try_emplace({section, offset});
  Hash &hash = known->second;
  if (!isNew)
    return hash;
  Bytes stored = image.cubin.elf.sections[section].contents;
  std::vector<uint8_t> bytes(stored.begin(), stored.end());
  // A jump table is compared as the successors of its branch.
  for (const info::IndirectBranch &branch : function.indirectBranches) {
    Bytes table(reinterpret_cast<const uint8_t *>(branch.targets.data()),
                4 * branch.targets.size());
    std::ranges::fill(std::ranges::search(bytes, table), 0);
  }
  hash = mix(0, asText(clampedSlice(bytes, offset, bytes.size())));
  const auto &pointers = image.sections[section].pointers;
  for (auto it = pointers.lower_bound(offset); it != pointers.end(); ++it)
    hash = mixAll(hash, it->first - offset, image.targetOf(it->second));
  return hash;
}

Datum Constants::at(unsigned bank, uint64_t offset, uint32_t size, bool isIndexed) const {
  if (bank == parameterBank) {
    offset -= function.parameterBase;
    return {offset < function.parameterBytes ? withOffset("parameters", offset) : ""};
  }
  uint32_t section = image.bankOf(function, bank);
  if (!section)
    return {};
  const ImageData::Section &known = image.sections[section];
  Bytes bytes = image.cubin.elf.sections[section].contents;

  if (auto above = known.variables.upper_bound(offset);
      bank == variableBank && above != known.variables.begin()) {
    auto [start, symbol] = *--above;
    if (offset - start < image.cubin.symbols[symbol].size)
      return {withOffset(image.nameOf(symbol), offset - start), image.contentsOf(symbol)};
  }
  if (isIndexed)
    return {"a table", tableFrom(section, offset)};
  if (auto pointer = known.pointers.find(offset & ~uint64_t{7}); pointer != known.pointers.end()) {
    const elf::Relocation &entry = pointer->second;
    return {(offset % 8 ? "upper half of &" : "&") +
                withOffset(image.nameOf(entry.symbol), entry.addend),
            mix(image.contentsOf(entry.symbol), asText(clampedSlice(bytes, offset, 4)))};
  }
  Bytes literal = clampedSlice(bytes, offset, size);
  uint64_t bits = 0;
  std::ranges::copy(clampedSlice(literal, 0, 8), reinterpret_cast<uint8_t *>(&bits));
  return {hex(bits), mix(0, asText(literal)), bits};
}

std::map<std::string, Hash> Constants::variables() const {
  std::map<std::string, Hash> all;
  if (uint32_t section = image.bankOf(function, variableBank))
    for (auto [start, symbol] : image.sections[section].variables)
      all[image.nameOf(symbol)] = image.contentsOf(symbol);
  return all;
}

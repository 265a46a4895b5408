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

/// Of the first eight bytes.
static uint64_t bitsOf(Bytes bytes) {
  uint64_t bits = 0;
  std::ranges::copy(clampedSlice(bytes, 0, sizeof(bits)), reinterpret_cast<uint8_t *>(&bits));
  return bits;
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
  // Before linking, the register holds a variable's relocated address.
  constexpr uint16_t relocatableFile = 1;
  if (isIndexed && bank == variableBank && image.cubin.elf.header.type == relocatableFile)
    return {withOffset("a variable", static_cast<uint32_t>(offset))};
  const ImageData::Section &known = image.sections[section];
  Bytes bytes = image.cubin.elf.sections[section].contents;

  if (auto above = known.variables.upper_bound(offset);
      bank == variableBank && above != known.variables.begin()) {
    auto [start, symbol] = *--above;
    if (offset - start < image.cubin.symbols[symbol].size)
      return {withOffset(image.nameOf(symbol), offset - start), image.contentsOf(symbol)};
  }
  // As in `table[i - 1]`, where the offset alone points at nothing.
  if (isIndexed && (offset >= bytes.size() || bank == variableBank))
    return {withOffset("a table", static_cast<uint32_t>(offset)), tableFrom(section, 0)};
  if (isIndexed)
    return {"a table", tableFrom(section, offset)};
  if (auto pointer = known.pointers.find(offset & ~uint64_t{7}); pointer != known.pointers.end()) {
    const elf::Relocation &entry = pointer->second;
    return {(offset % 8 ? "upper half of &" : "&") +
                withOffset(image.nameOf(entry.symbol), entry.addend),
            image.contentsOf(entry.symbol) + bitsOf(clampedSlice(bytes, offset, 4))};
  }
  Bytes literal = clampedSlice(bytes, offset, size);
  return {hex(bitsOf(literal)), mix(0, asText(literal)), bitsOf(literal)};
}

std::map<std::string, Hash> Constants::variables() const {
  std::map<std::string, Hash> all;
  if (uint32_t section = image.bankOf(function, variableBank))
    for (auto [start, symbol] : image.sections[section].variables)
      all[image.nameOf(symbol)] = image.contentsOf(symbol);
  return all;
}

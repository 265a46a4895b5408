#include "diff/ImageData.h"

#include "diff/Names.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

static constexpr std::string_view bankPrefix = ".nv.constant";

Bytes diff::clampedSlice(Bytes bytes, uint64_t offset, uint64_t size) {
  offset = std::min<uint64_t>(offset, bytes.size());
  return bytes.subspan(offset, std::min<uint64_t>(size, bytes.size() - offset));
}

ImageData::ImageData(const Cubin &cubin) : cubin(cubin), sections(cubin.elf.sections.size()) {
  for (uint32_t i = 0; i < sections.size(); ++i) {
    const elf::Section &section = cubin.elf.sections[i];
    if (section.title.starts_with(bankPrefix) && section.title.rfind('.') < bankPrefix.size())
      sharedBanks[section.title] = i;
    if (!section.info || section.info >= sections.size())
      continue;
    sections[section.info].dependents.push_back(i);
    for (const elf::Relocation &entry : elf::readRelocations(section.type, section.contents))
      if (entry.symbol < cubin.symbols.size())
        sections[section.info].pointers[entry.offset] = entry;
  }
  std::map<std::string, unsigned> namesakes;
  for (const elf::Symbol &symbol : cubin.symbols) {
    std::string name = isLiteral(symbol.name) ? "a string" : stableName(symbol.name);
    if (symbol.type != elf::functionSymbol && symbol.size && symbol.section < sections.size()) {
      sections[symbol.section].variables[symbol.value] = names.size();
      if (unsigned count = ++namesakes[name]; count > 1 && !isLiteral(symbol.name))
        name += " #" + std::to_string(count);
    }
    names.push_back(std::move(name));
  }
}

uint32_t ImageData::bankOf(const Function &function, unsigned number) const {
  std::string title = std::string(bankPrefix) + std::to_string(number);
  for (uint32_t section : sections[function.section].dependents)
    if (cubin.elf.sections[section].title.starts_with(title + "."))
      return section;
  auto shared = sharedBanks.find(title);
  return shared == sharedBanks.end() ? 0 : shared->second;
}

std::vector<info::Record> ImageData::attributesOf(const Function &function) const {
  for (uint32_t section : sections[function.section].dependents)
    if (cubin.elf.sections[section].type == elf::CudaInfo)
      return info::readRecords(cubin.elf.sections[section].contents);
  return {};
}

Hash ImageData::contentsOf(uint32_t first) const {
  auto [known, isNew] = symbolHashes.try_emplace(first);
  Hash &hash = known->second;
  if (!isNew)
    return hash;
  std::vector<uint32_t> reached{first};
  std::map<uint32_t, size_t> places{{first, 0}};
  for (size_t done = 0; done < reached.size(); ++done) {
    const elf::Symbol &symbol = cubin.symbols[reached[done]];
    if (symbol.type == elf::functionSymbol || symbol.section >= sections.size())
      continue;
    Bytes bytes = cubin.elf.sections[symbol.section].contents;
    hash = mix(mix(hash, symbol.size), asText(clampedSlice(bytes, symbol.value, symbol.size)));
    const auto &pointers = sections[symbol.section].pointers;
    for (auto it = pointers.lower_bound(symbol.value);
         it != pointers.end() && it->first - symbol.value < symbol.size; ++it) {
      const elf::Relocation &entry = it->second;
      auto [place, isFirst] = places.try_emplace(entry.symbol, reached.size());
      if (isFirst)
        reached.push_back(entry.symbol);
      hash = mixAll(hash, entry.offset - symbol.value, entry.type, entry.addend,
                    nameOf(entry.symbol), place->second);
    }
  }
  return hash;
}

Hash ImageData::targetOf(const elf::Relocation &entry) const {
  return mixAll(contentsOf(entry.symbol), nameOf(entry.symbol), entry.type, entry.addend);
}

Hash ImageData::sectionContents(uint32_t section) const {
  auto [known, isNew] = sectionHashes.try_emplace(section);
  Hash &hash = known->second;
  if (!isNew)
    return hash;
  hash = mix(0, asText(cubin.elf.sections[section].contents));
  for (const auto &[offset, entry] : sections[section].pointers)
    hash = mixAll(hash, offset, targetOf(entry));
  return hash;
}

bool ImageData::isCopyOf(const std::shared_ptr<const ImageData> &other) const {
  auto [known, isNew] = copies.try_emplace(other);
  if (isNew)
    known->second = asText(cubin.bytes()) == asText(other->cubin.bytes());
  return known->second;
}

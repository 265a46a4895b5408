#include "lifter/container/CodeMotion.h"

#include "lifter/container/Cubin.h"
#include "lifter/container/Info.h"

#include <algorithm>
#include <set>

using namespace resass;
using Words = std::vector<uint32_t>;

std::optional<uint32_t> CodeMotion::instruction(uint64_t address) const {
  uint64_t index = address / instructionBytes;
  if (index >= instructions.size() || !instructions[index])
    return std::nullopt;
  return *instructions[index] + address % instructionBytes;
}

int64_t CodeMotion::label(int64_t address) const {
  uint64_t index = static_cast<uint64_t>(address) / instructionBytes;
  return index < labels.size() ? labels[index] + address % instructionBytes : address;
}

int64_t CodeMotion::returnSite(int64_t address) const {
  auto site = returnSites.find(address);
  return site != returnSites.end() && site->first == address ? site->second : label(address);
}

bool CodeMotion::isIdentity() const {
  for (size_t i = 0; i < instructions.size(); ++i)
    if (instructions[i] != i * instructionBytes)
      return false;
  return labels.back() == instructions.size() * instructionBytes;
}

/// The symbols that are defined in `section`, by index.
static std::map<uint32_t, elf::SymbolEntry> symbolsIn(const elf::Layout::Section &table,
                                                      uint32_t section) {
  std::map<uint32_t, elf::SymbolEntry> symbols;
  for (size_t i = 0; i < table.contents.size() / sizeof(elf::SymbolEntry); ++i)
    if (auto entry =
            load<elf::SymbolEntry>(table.contents, i * sizeof(elf::SymbolEntry), "a symbol");
        entry.section == section)
      symbols[i] = entry;
  return symbols;
}

static elf::Layout::Section &symbolTable(elf::Layout &layout) {
  auto table = std::ranges::find(layout.sections, elf::SymbolTable, &elf::SectionHeader::type);
  if (table == layout.sections.end())
    throw InputError("the image has no symbol table");
  return *table;
}

namespace {

/// An attribute whose payload is a list of entries, each about one instruction.
struct InstructionList {
  uint8_t attribute;
  uint8_t entryWords = 1, addressWord = 0;
};

constexpr InstructionList instructionLists[] = {
    {info::ExitOffsets},
    {info::BlockIndexReadOffsets},
    {info::CacheModeLoadOffsets},
    {info::SystemAtomicOffsets},
    {info::CooperativeOffsets},
    {info::HalfAtomicOffsets},
    {info::HalfAtomicRegisters, 2},
    {info::WarpWideOffsets},
    {info::BarrierOffsets, 4},
    {info::UnusedLoadBytes, 2},
    {info::SystemCallOffsets},
    {info::SystemFenceOffsets},
    {info::Annotations, 2, 1},
};

/// The attributes with a payload that is known to hold no code address.
constexpr uint8_t addressFreeAttributes[] = {
    info::MaxThreads,    info::ParameterBank,      info::Externals,     info::RequiredThreads,
    info::ParameterInfo, info::LargeParameterInfo, info::CallStackSize, info::Workarounds,
    info::ApiVersion,    info::ClusterSize,        info::MaxClusterSize};

class CodeFollower {
public:
  CodeFollower(elf::Layout &layout, uint32_t section, const CodeMotion &motion)
      : layout(layout), code(section), motion(motion), moved(!motion.isIdentity()) {}

  void run() {
    for (elf::Layout::Section &section : layout.sections)
      if (section.type == elf::CudaInfo && section.info == code)
        followInfo(section);
    if (!moved)
      return;
    if (code >= elf::firstReservedIndex)
      refuse("the cubin has too many sections");
    symbols = symbolsIn(symbolTable(layout), code);
    if (motion.hasSubroutinePointers)
      followSubroutinePointers();
    for (elf::Layout::Section &section : layout.sections)
      if (elf::relocationSize(section.type) && !section.title.starts_with(".nv.merc"))
        followRelocations(section);
    for (auto [index, symbol] : symbols) {
      uint64_t end = motion.label(symbol.value + symbol.size);
      symbol.value = motion.label(symbol.value);
      symbol.size = symbol.size ? end - symbol.value : 0;
      store(symbolTable(layout).contents, index * sizeof(symbol), symbol, "a symbol");
    }
  }

private:
  [[noreturn]] void refuse(const std::string &reason) const {
    throw Decline("immovable-code", "The code of " + layout.sections[code].title.substr(0, 80) +
                                        " can't be rearranged, because " + reason + ".");
  }

  void followInfo(elf::Layout::Section &section) {
    std::vector<info::Record> records = info::readRecords(section.contents);
    if (auto list = std::ranges::find(records, info::CooperativeOffsets, &info::Record::attribute);
        list != records.end())
      cooperativeOffsets = list->words();
    std::vector<uint8_t> rewritten;
    for (const info::Record &record : records) {
      std::optional<Words> payload = record.payload.empty() ? std::nullopt : follow(record);
      if (payload)
        info::appendRecord(record.attribute, *payload, rewritten);
      else
        rewritten.insert(rewritten.end(), record.bytes.begin(), record.bytes.end());
    }
    section.contents = std::move(rewritten);
  }

  /// The record's new payload, or nothing if it stays.
  std::optional<Words> follow(const info::Record &record) {
    if (record.attribute == info::IndirectBranchTargets)
      return followBranches(record);
    if (!moved || std::ranges::count(addressFreeAttributes, record.attribute))
      return std::nullopt;
    Words old = record.words(), words;
    if (record.attribute == info::CooperativeMasks) {
      for (size_t i = 0; i < old.size(); ++i)
        if (i >= cooperativeOffsets.size() || motion.instruction(cooperativeOffsets[i]))
          words.push_back(old[i]);
      return words;
    }
    auto list = std::ranges::find(instructionLists, record.attribute, &InstructionList::attribute);
    bool isKnown = list != std::end(instructionLists) && old.size() % list->entryWords == 0;
    for (auto entry = old.begin(); isKnown && entry != old.end(); entry += list->entryWords) {
      constexpr uint32_t spillAnnotation = 1;
      isKnown = record.attribute != info::Annotations || *entry == spillAnnotation;
      if (std::optional address = motion.instruction(entry[list->addressWord])) {
        entry[list->addressWord] = *address;
        words.insert(words.end(), entry, entry + list->entryWords);
      }
    }
    if (!isKnown)
      refuse("its .nv.info has attribute " + std::to_string(record.attribute) +
             ", which may hold code addresses");
    if (record.attribute == info::ExitOffsets) {
      words.insert(words.end(), motion.addedExits.begin(), motion.addedExits.end());
      std::ranges::sort(words);
    }
    return words;
  }

  Words followBranches(const info::Record &record) {
    Words words;
    for (const info::IndirectBranch &branch : info::readIndirectBranches(record)) {
      auto table = motion.jumpTables.find(branch.address);
      if (table == motion.jumpTables.end())
        continue;
      const Words &targets = table->second;
      if (targets.size() != branch.targets.size())
        throw InputError("an indirect branch must keep its " +
                         std::to_string(branch.targets.size()) + " targets");
      if (targets != branch.targets)
        replaceTable(branch.targets, targets);
      words.insert(words.end(), {*motion.instruction(branch.address), branch.flags,
                                 static_cast<uint32_t>(targets.size())});
      words.insert(words.end(), targets.begin(), targets.end());
    }
    return words;
  }

  /// The constant bank in which ptxas keeps a function's own tables and numbers.
  elf::Layout::Section *privateConstants() {
    for (elf::Layout::Section &section : layout.sections)
      if (section.info == code && section.title.starts_with(".nv.constant2."))
        return &section;
    return nullptr;
  }

  /// Nothing says where in the bank a table lies, so it is found by its contents.
  void replaceTable(const Words &old, const Words &targets) {
    elf::Layout::Section *bank = privateConstants();
    size_t size = old.size() * sizeof(uint32_t);
    for (size_t offset = 0; bank && offset + size <= bank->contents.size(); offset += 4) {
      auto next = rewrittenWords.lower_bound(offset);
      if ((next != rewrittenWords.end() && *next < offset + size) ||
          std::memcmp(&bank->contents[offset], old.data(), size) != 0)
        continue;
      std::memcpy(&bank->contents[offset], targets.data(), size);
      for (size_t word = 0; word < size; word += 4)
        rewrittenWords.insert(offset + word);
      return;
    }
    refuse("a jump table is not in its constant bank");
  }

  /// A function pointer indexes a table of 64-bit subroutine addresses.
  void followSubroutinePointers() {
    elf::Layout::Section *bank = privateConstants();
    if (!bank)
      refuse("its function pointers are not in its constant bank");
    std::set<uint64_t> entries;
    for (auto [index, symbol] : symbols)
      entries.insert(symbol.value);
    for (size_t offset = 0; offset + 8 <= bank->contents.size(); offset += 8)
      if (auto value = load<int64_t>(bank->contents, offset, "a constant");
          entries.contains(value) && !rewrittenWords.contains(offset))
        store(bank->contents, offset, motion.label(value), "a constant");
  }

  void followRelocations(elf::Layout::Section &section) {
    if (section.info >= layout.sections.size())
      throw InputError("the section " + section.title + " relocates no section");
    elf::Layout::Section &target = layout.sections[section.info];
    bool inCode = target.flags & elf::executableFlag;
    std::vector<uint8_t> rewritten;
    for (elf::Relocation relocation : elf::readRelocations(section.type, section.contents)) {
      if (section.info == code) {
        std::optional offset = motion.instruction(relocation.offset);
        if (!offset)
          continue;
        relocation.offset = *offset;
      }
      if (auto symbol = symbols.find(relocation.symbol); symbol != symbols.end()) {
        uint64_t base = symbol->second.value;
        auto follow = [&](int64_t addend) -> int64_t {
          uint64_t end = inCode ? motion.returnSite(base + addend) : motion.label(base + addend);
          return addend ? end - motion.label(base) : 0;
        };
        relocation.addend = follow(relocation.addend);
        // Without a field for it, the addend is in the place to be relocated.
        constexpr uint32_t absolute64 = 2;
        if (section.type == elf::Relocations && !inCode && relocation.type == absolute64)
          store(target.contents, relocation.offset,
                follow(load<int64_t>(target.contents, relocation.offset, "a relocated value")),
                "a relocated value");
      }
      const auto *bytes = reinterpret_cast<const uint8_t *>(&relocation);
      rewritten.insert(rewritten.end(), bytes, bytes + elf::relocationSize(section.type));
    }
    section.contents = std::move(rewritten);
  }

  elf::Layout &layout;
  uint32_t code;
  const CodeMotion &motion;
  bool moved;
  std::map<uint32_t, elf::SymbolEntry> symbols;
  Words cooperativeOffsets;
  /// The offsets in the constant bank that already hold new addresses.
  std::set<size_t> rewrittenWords;
};

} // namespace

void resass::followCode(elf::Layout &layout, uint32_t section, const CodeMotion &motion) {
  CodeFollower(layout, section, motion).run();
}

void resass::setRegisterCount(elf::Layout &layout, uint32_t section, uint32_t count) {
  std::map<uint32_t, elf::SymbolEntry> symbols = symbolsIn(symbolTable(layout), section);
  uint32_t &header = layout.sections[section].info, stated = header >> 24;
  std::vector<uint8_t *> places;
  for (elf::Layout::Section &table : layout.sections) {
    if (table.type != elf::CudaInfo)
      continue;
    for (const info::Record &record : info::readRecords(table.contents)) {
      if (record.attribute != info::RegisterCount || !symbols.contains(record.word(0)))
        continue;
      if (uint32_t value = record.word(1); symbols[record.word(0)].value == 0)
        stated = value;
      places.push_back(&table.contents[record.payload.data() - table.contents.data() + 4]);
    }
  }
  // The places need not agree: a linker adds the callees' needs to the attribute alone.
  if (count == stated)
    return;
  for (uint8_t *place : places)
    std::memcpy(place, &count, sizeof count);
  // Older cubins repeat the count in the section's header.
  if (header >> 24)
    header = (header & 0xffffff) | count << 24;
}

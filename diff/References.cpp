#include "diff/References.h"

#include <algorithm>
#include <charconv>

using namespace resass;
using namespace resass::diff;

static constexpr unsigned parameterBank = 0, variableBank = 3;

static std::string withOffset(std::string_view name, uint64_t offset) {
  return offset ? std::string(name) + "+" + hex(offset) : std::string(name);
}

/// As much of the range as exists.
static Bytes clampedSlice(Bytes bytes, uint64_t offset, uint64_t size) {
  offset = std::min<uint64_t>(offset, bytes.size());
  return bytes.subspan(offset, std::min<uint64_t>(size, bytes.size() - offset));
}

/// The last operand that the text shows as a number.
static size_t numberSlot(const isa::Instruction &instruction) {
  for (size_t slot = instruction.operands.size(); slot--;) {
    const isa::Operand &operand = instruction.operands[slot];
    if (!operand.isOmitted && (operand.kind == isa::OperandKind::Integer ||
                               operand.kind == isa::OperandKind::Target || flow::isMemory(operand)))
      return slot;
  }
  return instruction.operands.size();
}

namespace {
class ReferenceFinder {
public:
  ReferenceFinder(const Cubin &cubin, const Function &function,
                  std::span<const isa::Instruction> code)
      : cubin(cubin), function(function), code(code) {}

  References run(const flow::ControlFlow &flow) {
    result.all.resize(code.size());
    for (uint32_t i = 0; i < code.size(); ++i)
      for (size_t slot = 0; slot < code[i].operands.size(); ++slot)
        describeOperand(i, slot);
    for (const std::set<uint32_t> *moves : {&flow.returnAddresses, &flow.instructionAddresses})
      for (uint32_t i : *moves)
        if (size_t slot = numberSlot(code[i]); slot < code[i].operands.size())
          result.all[i] = toCode(slot, code[i].operands[slot].value);
    for (const elf::Relocation &entry : function.relocations)
      if (entry.offset / instructionBytes < code.size() && entry.symbol < cubin.symbols.size())
        describeRelocation(entry);
    return std::move(result);
  }

private:
  struct Bank {
    uint32_t section = 0;
    std::vector<uint8_t> bytes;
    std::map<uint64_t, elf::Relocation> pointers;
    std::map<uint64_t, const elf::Symbol *> variables;
  };

  Reference toCode(size_t slot, uint64_t address) const {
    if (address % instructionBytes || address / instructionBytes >= code.size())
      return {};
    return {.kind = Reference::Kind::Code,
            .slot = static_cast<uint8_t>(slot),
            .label = static_cast<uint32_t>(address / instructionBytes)};
  }

  Hash contentsOf(const elf::Symbol &symbol) {
    if (symbol.type == elf::functionSymbol || symbol.section >= cubin.elf.sections.size())
      return 0;
    auto [known, isNew] = hashes.try_emplace(&symbol);
    Bytes section = cubin.elf.sections[symbol.section].contents;
    if (isNew)
      known->second = mix(symbol.size, asText(clampedSlice(section, symbol.value, symbol.size)));
    return known->second;
  }

  /// The compiler numbers its string literals, so only their contents tell them apart.
  static std::string_view stableName(const elf::Symbol &symbol) {
    bool isLiteral = symbol.name.starts_with("$str") || symbol.name.starts_with("__unnamed_");
    return isLiteral ? "a string" : symbol.name;
  }

  void describeRelocation(const elf::Relocation &entry) {
    size_t index = entry.offset / instructionBytes, slot = numberSlot(code[index]);
    const elf::Symbol &symbol = cubin.symbols[entry.symbol];
    Reference &reference = result.all[index];
    if (symbol.section == function.section && slot < code[index].operands.size()) {
      reference = toCode(slot, symbol.value + entry.addend + code[index].operands[slot].value);
      if (reference.kind == Reference::Kind::Code) {
        reference.contents = entry.type;
        return;
      }
    }
    reference = {.kind = Reference::Kind::Relocation,
                 .slot = static_cast<uint8_t>(slot),
                 .name = withOffset(stableName(symbol), entry.addend),
                 .contents = mix(contentsOf(symbol), entry.type)};
  }

  /// A jump table is compared as the successors of its branch.
  void blankJumpTables(std::vector<uint8_t> &bytes) const {
    for (const info::IndirectBranch &branch : function.indirectBranches) {
      Bytes table(reinterpret_cast<const uint8_t *>(branch.targets.data()),
                  4 * branch.targets.size());
      std::ranges::fill(std::ranges::search(bytes, table), 0);
    }
  }

  const Bank &bankOf(unsigned number) {
    auto [known, isNew] = banks.try_emplace(number);
    Bank &bank = known->second;
    if (!isNew)
      return bank;
    const std::vector<elf::Section> &sections = cubin.elf.sections;
    std::string title = ".nv.constant" + std::to_string(number);
    for (uint32_t i = 0; i < sections.size(); ++i)
      if (sections[i].title == title ||
          (sections[i].info == function.section && sections[i].title.starts_with(title + ".")))
        bank.section = i;
    if (!bank.section)
      return bank;
    bank.bytes.assign(sections[bank.section].contents.begin(),
                      sections[bank.section].contents.end());
    blankJumpTables(bank.bytes);
    for (const elf::Section &section : sections)
      if (section.info == bank.section)
        for (const elf::Relocation &entry : elf::readRelocations(section.type, section.contents))
          if (entry.symbol < cubin.symbols.size())
            bank.pointers[entry.offset] = entry;
    for (const elf::Symbol &symbol : cubin.symbols)
      if (number == variableBank && symbol.section == bank.section && symbol.size)
        bank.variables[symbol.value] = &symbol;
    return bank;
  }

  void describeOperand(uint32_t index, size_t slot) {
    const isa::Operand &operand = code[index].operands[slot];
    if (operand.kind == isa::OperandKind::Target)
      result.all[index] = toCode(slot, operand.value);
    if (operand.kind != isa::OperandKind::Constant || operand.descriptor)
      return;
    Reference reference{.kind = Reference::Kind::Data, .slot = static_cast<uint8_t>(slot)};
    auto offset = static_cast<uint64_t>(operand.value);
    if (operand.bank != parameterBank)
      describeData(operand, accessBytes(code[index]), reference);
    else if (offset - function.parameterBase < function.parameterBytes)
      reference.name = withOffset("parameters", offset - function.parameterBase);
    if (!reference.name.empty())
      result.all[index] = std::move(reference);
  }

  void describeData(const isa::Operand &operand, uint32_t size, Reference &reference) {
    const Bank &bank = bankOf(operand.bank);
    auto offset = static_cast<uint64_t>(operand.value);
    bool isIndexed = (operand.reg && !operand.reg.isZero()) || operand.uniform;
    if (!bank.section)
      return;
    reference.reachesAnyVariable = isIndexed && operand.bank == variableBank;
    if (reference.reachesAnyVariable && result.variables.empty())
      for (auto [start, symbol] : bank.variables)
        result.variables[std::string(symbol->name)] = contentsOf(*symbol);

    auto above = bank.variables.upper_bound(offset);
    const elf::Symbol *variable = above == bank.variables.begin() ? nullptr : (--above)->second;
    if (auto pointer = bank.pointers.find(offset & ~uint64_t{7});
        pointer != bank.pointers.end() && !isIndexed) {
      const elf::Symbol &symbol = cubin.symbols[pointer->second.symbol];
      reference.name = (offset % 8 ? "upper half of &" : "&") +
                       withOffset(stableName(symbol), pointer->second.addend);
      reference.contents = mix(contentsOf(symbol), asText(clampedSlice(bank.bytes, offset, 4)));
    } else if (variable && offset - variable->value < variable->size) {
      reference.name = withOffset(variable->name, offset - variable->value);
      reference.contents = contentsOf(*variable);
    } else if (isIndexed) {
      reference.name = "a table";
      reference.contents = mix(0, asText(clampedSlice(bank.bytes, offset, bank.bytes.size())));
      for (auto it = bank.pointers.lower_bound(offset); it != bank.pointers.end(); ++it)
        reference.contents =
            mix(mix(reference.contents, it->second.addend), cubin.symbols[it->second.symbol].name);
    } else {
      Bytes literal = clampedSlice(bank.bytes, offset, size);
      uint64_t bits = 0;
      std::ranges::copy(clampedSlice(literal, 0, 8), reinterpret_cast<uint8_t *>(&bits));
      reference.name = hex(bits);
      reference.contents = mix(0, asText(literal));
    }
  }

  const Cubin &cubin;
  const Function &function;
  std::span<const isa::Instruction> code;
  std::map<unsigned, Bank> banks;
  std::map<const elf::Symbol *, Hash> hashes;
  References result;
};
} // namespace

References diff::findReferences(const Cubin &cubin, const Function &function,
                                std::span<const isa::Instruction> code,
                                const flow::ControlFlow &flow) {
  return ReferenceFinder(cubin, function, code).run(flow);
}

uint32_t diff::accessBytes(const isa::Instruction &instruction) {
  std::string_view name = instruction.mnemonic->name;
  auto isWide = [](std::string_view modifier) {
    return modifier.find("64") != modifier.npos || modifier == "WIDE" || modifier == "HI";
  };
  if (instruction.has("128") || name == "LDSM" || name == "STSM" ||
      instruction.mnemonic->family == "atomic")
    return 16;
  return name.starts_with('D') || std::ranges::any_of(instruction.modifiers, isWide) ? 8 : 4;
}

std::string diff::hex(uint64_t value) {
  char digits[16];
  return "0x" + std::string(digits, std::to_chars(digits, std::end(digits), value, 16).ptr);
}

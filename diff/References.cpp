#include "diff/References.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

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
  ReferenceFinder(const ImageData &image, const Constants &constants, const Function &function,
                  std::span<const isa::Instruction> code)
      : image(image), constants(constants), function(function), code(code) {}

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
      if (entry.offset / instructionBytes < code.size() &&
          entry.symbol < image.cubin.symbols.size())
        describeRelocation(entry);
    return std::move(result);
  }

private:
  Reference toCode(size_t slot, uint64_t address) const {
    if (address % instructionBytes || address / instructionBytes >= code.size())
      return {};
    return {.kind = Reference::Kind::Code,
            .slot = static_cast<uint8_t>(slot),
            .label = static_cast<uint32_t>(address / instructionBytes)};
  }

  void describeRelocation(const elf::Relocation &entry) {
    size_t index = entry.offset / instructionBytes, slot = numberSlot(code[index]);
    const elf::Symbol &symbol = image.cubin.symbols[entry.symbol];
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
                 .name = withOffset(image.nameOf(entry.symbol), entry.addend),
                 .contents = image.targetOf(entry)};
  }

  void describeOperand(uint32_t index, size_t slot) {
    const isa::Operand &operand = code[index].operands[slot];
    if (operand.kind == isa::OperandKind::Target)
      result.all[index] = toCode(slot, operand.value);
    if (operand.kind != isa::OperandKind::Constant || operand.descriptor)
      return;
    bool isIndexed = (operand.reg && !operand.reg.isZero()) || operand.uniform;
    Datum datum = constants.at(operand.bank, operand.value, accessBytes(code[index]), isIndexed);
    if (datum.name.empty())
      return;
    result.all[index] = {.kind = Reference::Kind::Data,
                         .slot = static_cast<uint8_t>(slot),
                         .reachesAnyVariable = isIndexed && operand.bank == variableBank,
                         .name = std::move(datum.name),
                         .contents = datum.contents};
    if (result.all[index].reachesAnyVariable && result.variables.empty())
      result.variables = constants.variables();
  }

  const ImageData &image;
  const Constants &constants;
  const Function &function;
  std::span<const isa::Instruction> code;
  References result;
};
} // namespace

References diff::findReferences(const ImageData &image, const Constants &constants,
                                const Function &function, std::span<const isa::Instruction> code,
                                const flow::ControlFlow &flow) {
  return ReferenceFinder(image, constants, function, code).run(flow);
}

bool diff::variablesDiffer(const References &a, const References &b) {
  return std::ranges::any_of(a.variables, [&](const auto &variable) {
    auto other = b.variables.find(variable.first);
    return other != b.variables.end() && other->second != variable.second;
  });
}

uint32_t diff::accessBytes(const isa::Instruction &instruction) {
  std::string_view name = instruction.mnemonic->name;
  auto isWide = [](std::string_view modifier) {
    return modifier.find("64") != modifier.npos || modifier == "WIDE" || modifier == "HI";
  };
  for (auto [modifier, bytes] :
       {std::pair("U8", 1), {"S8", 1}, {"U16", 2}, {"S16", 2}, {"256", 32}})
    if (instruction.has(modifier) && instruction.mnemonic->family == "memory")
      return bytes;
  if (instruction.has("128") || name == "LDSM" || name == "STSM" ||
      instruction.mnemonic->family == "atomic")
    return 16;
  return name.starts_with('D') || std::ranges::any_of(instruction.modifiers, isWide) ? 8 : 4;
}

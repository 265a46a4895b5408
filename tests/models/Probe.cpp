#include "tests/models/Probe.h"

#include "support/Error.h"

#include <algorithm>
#include <map>

namespace resass::probe {

using isa::OperandKind;
using enum isa::RegisterFile;

static uint8_t standardIndex(isa::RegisterFile file, std::string_view slot) {
  // As R, as UR and as a predicate.
  static const std::map<std::string_view, std::array<uint8_t, 3>> indices = {
      {"d", {8, 20, 0}}, {"a", {24, 8, 4}}, {"b", {40, 12, 5}},     {"c", {48, 16, 6}},
      {"e", {64, 0, 0}}, {"pu", {0, 0, 0}}, {"pv", {0, 0, 1}},      {"pp", {0, 0, 2}},
      {"pq", {0, 0, 3}}, {"up", {0, 0, 2}}, {"address", {24, 8, 0}}};
  return indices.at(slot)[file == R ? 0 : file == UR ? 1 : 2];
}

std::optional<isa::Word> standardize(isa::Instruction instruction) {
  instruction.control = {};
  instruction.hidden.clear();
  bool sumsInPlace = instruction.mnemonic->name.ends_with("GMMA");
  for (size_t i = 0; i < instruction.operands.size(); ++i) {
    isa::Operand &operand = instruction.operands[i];
    std::string_view slot = instruction.mnemonic->slots[i].name;
    operand.reuse = false;
    if (operand.kind == OperandKind::Constant) {
      operand.bank = 0, operand.value = constantOffset;
      operand.reg = operand.descriptor = {};
    } else if (operand.kind == OperandKind::Address) {
      operand.reg.index = standardIndex(R, slot), operand.value = 0, operand.uniform = {};
    } else if (operand.kind != OperandKind::Predicates && operand.reg && !operand.reg.isZero()) {
      operand.reg.index = standardIndex(operand.reg.file, sumsInPlace && slot == "c" ? "d" : slot);
      // Sixteen registers must start at a multiple of 16.
      if (slot == "a" && operand.reg.count == 16)
        operand.reg.index = 80;
    }
  }
  try {
    return encode(arch, instruction);
  } catch (const InputError &) {
    return std::nullopt;
  }
}

static std::vector<Kind> floatTypes(const isa::Instruction &instruction) {
  static const std::map<std::string_view, Kind> kinds = {
      {"E4M3", Kind::E4M3}, {"E5M2", Kind::E5M2},    {"F16", Kind::F16}, {"BF16", Kind::BF16},
      {"TF32", Kind::F32},  {"BF16_V2", Kind::BF16}, {"F32", Kind::F32}, {"F64", Kind::F64}};
  std::vector<Kind> types;
  for (std::string_view modifier : instruction.modifiers)
    if (kinds.contains(modifier))
      types.push_back(kinds.at(modifier));
  return types;
}

Kind Probe::kindOf(std::string_view slot) const {
  std::vector<Kind> types = floatTypes(instruction);
  auto last = [&](Kind otherwise) { return types.empty() ? otherwise : types.back(); };
  std::string_view base = name().substr(name().starts_with('U'));
  if (slot == "e")
    return Kind::Sparsity;
  if (slot == "address")
    return Kind::SharedAddress;
  if (base == "HMMA" || base == "HGMMA" || base == "QGMMA")
    return slot == "c"        ? types[0]
           : types.size() > 1 ? types[slot == "a" ? 1 : types.size() - 1]
                              : Kind::F16;
  if (base.starts_with('D'))
    return Kind::F64;
  if (base.starts_with('H') || base == "VHMNMX")
    return instruction.has("BF16_V2") ? Kind::BF16 : Kind::F16;
  if (base == "MUFU")
    return instruction.has("RCP64H") || instruction.has("RSQ64H") ? Kind::F64High : last(Kind::F32);
  if (base == "F2FP" || base == "F2IP")
    return slot == "c" ? Kind::Integer : last(Kind::F32);
  if (base.starts_with('F') && base != "FLO")
    return last(Kind::F32);
  const isa::Operand *operand = instruction.find(slot);
  bool isWide = instruction.has("U64") || instruction.has("S64");
  return !isMatrix() && operand && (operand->reg.count == 2 || (base == "I2F" && isWide))
             ? Kind::Integer64
             : Kind::Integer;
}

static void addPredicates(std::vector<Port> &ports, isa::RegisterFile file) {
  if (std::ranges::none_of(ports, [&](const Port &port) { return port.reg.file == file; }))
    ports.push_back({{file, 0, 7}, Kind::Predicates, "predicates", file == UP});
}

Probe::Probe(isa::Word word) : word(word) {
  if (!decode(arch, word, 0, instruction) || standardize(instruction) != word)
    throw InputError("a recorded word is no probe");
  text = toString(arch, instruction);
  text.erase(text.find_last_not_of(" ;") + 1);
  if (instruction.isGuarded())
    addPredicates(sources, P);
  for (size_t i = 0; i < instruction.operands.size(); ++i) {
    const isa::Operand &operand = instruction.operands[i];
    std::string_view slot = instruction.mnemonic->slots[i].name;
    isa::Register reg = operand.reg;
    if (!reg || reg.isZero() || operand.kind == OperandKind::MatrixDescriptor)
      continue;
    // What an instruction may leave in place must be defined.
    bool isLoaded = operand.isRead || instruction.isGuarded() ||
                    operand.kind == OperandKind::Predicates || slot == "address";
    if (reg.file == P || reg.file == UP) {
      if (isLoaded)
        addPredicates(sources, reg.file);
      if (operand.isWritten) {
        addPredicates(results, reg.file);
        predicateMask |= ((1 << reg.count) - 1) << reg.index;
      }
      continue;
    }
    if (isLoaded)
      sources.push_back({reg, kindOf(slot), slot, reg.file == UR || name() == "R2UR"});
    if (operand.isWritten)
      results.push_back({reg, Kind::Integer, slot});
  }
  if (isGroupProduct() || name() == "LDSM")
    sources.push_back({{R, 66, sharedWords}, kindOf("shared"), "shared"});
}

static unsigned countWords(const std::vector<Port> &ports) {
  unsigned words = 0;
  for (const Port &port : ports)
    words += port.words();
  return words;
}

unsigned Probe::inputWords() const { return countWords(sources); }
unsigned Probe::resultWords() const { return countWords(results); }

unsigned Probe::sampleBlocks() const {
  // A warp of uniform sources is a single case.
  return isGroupProduct()                                                     ? 4
         : std::ranges::all_of(sources, &Port::isUniform) && !sources.empty() ? 16
                                                                              : 8;
}

unsigned Probe::fullBlocks() const {
  bool isPlain = std::ranges::all_of(instruction.operands, [](const isa::Operand &operand) {
    bool isRegister = operand.kind == OperandKind::Register && operand.reg.file == R;
    return !operand.negate && !operand.absolute && (!isRegister || !operand.reg.isZero()) &&
           operand.kind != OperandKind::Constant && operand.kind != OperandKind::Float &&
           (operand.reg.file != UR || operand.kind == OperandKind::MatrixDescriptor);
  });
  // One case for each pair of exponents would take 512 blocks.
  if (name() == "FCHK")
    return isPlain ? 4096 : 64;
  if (name() == "MUFU" && isPlain)
    return 128;
  if (isMatrix() && isPlain && kindOf("a") != Kind::Integer)
    return std::max(sampleBlocks(), 128 / resultWords());
  return name().starts_with('U') ? 64 : sampleBlocks();
}

} // namespace resass::probe

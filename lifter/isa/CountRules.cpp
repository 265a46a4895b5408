// Register counts that follow from several modifiers at once.

#include "lifter/isa/Form.h"
#include "lifter/isa/Text.h"

#include <algorithm>
#include <bit>

namespace resass::isa {
namespace {

struct MatrixShape {
  unsigned m = 0, n = 0, k = 0;
};

/// "64x128x16", or "16816" and "884", where n is always 8.
MatrixShape toShape(std::string_view text) {
  auto [m, rest] = cut(text, 'x');
  auto [n, k] = cut(rest, 'x');
  if (rest.empty()) {
    size_t eight = text[0] == '8' ? 1 : 2;
    m = text.substr(0, eight), n = text.substr(eight, 1), k = text.substr(eight + 1);
  }
  return {unsigned(toNumber(m)), unsigned(toNumber(n)), unsigned(toNumber(k))};
}

/// The threads share each matrix evenly. The mnemonic's first letter tells the class of type.
void countMatrix(Instruction &instruction) {
  auto shape = toShape(*std::ranges::find_if(
      instruction.modifiers, [](std::string_view token) { return isDigit(token[0]); }));
  unsigned inputBits = 8, sumBits = 32;
  switch (instruction.mnemonic->name[0]) {
  case 'H':
    inputBits = instruction.has("TF32") ? 32 : 16;
    [[fallthrough]];
  case 'Q':
    sumBits = instruction.has("F32") ? 32 : 16;
    break;
  case 'O':
    inputBits = 4;
    break;
  case 'I':
    inputBits = instruction.has("U4") || instruction.has("S4") ? 4 : 8;
    break;
  case 'B':
    inputBits = 1;
    break;
  default:
    inputBits = sumBits = 64;
  }
  unsigned threads = shape.m == 64 ? 128 : 32;
  auto set = [&](std::string_view slot, unsigned bits) {
    if (Operand *operand = instruction.find(slot); operand->kind == OperandKind::Register)
      operand->reg.count = std::max(1U, bits / threads / 32);
  };
  set("d", shape.m * shape.n * sumBits);
  set("a", shape.m * shape.k * inputBits / (instruction.has("SP") ? 2 : 1));
  set("b", shape.k * shape.n * inputBits);
  set("c", shape.m * shape.n * sumBits);
}

/// Results fill d and then e, two registers each. Arguments fill a with the coordinates and b
/// with the rest, except that .SCR splits up to four arguments evenly.
void countTexture(Instruction &instruction) {
  std::string_view name = instruction.mnemonic->name;
  auto has = [&](std::string_view modifier) -> unsigned { return instruction.has(modifier); };
  auto set = [&](std::string_view slot, unsigned count) {
    if (Operand *operand = instruction.find(slot))
      operand->reg.count = std::clamp(count, 1U, 4U);
  };

  unsigned results = std::popcount<uint64_t>(instruction.find("mask")->value);
  if (has("F16"))
    results = (results + 1) / 2;
  set("d", std::min(results, has("F16") ? 1U : 2U));
  set("e", results > 2 ? results - 2 : 0);

  const Operand *shape = instruction.find("shape");
  if (!shape)
    return set("a", 1 + has("B"));
  unsigned dimensions = shape->name.ends_with("1D") ? 1 : shape->name.ends_with("2D") ? 2 : 3;
  unsigned isArray = shape->name.starts_with("ARRAY");
  unsigned first = dimensions + (isArray | has("LC"));
  unsigned offsets = has("AOFFI") + 2 * has("PTP");
  unsigned second = has("B") + has("LB") + has("LL") + offsets + has("DC") + has("MS");
  if (name == "TXD") {
    first = has("B") + dimensions + (isArray | has("LC") | offsets);
    second = 2 * dimensions;
  } else if (unsigned all = first + second; has("SCR") && all <= 4) {
    first = (all + 1) / 2;
    second = all / 2;
  }
  set("a", first);
  set("b", second);
}

/// P2R and R2P touch the predicates of their mask, and may touch any if it is not an immediate.
void countPredicates(Instruction &instruction) {
  const Operand &mask = *instruction.find("b");
  for (Operand &operand : instruction.operands) {
    if (operand.kind != OperandKind::Predicates)
      continue;
    int64_t all = (1 << operand.reg.count) - 1;
    operand.value = mask.kind == OperandKind::Integer ? mask.value & all : all;
    operand.isRead = !operand.isWritten || mask.kind != OperandKind::Integer;
  }
}

/// Each half of 32 bytes has a register for each of its words that is in the mask.
void countSector(Instruction &instruction) {
  bool loads = instruction.find("d");
  uint64_t mask = instruction.find("mask")->value;
  instruction.find(loads ? "d" : "b")->reg.count = std::max(std::popcount(mask & 15), 1);
  instruction.find(loads ? "e" : "c")->reg.count = std::max(std::popcount(mask >> 4), 1);
}

} // namespace

void applyCountRule(CountRule rule, Instruction &instruction) {
  switch (rule) {
  case CountRule::None:
    return;
  case CountRule::Matrix:
    return countMatrix(instruction);
  case CountRule::Texture:
    return countTexture(instruction);
  case CountRule::Predicates:
    return countPredicates(instruction);
  case CountRule::Sector:
    return countSector(instruction);
  case CountRule::Rows:
    // Four rows have a coordinate each.
    if (instruction.has("GATHER4") || instruction.has("SCATTER4"))
      instruction.find("box")->reg.count += 3;
    return;
  }
}

} // namespace resass::isa

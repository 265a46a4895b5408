#include "diff/Effects.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

static constexpr uint8_t memorySpaces = isa::GlobalSpace | isa::SharedSpace | isa::LocalSpace;

static bool isOneOf(const isa::Instruction &instruction,
                    std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, instruction.mnemonic->name) != names.end();
}

static bool isAsynchronousProduct(const isa::Instruction &instruction) {
  return instruction.mnemonic->name.ends_with("GMMA");
}

static bool isOrderedAccess(const isa::Instruction &instruction) {
  return instruction.has("STRONG") || instruction.has("MMIO");
}

bool diff::isPadding(const isa::Instruction &instruction) {
  return instruction.mnemonic->name == "NOP" ||
         (instruction.guard.isZero() && instruction.guardInverted &&
          instruction.mnemonic->flow == isa::Flow::Next);
}

Category diff::categoryOf(const isa::Instruction &instruction) {
  const isa::Mnemonic &mnemonic = *instruction.mnemonic;
  if (isPadding(instruction))
    return Category::Other;
  if (mnemonic.name.ends_with("MMA"))
    return Category::Tensor;
  if (mnemonic.name == "MUFU")
    return Category::Special;
  if (isOneOf(instruction, {"BAR", "SYNCS", "ARRIVES", "DEPBAR", "LDGDEPBAR", "WARPGROUP", "MEMBAR",
                            "FENCE", "UCGABAR_ARV", "UCGABAR_WAIT", "UTMACMDFLUSH", "ACQBULK"}))
    return Category::Barrier;
  if ((mnemonic.reads | mnemonic.writes) & memorySpaces && mnemonic.family != "control" &&
      mnemonic.family != "matrix")
    return Category::Memory;
  for (std::string_view family : {"integer", "float", "half", "convert"})
    if (mnemonic.family == family)
      return Category::Arithmetic;
  return Category::Other;
}

/// Thread and block indices stay the same. Clocks and counters don't.
static bool readsChangingRegister(const isa::Instruction &instruction) {
  return std::ranges::any_of(instruction.operands, [](const isa::Operand &operand) {
    return std::ranges::any_of(std::array{"CLOCK", "TIMER", "_PM"}, [&](const char *part) {
      return operand.name.find(part) != operand.name.npos;
    });
  });
}

Effects diff::effectsOf(const Program &program, uint32_t index) {
  const isa::Instruction &instruction = program.code[index];
  const isa::Mnemonic &mnemonic = *instruction.mnemonic;
  if (isPadding(instruction))
    return {};
  Effects effects{static_cast<uint8_t>(mnemonic.reads & ~isa::ConstantSpace), mnemonic.writes};
  // The description gives one state for all that isn't memory. Here it is told apart.
  if (effects.isPure()) {
    if (mnemonic.flow != isa::Flow::Next)
      effects.writes = UINT8_MAX;
  } else if (isOneOf(instruction, {"S2R", "S2UR", "CS2R"})) {
    effects = {0, readsChangingRegister(instruction) ? uint8_t{UINT8_MAX} : uint8_t{0}};
  } else if (isOneOf(instruction, {"BSYNC", "WARPSYNC", "ENDCOLLECTIVE"})) {
    effects.writes |= Effects::convergence | memorySpaces;
  } else if (mnemonic.flow == isa::Flow::Call) {
    effects.writes = UINT8_MAX;
  } else if (isOneOf(instruction, {"HMMA", "IMMA", "BMMA", "QMMA", "DMMA", "LDSM", "STSM", "MOVM",
                                   "SHFL", "VOTE", "VOTEU", "MATCH", "REDUX", "ELECT"})) {
    effects.reads = (effects.reads & memorySpaces) | Effects::convergence;
    effects.writes &= memorySpaces;
  } else if (isOrderedAccess(instruction)) {
    effects.writes |= effects.reads;
  }
  // Only a wait makes the result of an asynchronous product valid.
  for (Input input : program.values.inputsOf(index)) {
    if (input.value == none)
      continue;
    const Value &value = program.values.all[input.value];
    if (value.kind == Value::Kind::Result && isAsynchronousProduct(program.code[value.place]))
      effects.reads |= isa::MachineState;
  }
  return effects;
}

/// Whether both add their offsets to the same values, and the offsets are far enough apart.
static bool areDisjoint(const Program &program, uint32_t first, uint32_t second, uint8_t spaces) {
  struct Access {
    const isa::Operand *address = nullptr;
    std::vector<uint32_t> base;
    int64_t bytes = 0;
  };
  auto accessOf = [&](uint32_t index) {
    const isa::Instruction &instruction = program.code[index];
    Access access;
    bool isPlain = isOneOf(instruction, {"LDG", "STG", "LDS", "STS", "LDL", "STL", "LD", "ST",
                                         "LDSM", "STSM"}) ||
                   (spaces == isa::SharedSpace && isOneOf(instruction, {"LDGSTS"}));
    auto address =
        std::ranges::find(instruction.operands, isa::OperandKind::Address, &isa::Operand::kind);
    if (!isPlain || isOrderedAccess(instruction) || address == instruction.operands.end())
      return access;
    access.address = &*address;
    access.bytes = accessBytes(instruction);
    for (Input input : program.values.inputsOf(index))
      if (input.port == Input::Operand + (address - instruction.operands.begin()))
        access.base.push_back(input.value);
    return access;
  };
  Access a = accessOf(first), b = accessOf(second);
  return a.address && b.address && a.base == b.base && a.address->name == b.address->name &&
         (a.address->value + a.bytes <= b.address->value ||
          b.address->value + b.bytes <= a.address->value);
}

bool diff::conflict(const Program &program, uint32_t first, Effects ofFirst, uint32_t second,
                    Effects ofSecond) {
  uint8_t spaces =
      (ofFirst.writes & (ofSecond.reads | ofSecond.writes)) | (ofFirst.reads & ofSecond.writes);
  return spaces && (spaces & ~memorySpaces || !areDisjoint(program, first, second, spaces));
}

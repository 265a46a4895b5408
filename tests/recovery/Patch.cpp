// Changes instructions of one kernel in a cubin, for the tests that the output follows the input.
//
//   resass-patch IN OUT KERNEL EDIT...
//
// An edit is ADDRESS:CHANGE, all:CHANGE for every instruction that it fits, random:SEED, or
// index:SEED, which changes an instruction of the kind that masks, bounds and addresses are made
// of.
//   FADD>FMUL  GE>GT   replaces a mnemonic or a modifier
//   b=R4  b=0x10       sets an operand's register or immediate
//   address+0x10       adds to an operand's value or offset
//   0x3f317218>0x0     replaces an immediate, given by its bits
//   guard!  NOP        inverts the guard; removes the instruction
//   nowait             waits for no scoreboard
// Each changed instruction is printed before and after.

#include "lifter/container/Library.h"
#include "lifter/isa/Isa.h"
#include "support/Error.h"
#include "support/OutputFiles.h"

#include <algorithm>
#include <cstring>
#include <format>
#include <iostream>
#include <random>

using namespace resass;
using isa::OperandKind;

static int64_t parseNumber(const std::string &text) { return std::stoll(text, nullptr, 0); }

/// Keeps the operands whose slots the new mnemonic has too.
static void setMnemonic(isa::Instruction &instruction, const isa::Mnemonic &mnemonic) {
  std::vector<isa::Operand> operands;
  for (const isa::Slot &slot : mnemonic.slots) {
    const isa::Operand *kept = instruction.find(slot.name);
    operands.push_back(kept ? *kept : isa::Operand{});
  }
  instruction.mnemonic = &mnemonic;
  instruction.operands = operands;
}

static void replaceToken(isa::Arch arch, isa::Instruction &instruction, const std::string &from,
                         const std::string &to) {
  if (instruction.mnemonic->name == from && isa::findMnemonic(to))
    return setMnemonic(instruction, *isa::findMnemonic(to));
  if (from.starts_with("0x")) {
    for (isa::Operand &operand : instruction.operands)
      if ((operand.kind == OperandKind::Integer || operand.kind == OperandKind::Float ||
           operand.kind == OperandKind::Constant) &&
          static_cast<uint32_t>(operand.value) == parseNumber(from))
        operand.value = parseNumber(to);
    return;
  }
  for (std::string_view known : isa::modifiersOf(arch, *instruction.mnemonic))
    if (known == to)
      std::ranges::replace(instruction.modifiers, std::string_view(from), known);
}

static void applyChange(isa::Arch arch, isa::Instruction &instruction, const std::string &change) {
  if (change == "guard!") {
    instruction.guardInverted = !instruction.guardInverted;
    return;
  }
  if (change == "nowait") {
    instruction.control.waitMask = 0;
    return;
  }
  if (change == "NOP") {
    setMnemonic(instruction, *isa::findMnemonic("NOP"));
    instruction.modifiers.clear();
    instruction.guard = {isa::RegisterFile::P, 7};
    instruction.guardInverted = false;
    instruction.control.readBarrier = instruction.control.writeBarrier = isa::Control::noBarrier;
    return;
  }
  size_t split = change.find_first_of(">=+");
  if (split == std::string::npos)
    throw InputError("not a change: " + change);
  std::string left = change.substr(0, split), right = change.substr(split + 1);
  if (change[split] == '>')
    return replaceToken(arch, instruction, left, right);
  isa::Operand *operand = instruction.find(left);
  if (!operand)
    return;
  if (change[split] == '+')
    operand->value += parseNumber(right);
  else if (size_t digits = right.find_first_not_of("URP"))
    operand->reg.index = parseNumber(right.substr(digits));
  else
    operand->value = parseNumber(right);
}

/// A change of the kind `kind` that may fit the instruction, or nothing.
static std::string randomChange(const isa::Instruction &instruction, unsigned kind,
                                std::mt19937 &random) {
  static const std::vector<std::vector<std::string>> tokens = {
      {"FADD>FMUL", "FMUL>FADD", "EX2>LG2", "LG2>EX2", "RCP>RSQ", "RCP>LG2", "AND>OR", "OR>AND"},
      {"GE>GT", "GE>LT", "GT>GE", "NE>EQ", "NE>GT", "EQ>NE", "NEU>EQU", "NEU>GT"}};
  if (kind < tokens.size())
    return tokens[kind][random() % tokens[kind].size()];
  if (instruction.operands.empty())
    return {};
  size_t index = random() % instruction.operands.size();
  const isa::Operand &operand = instruction.operands[index];
  std::string slot(instruction.mnemonic->slots[index].name);
  if (kind == 2 && operand.kind == OperandKind::Register && !operand.reg.isZero())
    return std::format("{}=R{}", slot, operand.reg.index ^ operand.reg.count << random() % 2);
  if (kind == 3 && (operand.kind == OperandKind::Address || operand.kind == OperandKind::Constant))
    return std::format("{}+{}", slot,
                       operand.kind == OperandKind::Constant ? 8 : 16 << random() % 4);
  if (kind == 4 && (operand.kind == OperandKind::Integer || operand.kind == OperandKind::Float))
    return std::format("{}+{}", slot,
                       operand.kind == OperandKind::Float ? -0x100000
                       : random() % 2                     ? 1
                                                          : -1);
  return {};
}

static bool handlesIndices(const isa::Instruction &instruction) {
  std::string_view name = instruction.mnemonic->name;
  return std::ranges::any_of(std::array{"ISETP", "IADD", "IMAD", "IMNMX", "LEA", "LDG", "STG"},
                             [&](const char *part) { return name.find(part) != name.npos; });
}

namespace {
class Patcher {
public:
  Patcher(isa::Arch arch, std::span<uint8_t> code) : arch(arch), code(code) {}

  void edit(const std::string &text) {
    size_t colon = text.find(':');
    std::string where = text.substr(0, colon), change = text.substr(colon + 1);
    bool changed = false;
    if (where == "random" || where == "index")
      return editAtRandom(parseNumber(change), where == "index");
    if (where != "all")
      changed = tryChange(parseNumber(where), change);
    for (uint32_t address = 0; where == "all" && address < code.size();
         address += sizeof(isa::Word))
      changed |= tryChange(address, change);
    if (!changed)
      throw InputError("the edit changes nothing: " + text);
  }

private:
  isa::Instruction decodeAt(uint32_t address) const {
    isa::Word word;
    if (address % sizeof word || address >= code.size())
      throw InputError("no instruction at this address");
    std::memcpy(&word, &code[address], sizeof word);
    return isa::decode(arch, word, address).value();
  }

  bool tryChange(uint32_t address, const std::string &change) {
    isa::Instruction before = decodeAt(address), after = before;
    applyChange(arch, after, change);
    if (after == before)
      return false;
    try {
      isa::Word word = isa::encode(arch, after);
      std::memcpy(&code[address], &word, sizeof word);
    } catch (const InputError &) {
      return false;
    }
    std::cout << std::format("/*{:04x}*/ {} => {}\n", address, isa::toString(arch, before),
                             isa::toString(arch, decodeAt(address)));
    return true;
  }

  void editAtRandom(uint32_t seed, bool ofIndices) {
    constexpr unsigned kinds = 5;
    std::mt19937 random(seed);
    for (;;) {
      uint32_t address = random() % (code.size() / sizeof(isa::Word)) * sizeof(isa::Word);
      isa::Instruction instruction = decodeAt(address);
      if (ofIndices && !handlesIndices(instruction))
        continue;
      std::string change = randomChange(instruction, (ofIndices ? random() : seed) % kinds, random);
      bool neverRuns = instruction.guardInverted && instruction.guard.isZero();
      if (!change.empty() && !neverRuns && tryChange(address, change))
        return;
    }
  }

  isa::Arch arch;
  std::span<uint8_t> code;
};
} // namespace

int main(int argc, char **argv) try {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() < 4)
    throw InputError("usage: resass-patch IN OUT KERNEL EDIT...");
  Library library(arguments[0]);
  Selection selection = library.selectFunction({.kernel = arguments[2]});
  Bytes image = selection.cubin().bytes(), code = selection.function->code;
  std::vector<uint8_t> patched(image.begin(), image.end());
  Patcher patcher(isa::findArch(selection.cubin().architecture.name()).value(),
                  std::span(patched).subspan(code.data() - image.data(), code.size()));
  for (const std::string &edit : std::span(arguments).subspan(3))
    patcher.edit(edit);
  writeFiles({{arguments[1], patched}});
  return 0;
} catch (const std::exception &error) {
  std::cerr << "resass-patch: " << error.what() << "\n";
  return 2;
}

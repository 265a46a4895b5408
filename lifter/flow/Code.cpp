#include "lifter/flow/Code.h"

#include <algorithm>

using namespace resass;

static void appendHexDigits(uint64_t value, int minimum, std::string &out) {
  for (int i = std::max<int>(minimum, (std::bit_width(value) + 3) / 4); i--;)
    out += "0123456789abcdef"[value >> 4 * i & 15];
}

static void appendUnknown(isa::Word word, std::string &out) {
  out += "UNKNOWN 0x";
  appendHexDigits(word.low, 16, out);
  out += ", 0x";
  appendHexDigits(word.high, 16, out);
  out += " ;";
}

static void requireWholeInstructions(const Function &function) {
  if (function.code.size() % instructionBytes)
    throw InputError("corrupt: a code section ends inside an instruction");
}

isa::Arch flow::archOf(Architecture architecture) {
  std::optional<isa::Arch> arch = isa::findArch(architecture.name());
  if (!arch)
    architecture.decline();
  return *arch;
}

isa::Word flow::wordAt(const Function &function, uint32_t address) {
  return load<isa::Word>(function.code, address, "an instruction");
}

std::vector<isa::Instruction> flow::decodeFunction(isa::Arch arch, const Function &function) {
  requireWholeInstructions(function);
  std::vector<isa::Instruction> code(function.instructionCount());
  uint32_t address = 0;
  for (isa::Instruction &instruction : code) {
    if (!isa::decode(arch, wordAt(function, address), address, instruction)) {
      Decline decline("unknown-instruction",
                      "These bits are no " + std::string(isa::archName(arch)) +
                          " instruction that resass knows.",
                      address);
      appendUnknown(wordAt(function, address), decline.instruction);
      throw Decline(decline);
    }
    address += instructionBytes;
  }
  return code;
}

std::string flow::instructionText(isa::Arch arch, const Function &function, uint32_t address) {
  std::string text;
  if (address / instructionBytes >= function.instructionCount())
    return text;
  if (std::optional instruction = isa::decode(arch, wordAt(function, address), address))
    isa::print(arch, *instruction, text);
  else
    appendUnknown(wordAt(function, address), text);
  return text;
}

void flow::addInstructionText(const Cubin &cubin, const Function &function, Decline &decline) {
  if (decline.address && decline.instruction.empty())
    decline.instruction = instructionText(archOf(cubin.architecture), function, *decline.address);
}

static void appendSource(const LineTable &sources, const Function &function, size_t index,
                         std::string &out) {
  auto found = sources.functions.find(function.section);
  if (found == sources.functions.end())
    return;
  const auto &[lines, files] = found->second;
  if (!lines[index] ||
      (index && lines[index] == lines[index - 1] && files[index] == files[index - 1]))
    return;
  std::string path = sources.paths[files[index]];
  std::ranges::replace_if(path, [](unsigned char letter) { return letter < ' '; }, '?');
  out.append("// at ").append(path).append(":").append(std::to_string(lines[index])) += '\n';
}

std::vector<uint32_t> flow::appendListing(isa::Arch arch, const Function &function, bool control,
                                          std::string &out, const LineTable *sources) {
  requireWholeInstructions(function);
  std::vector<Function::Subroutine> subroutines = function.subroutines;
  std::ranges::stable_sort(subroutines, {}, &Function::Subroutine::address);
  auto subroutine = subroutines.begin();

  std::vector<uint32_t> unknown;
  isa::Instruction instruction;
  for (uint32_t address = 0; address < function.code.size(); address += instructionBytes) {
    for (; subroutine != subroutines.end() && subroutine->address <= address; ++subroutine)
      out.append("// subroutine ").append(subroutine->name) += '\n';
    if (sources)
      appendSource(*sources, function, address / instructionBytes, out);
    out += "/*";
    appendHexDigits(address, 4, out);
    out += "*/ ";
    isa::Word word = wordAt(function, address);
    if (isa::decode(arch, word, address, instruction)) {
      if (control) {
        isa::print(instruction.control, out);
        out += ' ';
      }
      isa::print(arch, instruction, out);
    } else {
      appendUnknown(word, out);
      unknown.push_back(address);
    }
    out += '\n';
  }
  return unknown;
}

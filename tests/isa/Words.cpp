// resass-words: the decoder's side of compare.py. Words travel as raw bytes.

#include "lifter/container/Library.h"
#include "lifter/isa/Isa.h"
#include "support/Error.h"
#include "support/OutputFiles.h"
#include "tests/isa/RandomWords.h"

#include <cstring>
#include <iostream>
#include <map>

using namespace resass;
using namespace resass::isa;

namespace {

constexpr const char *usage = R"(usage:
  resass-words distinct DIR FILE...    writes DIR/ARCH; prints ARCH, images, instructions, words
  resass-words print ARCH              the text of each word on standard input
  resass-words registers ARCH          the registers that each word reads (v) and writes (^)
  resass-words sample ARCH SEED COUNT  about COUNT words of each form
  resass-words modifiers ARCH          each mnemonic and its modifiers
)";

Arch toArch(const std::string &name) {
  if (std::optional<Arch> arch = findArch(name))
    return *arch;
  throw InputError("unknown architecture " + name);
}

void removeDuplicates(std::vector<Word> &words) {
  std::ranges::sort(words);
  words.erase(std::ranges::unique(words).begin(), words.end());
}

void writeWords(const std::string &path, const std::vector<Word> &words) {
  writeFiles({{path, Bytes(reinterpret_cast<const uint8_t *>(words.data()),
                           words.size() * sizeof(Word))}});
}

void writeDistinct(const std::string &folder, std::span<const std::string> files) {
  struct Found {
    size_t images = 0, instructions = 0;
    std::vector<Word> words;
  };
  std::map<Arch, Found> all;
  for (const std::string &file : files) {
    Library(file).forEachImage({}, [&](const LoadedImage &image) {
      std::optional<Arch> arch = findArch(image.cubin.architecture.name());
      if (!arch)
        return;
      std::vector<Word> words;
      for (const Function &function : image.cubin.functions) {
        size_t start = words.size();
        words.resize(start + function.instructionCount());
        std::memcpy(words.data() + start, function.code.data(),
                    (words.size() - start) * sizeof(Word));
      }
      Found &found = all[*arch];
      ++found.images;
      found.instructions += words.size();
      removeDuplicates(words);
      found.words.insert(found.words.end(), words.begin(), words.end());
    });
  }
  for (auto &[arch, found] : all) {
    removeDuplicates(found.words);
    writeWords(folder + '/' + std::string(archName(arch)), found.words);
    std::cout << archName(arch) << ' ' << found.images << ' ' << found.instructions << ' '
              << found.words.size() << '\n';
  }
}

void printChecked(Arch arch, const Instruction &instruction, Word word, std::string &line) {
  try {
    if (encode(arch, instruction) != word)
      line += "(encodes to other bits) ";
  } catch (const InputError &error) {
    line += std::string("(") + error.what() + ") ";
  }
  print(arch, instruction, line);
}

void printRegisters(const Instruction &instruction, std::string &line) {
  auto add = [&](Register reg, char mark, uint64_t mask = ~uint64_t{0}) {
    for (unsigned i = 0; reg && !reg.isZero() && i < reg.count; ++i) {
      if (mask >> i % 64 & 1) {
        print(Register{reg.file, static_cast<uint8_t>(reg.index + i)}, line += mark);
        line += ' ';
      }
    }
  };
  add(instruction.guard, 'v');
  for (const Operand &operand : instruction.operands) {
    uint64_t mask = operand.kind == OperandKind::Predicates ? operand.value : -1;
    add(operand.isRead ? operand.reg : Register(), 'v', mask);
    add(operand.isWritten ? operand.reg : Register(), '^', mask);
    add(operand.uniform, 'v');
    add(operand.descriptor, 'v');
  }
}

void printWords(Arch arch, bool showsRegisters) {
  Instruction instruction;
  std::string line;
  Word word;
  for (uint32_t address = 0; std::cin.read(reinterpret_cast<char *>(&word), sizeof(word));
       address += sizeof(word), line.clear()) {
    if (!decode(arch, word, address, instruction))
      line = "(unknown)";
    else if (showsRegisters)
      printRegisters(instruction, line);
    else
      printChecked(arch, instruction, word, line);
    std::cout << line << '\n';
  }
}

void printModifiers(Arch arch) {
  for (const Mnemonic &mnemonic : allMnemonics()) {
    std::cout << mnemonic.name;
    for (std::string_view modifier : modifiersOf(arch, mnemonic))
      std::cout << ' ' << modifier;
    std::cout << '\n';
  }
}

void run(const std::vector<std::string> &args) {
  std::string command = args.empty() ? "" : args[0];
  if (command == "distinct" && args.size() > 2)
    writeDistinct(args[1], std::span(args).subspan(2));
  else if ((command == "print" || command == "registers") && args.size() == 2)
    printWords(toArch(args[1]), command == "registers");
  else if (command == "sample" && args.size() == 4)
    writeWords("-", randomWords(toArch(args[1]), std::stoull(args[2]), std::stoull(args[3])));
  else if (command == "modifiers" && args.size() == 2)
    printModifiers(toArch(args[1]));
  else
    throw InputError(usage);
}

} // namespace

int main(int argc, char **argv) {
  std::ios::sync_with_stdio(false);
  std::cin.tie(nullptr);
  try {
    run({argv + 1, argv + argc});
  } catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}

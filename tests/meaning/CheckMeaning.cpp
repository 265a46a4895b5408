// Gives a meaning to every form of instruction in some libraries: it translates the first kernel
// in which each form occurs, and lists those that are declined.

#include "lifter/container/Library.h"
#include "lifter/flow/Code.h"
#include "passes/meaning/Meaning.h"

#include <iostream>
#include <set>
#include <unordered_set>

using namespace resass;

/// Everything about an instruction but its registers' numbers, its immediates and its scheduling.
static std::string formOf(const isa::Instruction &instruction) {
  std::string form(instruction.mnemonic->name);
  for (std::string_view modifier : instruction.modifiers)
    form.append(".").append(modifier);
  for (const isa::Operand &operand : instruction.operands) {
    form.append(" ").append(operand.name);
    for (int field : std::initializer_list<int>{static_cast<int>(operand.kind), operand.bank,
                                                operand.negate, operand.absolute, operand.invert})
      form += static_cast<char>('0' + field);
  }
  return form;
}

namespace {
class FormFinder {
public:
  bool hasNewForm(isa::Arch arch, const Function &function) {
    // Leaving out the scheduling and the first two registers spares most of the decoding.
    constexpr uint64_t lowFields = 0xffffffff0000ffff, highFields = 0x1ffffffffff;
    size_t before = forms.size();
    for (uint32_t address = 0; address < function.code.size(); address += instructionBytes) {
      isa::Word word = flow::wordAt(function, address);
      if (words.insert(llvm::hash_combine(arch, word.low & lowFields, word.high & highFields))
              .second &&
          isa::decode(arch, word, address, instruction))
        forms.emplace(isa::factsOf(arch).sm / 10, formOf(instruction));
    }
    return forms.size() > before;
  }

  std::set<std::pair<unsigned, std::string>> forms;

private:
  std::unordered_set<size_t> words;
  isa::Instruction instruction;
};
} // namespace

int main(int argc, char **argv) try {
  FormFinder finder;
  size_t kernels = 0, declined = 0;
  for (const char *path : std::span(argv + 1, argv + argc))
    Library(path).forEachImage({}, [&](const LoadedImage &image) {
      if (!image.cubin.architecture.isSupported())
        return;
      isa::Arch arch = flow::archOf(image.cubin.architecture);
      for (const Function &function : image.cubin.functions) {
        if (!function.isKernel || !finder.hasNewForm(arch, function))
          continue;
        ++kernels;
        try {
          mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
          meaning::translateKernels(&context, image.cubin, {&function});
        } catch (const Decline &decline) {
          ++declined;
          std::cout << path << " image " << image.number << ": " << decline.what() << ' '
                    << flow::instructionText(arch, function, decline.address.value_or(0)) << '\n';
        }
      }
    });
  std::cout << finder.forms.size() << " forms in " << kernels << " kernels, " << declined
            << " declined\n";
  return declined || !kernels ? 1 : 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 2;
}

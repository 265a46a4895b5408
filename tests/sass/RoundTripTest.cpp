// Lifts code made of random words of every form. Unlike compiled code it has all the operand kinds,
// and control flow without any structure.

#include "dialects/sass/Assemble.h"
#include "dialects/sass/Lift.h"
#include "dialects/sass/Text.h"
#include "lifter/flow/Code.h"
#include "lifter/flow/ControlFlow.h"
#include "mlir/Parser/Parser.h"
#include "tests/isa/RandomWords.h"
#include "tests/lifter/TestFiles.h"

#include <gtest/gtest.h>

using namespace resass;

/// Shuffled, and with most branches aimed into the code.
static std::vector<isa::Word> randomCode(isa::Arch arch, uint64_t seed) {
  std::vector<isa::Word> words = isa::randomWords(arch, seed, 1);
  std::erase_if(words, [&](isa::Word word) { return !isa::decode(arch, word); });
  std::mt19937_64 random(seed);
  std::ranges::shuffle(words, random);
  for (size_t i = 0; i < words.size(); ++i) {
    isa::Instruction instruction = *isa::decode(arch, words[i], i * instructionBytes);
    if (!flow::findTarget(instruction) || random() % 8 == 0)
      continue;
    instruction.find("target")->value = random() % words.size() * instructionBytes;
    words[i] = isa::encode(arch, instruction);
  }
  return words;
}

class RandomCode : public testing::TestWithParam<const char *> {
protected:
  Architecture architecture = *Architecture::parse(GetParam());
  isa::Arch arch = flow::archOf(architecture);
  std::vector<isa::Word> words = randomCode(arch, architecture.sm);
  std::vector<uint8_t> bytes = test::makeCubin(
      {{"random",
        {reinterpret_cast<const uint8_t *>(words.data()), words.size() * instructionBytes}}},
      architecture);
  Cubin cubin{bytes};
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
};

TEST_P(RandomCode, ComesBackFromText) {
  ASSERT_GT(words.size(), 1000U);
  std::string text = sass::printModule(*sass::liftImage(&context, cubin));
  std::vector<uint8_t> rebuilt = sass::assemble(*sass::parseModule(&context, asBytes(text)));
  Cubin result(rebuilt);
  for (uint32_t address = 0; address < words.size() * instructionBytes; address += instructionBytes)
    ASSERT_EQ(flow::wordAt(result.functions[0], address), words[address / instructionBytes])
        << flow::instructionText(arch, cubin.functions[0], address);
  EXPECT_TRUE(rebuilt == bytes);
}

TEST_P(RandomCode, ComesBackFromTheGenericForm) {
  std::string text;
  llvm::raw_string_ostream out(text);
  sass::liftImage(&context, cubin)->print(out, mlir::OpPrintingFlags().printGenericOpForm());
  EXPECT_TRUE(sass::assemble(*sass::parseModule(&context, asBytes(text))) == bytes);
}

INSTANTIATE_TEST_SUITE_P(Architectures, RandomCode,
                         testing::Values("sm_75", "sm_80", "sm_89", "sm_90a", "sm_100", "sm_120"));

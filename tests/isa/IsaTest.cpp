#include "lifter/isa/Isa.h"
#include "support/Error.h"
#include "tests/isa/RandomWords.h"

#include <gmock/gmock.h>

#include <set>

using namespace resass;
using namespace resass::isa;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

namespace {

// Words from the listings of compiled kernels.
constexpr Word imadMove{0x000000ffff107224, 0x000fe200078e00ff};
constexpr Word viadd{0xffffff3001017836, 0x002fe20000000000};
constexpr Word isetp{0x000000ff0200720c, 0x000fc80003f05070};
constexpr Word ldc{0x0000c000ff027b82, 0x000ea20000000a00};
constexpr Word ldg{0x000ff80404047981, 0x000ea2000c1e1b00};
constexpr Word selfBranch{0xfffffffc00fc7947, 0x000fc0000383ffff};

Instruction decoded(Word word, Arch arch = Arch::Sm90) { return decode(arch, word).value(); }

std::string reassembled(const Instruction &instruction, Arch arch = Arch::Sm90) {
  return toString(arch, decode(arch, encode(arch, instruction), instruction.address).value());
}

void expectRefusal(const Instruction &instruction, const std::string &message,
                   Arch arch = Arch::Sm90) {
  EXPECT_THAT([&] { encode(arch, instruction); }, ThrowsMessage<InputError>(HasSubstr(message)));
}

TEST(Decode, GivesOperandsWithTheirRegisterCounts) {
  Instruction load = decoded(ldg);
  EXPECT_EQ(toString(Arch::Sm90, load), "LDG.E.64 R4, desc[UR4][R4.64+0xff8] ;");
  EXPECT_THAT(load.modifiers, ElementsAre("E", "64"));
  EXPECT_EQ(load.find("d")->reg, (Register{RegisterFile::R, 4, 2}));
  EXPECT_TRUE(load.find("d")->isWritten);
  EXPECT_EQ(load.find("address")->descriptor, (Register{RegisterFile::UR, 4, 2}));
  EXPECT_EQ(load.find("address")->value, 0xff8);
  EXPECT_TRUE(load.find("pu")->isOmitted);
  EXPECT_EQ(load.control.writeBarrier, 2);
  EXPECT_EQ(load.mnemonic->reads, GlobalSpace);
}

TEST(Decode, KeepsTheDescriptorThatOlderListingsOmit) {
  Instruction load = decoded(ldg, Arch::Sm80);
  EXPECT_EQ(toString(Arch::Sm80, load), "LDG.E.64 R4, [R4.64+0xff8] ;");
  EXPECT_EQ(load.find("address")->descriptor.index, 4);
}

TEST(Decode, LeavesAliasesToThePrinter) {
  Instruction move = decoded(imadMove);
  EXPECT_THAT(move.modifiers, ElementsAre("U32"));
  EXPECT_EQ(toString(Arch::Sm90, move), "IMAD.MOV.U32 R16, RZ, RZ, RZ ;");
}

TEST(Decode, RefusesBitsThatNoFieldHas) {
  EXPECT_FALSE(decode(Arch::Sm90, viadd | Bits(100, 1).mask()));
  EXPECT_FALSE(decode(Arch::Sm90, viadd | Bits(127, 1).mask()));
  EXPECT_FALSE(decode(Arch::Sm90, viadd | Bits(bits::firstReuse + 1, 1).mask()));
  EXPECT_FALSE(decode(Arch::Sm90, isetp | Bits(74, 2).mask())) << "no such way to combine";
  EXPECT_FALSE(decode(Arch::Sm80, viadd));
  EXPECT_FALSE(decode(Arch::Sm90, Word()));
}

TEST(Encode, FollowsEdits) {
  Instruction compare = decoded(isetp);
  compare.modifiers = {"OR", "LT"};
  *compare.find("b") = {.kind = OperandKind::Integer, .value = 0xfffffff0};
  *compare.find("pq") = {};
  compare.guard.index = 3;
  EXPECT_EQ(reassembled(compare), "@P3 ISETP.LT.OR P0, PT, R2, -0x10, PT ;");
}

TEST(Encode, KeepsATargetWhenTheBranchMoves) {
  Instruction branch = decode(Arch::Sm90, selfBranch, 0x100).value();
  EXPECT_EQ(branch.find("target")->value, 0x100);
  branch.address = 0x4000;
  EXPECT_EQ(reassembled(branch), "BRA 0x100;");
  EXPECT_EQ(reassembled(branch, Arch::Sm80), "BRA 0x100;");
}

TEST(Encode, NamesWhatItCannotEncode) {
  auto edited = [](Word word, auto edit) {
    Instruction instruction = decoded(word);
    edit(instruction);
    return instruction;
  };
  expectRefusal(decoded(viadd), "VIADD on sm_86 does not exist", Arch::Sm86);
  expectRefusal(edited(viadd, [](auto &i) { i.modifiers = {"SAT"}; }),
                "has no modifier .SAT; it has .16x2");
  expectRefusal(edited(isetp, [](auto &i) { i.modifiers = {"LT", "GT", "AND"}; }),
                "no form with just the modifiers .LT.GT.AND");
  expectRefusal(edited(viadd, [](auto &i) { i.find("b")->value = int64_t{1} << 32; }),
                "can't encode 0x100000000 as operand 'b'");
  expectRefusal(edited(viadd, [](auto &i) { i.find("a")->absolute = true; }),
                "can't encode |R1| as operand 'a'");
  expectRefusal(edited(viadd, [](auto &i) { i.find("a")->reg.file = RegisterFile::UR; }),
                "no form with UR1 as operand 'a'");
  expectRefusal(edited(viadd, [](auto &i) { *i.find("d") = {}; }), "needs its operand 'd'");
  expectRefusal(edited(ldc, [](auto &i) { i.find("address")->value = 0x10000; }), "out of range");
  expectRefusal(edited(ldg, [](auto &i) { i.find("address")->descriptor.index = 64; }),
                "out of range");
  expectRefusal(edited(selfBranch, [](auto &i) { i.find("target")->value = 2; }), "misaligned");
  expectRefusal(edited(viadd, [](auto &i) { i.operands.pop_back(); }), "takes 3 operands, not 2");
  expectRefusal(edited(viadd, [](auto &i) { i.control.stall = 15; }), "invalid control bits");
  expectRefusal(edited(ldg, [](auto &i) { i.control.writeBarrier = 6; }), "invalid control bits");
  expectRefusal(edited(viadd, [](auto &i) { i.guard = {RegisterFile::UP, 0}; }), "from P0 to P6");
  expectRefusal(edited(viadd, [](auto &i) { i.hidden = {{"color", 1}}; }), "no field 'color'");
}

TEST(Print, ShowsControlBits) {
  std::string text;
  print(decoded(viadd).control, text);
  print(decoded(ldc).control, text);
  EXPECT_EQ(text, "[B-1----:R-:W-:-:S01][B------:R-:W2:-:S01]");
}

TEST(Description, GivesEveryMnemonicAFormAndASummary) {
  std::set<const Mnemonic *> described;
  for (Arch arch : allArchs())
    for (unsigned operation = 0; operation <= bits::operation.largest(); ++operation)
      for (const Form &form : formsOf(arch, operation))
        described.insert(form.mnemonic);
  for (const Mnemonic &mnemonic : allMnemonics()) {
    EXPECT_TRUE(described.contains(&mnemonic)) << mnemonic.name;
    EXPECT_FALSE(mnemonic.summary.empty()) << mnemonic.name;
    EXPECT_EQ(findMnemonic(mnemonic.name), &mnemonic);
  }
}

class Property : public testing::TestWithParam<Arch> {};

/// Flipped bits reach the control fields and the words that lie between two forms.
TEST_P(Property, WhatDecodesEncodesToTheSameBits) {
  std::mt19937_64 random(7);
  std::vector<Word> words = randomWords(GetParam(), 7, 6);
  size_t decodedUnchanged = 0;
  for (Word word : words) {
    for (unsigned flips = 0; flips < 4; ++flips, word = word ^ Bits(random() % 128, 1).mask()) {
      std::optional<Instruction> instruction = decode(GetParam(), word, random() % 4096 * 16);
      if (!instruction)
        continue;
      decodedUnchanged += flips == 0;
      std::string text = toString(GetParam(), *instruction);
      ASSERT_TRUE(encode(GetParam(), *instruction) == word) << text;
      for (Operand &operand : instruction->operands)
        if (operand.isOmitted && operand.kind != OperandKind::Target)
          operand = {};
      ASSERT_TRUE(encode(GetParam(), *instruction) == word) << text << " without omitted operands";
    }
  }
  EXPECT_GT(decodedUnchanged, words.size() * 9 / 10);
}

TEST_P(Property, TextAssemblesToTheSameText) {
  for (Word word : randomWords(GetParam(), 11, 1)) {
    std::optional<Instruction> instruction = decode(GetParam(), word, 0x400);
    if (!instruction)
      continue;
    std::string text = toString(GetParam(), *instruction);
    SCOPED_TRACE(text);
    Word again = assemble(GetParam(), text, *instruction);
    EXPECT_EQ(toString(GetParam(), decode(GetParam(), again, 0x400).value()), text);
  }
}

INSTANTIATE_TEST_SUITE_P(, Property, testing::ValuesIn(allArchs().begin(), allArchs().end()),
                         [](const auto &info) { return std::string(archName(info.param)); });

} // namespace

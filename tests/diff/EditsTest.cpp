// Edits a shipped kernel of 3,112 instructions, and checks how each edit is classed.

#include "diff/Effects.h"
#include "diff/Overview.h"
#include "diff/Rows.h"
#include "lifter/container/Library.h"
#include "lifter/flow/Code.h"

#include <gmock/gmock.h>
#include <random>

using namespace resass;
using namespace resass::diff;

namespace {
class Edits : public testing::Test {
protected:
  static const Selection &kernel() {
    static const Library library("inputs/flash_attn.so");
    static const Selection selection =
        library.selectFunction({"ELb0ELb0ELb0ELb0ELb1ELb1ELb0ELb0EEEv", {}, 264});
    return selection;
  }
  static const Program &original() {
    static const Program program(std::make_shared<ImageData>(kernel().cubin()), *kernel().function);
    return program;
  }

  /// Encodes `code`, compares it with the original, and starts over.
  const Comparison &compare() {
    words.clear();
    for (isa::Instruction &instruction : code) {
      instruction.address = words.size() * instructionBytes;
      words.push_back(isa::encode(original().arch, instruction));
    }
    function.code = {reinterpret_cast<const uint8_t *>(words.data()),
                     words.size() * instructionBytes};
    code = original().code;
    return comparison.emplace(original(), edited.emplace(original().image, function));
  }

  uint16_t allDifferences() const {
    uint16_t all = 0;
    for (Row row : pairedRows(*comparison))
      all |= changeOf(*comparison, row).differences;
    return all;
  }

  /// The index of an instruction in the main loop, or after it.
  uint32_t find(std::string_view mnemonic, uint32_t from = 0) const {
    from = std::max(from, original().flow.blocks[original().loops.all.at(0).header].begin);
    while (code.at(from).mnemonic->name != mnemonic)
      ++from;
    return from;
  }

  /// Exchanges R32 to R39 with R40 to R47 everywhere.
  void rename() {
    for (isa::Instruction &instruction : code)
      for (isa::Operand &operand : instruction.operands)
        if (operand.reg.file == isa::RegisterFile::R && operand.reg.index / 16 == 2)
          operand.reg.index ^= 8;
  }

  /// Exchanges neighbours that have no effect, no scoreboard and no register in common.
  void shuffle() {
    std::mt19937 random(1);
    auto touched = [](const isa::Instruction &instruction) {
      flow::RegisterSet set;
      flow::forEachInput(instruction, [&](flow::RegisterId id) { set.set(id); });
      flow::forEachWritten(instruction, [&](flow::RegisterId id) { set.set(id); });
      return set;
    };
    auto isMovable = [](const isa::Instruction &instruction) {
      return categoryOf(instruction) == Category::Arithmetic && !instruction.control.waitMask &&
             !instruction.mnemonic->hasVariableLatency;
    };
    for (int round = 0; round < 20000; ++round) {
      uint32_t i = random() % (code.size() - 1);
      if (original().blockOf[i] == original().blockOf[i + 1] && isMovable(code[i]) &&
          isMovable(code[i + 1]) && (touched(code[i]) & touched(code[i + 1])).none())
        std::swap(code[i], code[i + 1]);
    }
  }

  void insert(uint32_t place, const isa::Instruction &instruction) {
    for (isa::Instruction &each : code)
      for (isa::Operand &operand : each.operands)
        if (operand.kind == isa::OperandKind::Target && operand.value > place * instructionBytes)
          operand.value += instructionBytes;
    code.insert(code.begin() + place, instruction);
  }

  std::vector<isa::Instruction> code = original().code;
  std::vector<isa::Word> words;
  Function function = *kernel().function;
  std::optional<Program> edited;
  std::optional<Comparison> comparison;
};
} // namespace

TEST_F(Edits, NoneLeavesItIdentical) {
  EXPECT_EQ(compare().verdict, Verdict::Identical);
  EXPECT_EQ(comparison->counts.same, original().size());
}

TEST_F(Edits, AStallCountIsOnlyScheduling) {
  ++code[find("FMUL")].control.stall;
  EXPECT_EQ(compare().verdict, Verdict::Rearranged);
  EXPECT_EQ(allDifferences(), Scheduling);
  EXPECT_EQ(comparison->counts.same, original().size() - 1);
}

TEST_F(Edits, RenamingIsOnlyThat) {
  rename();
  EXPECT_EQ(compare().verdict, Verdict::Rearranged);
  EXPECT_EQ(allDifferences(), Renamed);
}

TEST_F(Edits, ReorderingIsOnlyThat) {
  shuffle();
  EXPECT_EQ(compare().verdict, Verdict::Rearranged);
  EXPECT_EQ(allDifferences(), Reordered);
  EXPECT_GT(comparison->counts.cosmetic[2], 100U);
}

TEST_F(Edits, AnInsertedNopMovesTargets) {
  insert(find("HMMA"), code.back());
  EXPECT_EQ(compare().verdict, Verdict::Rearranged);
  EXPECT_EQ(allDifferences(), Moved | Scheduling);
}

TEST_F(Edits, AnInsertedInstructionIsTheOnlyChange) {
  uint32_t place = find("HMMA");
  isa::Instruction barrier = code[find("BAR")];
  barrier.control.waitMask = 0;
  insert(place, barrier);
  EXPECT_EQ(compare().verdict, Verdict::Changed);
  EXPECT_EQ(comparison->changesB[place].differences, Added);
  EXPECT_EQ(comparison->counts.changed + comparison->counts.removed, 0U);
}

TEST_F(Edits, EachChangedImmediateIsFoundAmongRenamedAndReorderedCode) {
  unsigned tried = 0;
  for (uint32_t i = 0; i < code.size(); i += 7) {
    auto number = std::ranges::find_if(code[i].operands, [](const isa::Operand &operand) {
      return operand.kind == isa::OperandKind::Address ||
             (operand.kind == isa::OperandKind::Integer && operand.value > 31);
    });
    if (number == code[i].operands.end() || categoryOf(code[i]) == Category::Barrier)
      continue;
    number->value ^= 16;
    rename(), shuffle(), compare(), ++tried;
    EXPECT_TRUE(comparison->changesA[i].differences & Immediate) << original().text(i);
    const Counts &counts = comparison->counts;
    EXPECT_EQ(counts.changed + counts.removed + counts.added, 1U) << original().text(i);
    i += 70;
  }
  EXPECT_GT(tried, 15U);
}

TEST_F(Edits, AModifierIsAChange) {
  uint32_t i = find("FMUL");
  code[i].modifiers.emplace_back("RZ");
  EXPECT_EQ(compare().changesA[i].differences, Modifier);
}

TEST_F(Edits, ASignIsAChange) {
  uint32_t i = find("FFMA");
  code[i].find("c")->negate ^= true;
  EXPECT_EQ(compare().changesA[i].differences, OperandForm);
}

TEST_F(Edits, AnotherSourceIsAChangeAndNoRenaming) {
  uint32_t i = find("MUFU");
  code[i].find("b")->reg.index = 1;
  EXPECT_TRUE(compare().changesA[i].differences & Dependency);
  EXPECT_EQ(comparison->verdict, Verdict::Changed);
}

TEST_F(Edits, ExchangedSourcesOfLikeInstructionsAreAChange) {
  uint32_t first = find("HMMA"), second = first;
  while (code[first].find("b")->reg == code[second].find("b")->reg)
    second = find("HMMA", second + 1);
  std::swap(code[first].find("b")->reg, code[second].find("b")->reg);
  EXPECT_EQ(compare().verdict, Verdict::Changed);
}

TEST_F(Edits, ExchangedFactorsAreRespelled) {
  uint32_t i = find("FMUL");
  while (code[i].find("b")->reg.file != isa::RegisterFile::R ||
         code[i].find("a")->reg == code[i].find("b")->reg)
    i = find("FMUL", i + 1);
  std::swap(code[i].find("a")->reg, code[i].find("b")->reg);
  EXPECT_EQ(compare().verdict, Verdict::Rearranged);
  EXPECT_EQ(comparison->changesA[i].differences & ~Renamed, Respelled);
}

TEST_F(Edits, AFactorExchangedWithTheAddendIsAChange) {
  uint32_t i = find("FFMA");
  std::swap(code[i].find("a")->reg, code[i].find("c")->reg);
  EXPECT_TRUE(compare().changesA[i].differences & Dependency);
}

TEST_F(Edits, ACopyIsRespelledUnlessItReadsTooEarly) {
  for (bool waits : {true, false}) {
    uint32_t i = find("MUFU");
    while (code[i].control.writeBarrier == isa::Control::noBarrier)
      i = find("MUFU", i + 1);
    isa::Instruction copy = *std::ranges::find_if(code, [](const isa::Instruction &each) {
      return each.mnemonic->name == "MOV" && !each.isGuarded() &&
             each.find("b")->kind == isa::OperandKind::Register;
    });
    copy.find("d")->reg = copy.find("b")->reg = code[i].find("d")->reg;
    copy.control.waitMask = waits ? 1 << code[i].control.writeBarrier : 0;
    insert(i + 1, copy);
    EXPECT_EQ(compare().changesB[i + 1].differences, waits ? Respelled : Respelled | Wait);
  }
}

TEST_F(Edits, AnotherTargetIsAChange) {
  uint32_t i = find("BRA");
  code[i].find("target")->value = (i + 1) * instructionBytes;
  EXPECT_EQ(compare().verdict, Verdict::Changed);
  EXPECT_TRUE(comparison->changesA[i].differences & Target);
}

TEST_F(Edits, ACopyThatPassesABarrierIsAChange) {
  uint32_t barrier = find("BAR"), copy = find("LDGSTS", barrier);
  ASSERT_EQ(original().blockOf[barrier], original().blockOf[copy]);
  std::rotate(code.begin() + barrier, code.begin() + barrier + 1, code.begin() + copy + 1);
  EXPECT_EQ(compare().verdict, Verdict::Changed);
  EXPECT_TRUE(allDifferences() & Order);
}

TEST_F(Edits, DroppedWaitsAreAChange) {
  for (isa::Instruction &instruction : code)
    instruction.control.waitMask = 0;
  EXPECT_EQ(compare().verdict, Verdict::Changed);
  EXPECT_EQ(allDifferences(), Scheduling | Wait);
}

TEST_F(Edits, BothLayoutsHoldEveryInstructionOnce) {
  shuffle(), insert(find("HMMA"), code[find("FMUL")]), compare();
  for (const std::vector<Row> &rows : {pairedRows(*comparison), orderedRows(*comparison)}) {
    std::vector<int> inA(original().size()), inB(edited->size());
    for (Row row : rows) {
      if (row.a != none)
        ++inA[row.a];
      if (row.b != none)
        ++inB[row.b];
    }
    EXPECT_THAT(inA, testing::Each(1));
    EXPECT_THAT(inB, testing::Each(1));
  }
}

TEST_F(Edits, TheOverviewFindsTheLoopOverKeys) {
  Overview overview = overviewOf(original());
  EXPECT_EQ(overview.roles.size(), 1U);
  ASSERT_EQ(overview.loops.size(), 1U);
  EXPECT_EQ(overview.loops[0].blocks.front(), original().loops.all[0].header);
  // Each of four warps has two products of 32 x 128 x 64, in steps of 16 x 8 x 16.
  EXPECT_EQ(overview.loops[0].mix[static_cast<size_t>(Category::Tensor)], 256U);
}

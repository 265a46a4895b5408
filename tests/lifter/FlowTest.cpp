#include "lifter/flow/Ssa.h"
#include "lifter/isa/Isa.h"

#include <gmock/gmock.h>

using namespace resass;
using testing::ElementsAre;
using testing::IsEmpty;

namespace {
/// Builds a function from a few kinds of instruction. Targets are instruction indices.
class Flow : public testing::Test {
protected:
  void set(uint8_t d, int64_t number = 0) {
    isa::Instruction &move = add("MOV");
    *move.find("d") = {.kind = isa::OperandKind::Register, .isWritten = true, .reg = r(d)};
    *move.find("b") = {.kind = isa::OperandKind::Integer, .value = number};
  }
  void copy(uint8_t d, uint8_t source) {
    set(d);
    *code.back().find("b") = {.kind = isa::OperandKind::Register, .isRead = true, .reg = r(source)};
  }
  void go(const char *mnemonic, int64_t target) {
    *add(mnemonic).find("target") = {.kind = isa::OperandKind::Target,
                                     .value = target * instructionBytes};
  }
  void returnTo(uint8_t link) {
    go("RET", 0);
    *code.back().find("a") = {.kind = isa::OperandKind::Register, .isRead = true, .reg = r(link)};
  }
  void exit() { add("EXIT"); }
  /// Guards the last instruction with !PT, which reads no register.
  void maybe() { code.back().guardInverted = true; }

  void analyze() {
    flow = flow::analyzeControlFlow(function, code);
    plan = flow::planSsa(code, flow);
  }
  static std::vector<int> members(const flow::RegisterSet &set) {
    std::vector<int> ids;
    flow::forEachRegister(set, [&](flow::RegisterId id) { ids.push_back(id); });
    return ids;
  }

  Function function;
  std::vector<isa::Instruction> code;
  flow::ControlFlow flow;
  flow::SsaPlan plan;

private:
  static isa::Register r(uint8_t index) { return {isa::RegisterFile::R, index}; }
  isa::Instruction &add(const char *name) {
    const isa::Mnemonic *mnemonic = isa::findMnemonic(name);
    code.push_back({mnemonic, static_cast<uint32_t>(code.size() * instructionBytes)});
    code.back().operands.resize(mnemonic->slots.size());
    return code.back();
  }
};
} // namespace

TEST_F(Flow, AJoinTakesOnlyWhatDiffersAndIsUsed) {
  set(0), set(1), set(2), go("BRA", 6), maybe();
  set(1), set(2);
  copy(3, 0), copy(3, 1), exit();
  analyze();
  ASSERT_EQ(flow.blocks.size(), 3U);
  EXPECT_THAT(flow.blocks[0].successors, ElementsAre(2, 1));
  EXPECT_THAT(members(plan.arguments[2]), ElementsAre(1));
}

TEST_F(Flow, AGuardedWriteKeepsTheOldValueAlive) {
  set(5), maybe(), set(6), exit();
  analyze();
  EXPECT_THAT(members(plan.arguments[0]), ElementsAre(5));
}

TEST_F(Flow, ALoopToTheStartGetsAnEmptyEntry) {
  copy(0, 0), go("BRA", 0), maybe(), exit();
  analyze();
  EXPECT_EQ(flow.blocks[0].end, 0U);
  EXPECT_THAT(flow.blocks[1].successors, ElementsAre(1, 2));
  EXPECT_THAT(members(plan.arguments[1]), ElementsAre(0));
}

TEST_F(Flow, BothEntriesOfAnIrreducibleLoopTakeItsVariable) {
  set(0), go("BRA", 3), maybe();
  copy(0, 0);
  copy(1, 0), go("BRA", 2);
  analyze();
  EXPECT_THAT(members(plan.arguments[1]), ElementsAre(0));
  EXPECT_THAT(members(plan.arguments[2]), ElementsAre(0));
}

TEST_F(Flow, ACallHandsOverWhatItsCalleeTouches) {
  set(4, 0x30), set(9, 0x30), go("CALL", 4), exit();
  copy(7, 8), returnTo(4);
  function.subroutines = {{"callee", 0x40}};
  analyze();
  EXPECT_THAT(members(flow.handovers.at(2).reads), ElementsAre(4, 7, 8));
  EXPECT_THAT(members(flow.handovers.at(2).writes), ElementsAre(7));
  EXPECT_THAT(flow.returnAddresses, ElementsAre(0));
}

TEST_F(Flow, ACalleeMayHoldItsOnlyReturnAddress) {
  go("CALL", 2), exit();
  set(9, 0x10), set(15, 0x10), copy(2, 15), returnTo(2);
  function.subroutines = {{"callee", 0x20}};
  analyze();
  EXPECT_THAT(flow.returnAddresses, ElementsAre(3));
}

TEST_F(Flow, ASubroutineNeedsNoSymbol) {
  set(4, 0x20), go("CALL", 3), exit();
  copy(7, 8), returnTo(4);
  analyze();
  EXPECT_THAT(members(flow.handovers.at(1).writes), ElementsAre(7));
  EXPECT_THAT(flow.returnAddresses, ElementsAre(0));
}

TEST_F(Flow, ACallToNoSubroutineIsABranch) {
  set(0), go("CALL", 3), maybe(), go("BRA", 0), exit();
  analyze();
  EXPECT_THAT(flow.handovers, IsEmpty());
  EXPECT_THAT(flow.blocks[1].successors, ElementsAre(3, 2));
}

#include "lifter/flow/ControlFlow.h"

#include "lifter/flow/Calls.h"

#include <algorithm>

using namespace resass;
using namespace resass::flow;

bool flow::isConditional(const isa::Instruction &instruction) {
  if (instruction.isGuarded() || instruction.has("DIV") || instruction.has("CONV"))
    return true;
  return std::ranges::any_of(instruction.operands, [](const isa::Operand &operand) {
    bool isPredicate =
        operand.reg.file == isa::RegisterFile::P || operand.reg.file == isa::RegisterFile::UP;
    return isPredicate && (operand.invert || !operand.reg.isZero());
  });
}

const isa::Operand *flow::findTarget(const isa::Instruction &instruction) {
  auto found =
      std::ranges::find(instruction.operands, isa::OperandKind::Target, &isa::Operand::kind);
  return found == instruction.operands.end() ? nullptr : &*found;
}

bool flow::isDirectCall(const isa::Instruction &instruction) {
  return findTarget(instruction) && std::ranges::none_of(instruction.operands, [](auto &operand) {
           return operand.reg.file == isa::RegisterFile::R ||
                  operand.reg.file == isa::RegisterFile::UR;
         });
}

namespace {
class BlockFinder {
public:
  BlockFinder(const Function &function, std::span<const isa::Instruction> code)
      : code(code), isEntry(code.size() + 1), isLeader(code.size() + 1) {
    isEntry[0] = true;
    for (const Function::Subroutine &subroutine : function.subroutines)
      if (std::optional index = indexOf(subroutine.address))
        isEntry[*index] = true;
    for (const elf::Relocation &relocation : function.relocations)
      relocated.insert(relocation.offset / instructionBytes);
    for (const info::IndirectBranch &branch : function.indirectBranches)
      tables[branch.address] = branch.targets;
  }

  ControlFlow run(const RegisterSet &foreign) {
    findUnnamedSubroutines();
    for (uint32_t i = 0; i < code.size(); ++i)
      classify(i);
    cutBlocks();
    linkBlocks();
    for (auto &[call, callee] : callees)
      if (callee)
        callee = blockAt[*callee];
    analyzeCalls(code, callees, foreign, flow);
    return std::move(flow);
  }

private:
  std::optional<uint32_t> indexOf(uint64_t address) const {
    if (address % instructionBytes || address / instructionBytes >= code.size())
      return std::nullopt;
    return address / instructionBytes;
  }

  std::optional<uint32_t> directTarget(uint32_t index) const {
    const isa::Operand *target = findTarget(code[index]);
    return target && !relocated.contains(index) ? indexOf(target->value) : std::nullopt;
  }

  /// A subroutine that ptxas has copied for the uniform datapath has no symbol.
  void findUnnamedSubroutines() {
    // Whether a return follows before anything else begins or ends.
    std::vector<bool> returns(code.size() + 1);
    for (size_t i = code.size(); i--;) {
      isa::Flow kind = code[i].mnemonic->flow;
      returns[i] = kind == isa::Flow::Return ||
                   (kind != isa::Flow::Exit && returns[i + 1] && !isEntry[i + 1]);
    }
    for (uint32_t i = 0; i < code.size(); ++i) {
      if (code[i].mnemonic->flow != isa::Flow::Call || !isDirectCall(code[i]))
        continue;
      std::optional<uint32_t> target = directTarget(i);
      if (!target || isEntry[*target] || !returns[*target])
        continue;
      isa::Flow before = code[*target - 1].mnemonic->flow;
      if (before != isa::Flow::Next && before != isa::Flow::Call &&
          !isConditional(code[*target - 1]) && setsReturnAddress(code, i))
        isEntry[*target] = true;
    }
  }

  void classify(uint32_t index) {
    const isa::Instruction &instruction = code[index];
    isa::Flow kind = instruction.mnemonic->flow;
    if (kind == isa::Flow::Next)
      return;
    std::optional<uint32_t> target = directTarget(index);
    if (kind == isa::Flow::Call) {
      if (!isDirectCall(instruction))
        target.reset();
      // On sm_8x, ptxas leaves long loops with a CALL to a label that never returns.
      if (!target || isEntry[*target]) {
        callees[index] = target;
        return;
      }
    }
    std::vector<uint32_t> &targets = taken[index];
    if (kind == isa::Flow::IndirectBranch) {
      for (uint32_t address : tables[instruction.address]) {
        if (!indexOf(address))
          throw InputError("corrupt: a jump table points outside its function");
        targets.push_back(*indexOf(address));
      }
    } else if (target && (kind == isa::Flow::Branch || kind == isa::Flow::Call)) {
      targets.push_back(*target);
    }
    for (uint32_t leader : targets)
      isLeader[leader] = true;
    isLeader[index + 1] = true;
  }

  void cutBlocks() {
    // MLIR's entry block can't be a branch's target.
    if (isLeader[0] || code.empty())
      flow.blocks.push_back({.isEntry = true});
    blockAt.resize(code.size());
    for (uint32_t i = 0; i < code.size(); ++i) {
      if (isLeader[i] || isEntry[i]) {
        // A conditional terminator needs a next block, and a subroutine can't be that.
        if (i && isEntry[i])
          padAfterConditional(i);
        flow.blocks.push_back({.begin = i, .isEntry = isEntry[i] && (i || !isLeader[0])});
      }
      blockAt[i] = flow.blocks.size() - 1;
      flow.blocks.back().end = i + 1;
    }
    if (!code.empty())
      padAfterConditional(code.size());
  }

  void padAfterConditional(uint32_t end) {
    if (taken.contains(end - 1) && isConditional(code[end - 1]))
      flow.blocks.push_back({.begin = end, .end = end});
  }

  void linkBlocks() {
    for (uint32_t i = 0; i < flow.blocks.size(); ++i) {
      Block &block = flow.blocks[i];
      auto targets = block.begin == block.end ? taken.end() : taken.find(block.end - 1);
      if (targets != taken.end()) {
        block.ending = Block::Ending::Terminator;
        for (uint32_t target : targets->second)
          block.successors.push_back(blockAt[target]);
        if (isConditional(code[block.end - 1]))
          block.successors.push_back(i + 1);
      } else if (i + 1 < flow.blocks.size() && !flow.blocks[i + 1].isEntry) {
        block.ending = Block::Ending::Fallthrough;
        block.successors.push_back(i + 1);
      }
    }
  }

  std::span<const isa::Instruction> code;
  std::vector<bool> isEntry, isLeader;
  std::set<uint64_t> relocated;
  std::map<uint32_t, std::vector<uint32_t>> tables;
  /// For each terminator, the instructions that it can branch to.
  std::map<uint32_t, std::vector<uint32_t>> taken;
  Callees callees;
  std::vector<uint32_t> blockAt;
  ControlFlow flow;
};
} // namespace

ControlFlow flow::analyzeControlFlow(const Function &function,
                                     std::span<const isa::Instruction> code,
                                     const RegisterSet &foreign) {
  return BlockFinder(function, code).run(foreign);
}

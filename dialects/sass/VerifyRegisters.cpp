// SSA says which value an instruction uses, and the value's type says which register it reads.
// The two agree if, on every path to the use, that value is the last one put in the register.

#include "dialects/sass/Syntax.h"
#include "dialects/sass/Verify.h"
#include "lifter/flow/ControlFlow.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace resass;
using namespace resass::sass;

static flow::RegisterId homeOf(Value value) { return cast<RegisterType>(value.getType()).getId(); }

static LogicalResult reportOverwritten(OpOperand &use, Value holder) {
  std::string name = registerName(flow::registerOf(homeOf(use.get())));
  InFlightDiagnostic error = use.getOwner()->emitOpError("uses a value that is not in ") << name;
  if (holder)
    error.attachNote(holder.getLoc()) << name << " holds this value instead";
  return error;
}

namespace {
class RegisterChecker {
public:
  explicit RegisterChecker(FunctionOp function) {
    for (Block &block : function.getBody())
      numbers.try_emplace(&block, numbers.size());
    predecessors.resize(numbers.size());
    for (Block &block : function.getBody())
      for (Block *successor : block.getSuccessors())
        predecessors[numbers.at(successor)].push_back(numbers.at(&block));
  }

  /// Checks the uses of what the block itself wrote, and keeps the others for `checkPaths`.
  LogicalResult checkBlock(Block &block) {
    uint32_t number = numbers.at(&block);
    std::array<Value, flow::registerCount> holds{};
    flow::RegisterSet written;
    auto write = [&](Value value) {
      holds[homeOf(value)] = value;
      written.set(homeOf(value));
    };
    for (BlockArgument argument : block.getArguments()) {
      if (written[homeOf(argument)])
        return emitError(argument.getLoc(), "two arguments of a block share a register");
      write(argument);
    }
    for (Operation &op : block) {
      for (OpOperand &use : op.getOpOperands()) {
        Value &holder = holds[homeOf(use.get())];
        if (!holder)
          inherited[homeOf(holder = use.get())].emplace_back(number, &use);
        else if (holder != use.get())
          return reportOverwritten(use, holder);
      }
      llvm::for_each(op.getResults(), write);
    }
    flow::forEachRegister(written,
                          [&](flow::RegisterId id) { left[id].emplace_back(number, holds[id]); });
    return success();
  }

  /// Follows each inherited use back to the blocks that write its register.
  LogicalResult checkPaths(flow::RegisterId id) {
    if (inherited[id].empty())
      return success();
    std::vector<Value> atEnd(numbers.size());
    for (auto [block, value] : left[id])
      atEnd[block] = value;
    for (auto [start, use] : inherited[id]) {
      for (SmallVector<uint32_t> pending{start}; !pending.empty();) {
        uint32_t block = pending.pop_back_val();
        if (predecessors[block].empty())
          return reportOverwritten(*use, {});
        for (uint32_t predecessor : predecessors[block]) {
          if (!atEnd[predecessor]) {
            atEnd[predecessor] = use->get();
            pending.push_back(predecessor);
          } else if (atEnd[predecessor] != use->get()) {
            return reportOverwritten(*use, atEnd[predecessor]);
          }
        }
      }
    }
    return success();
  }

private:
  DenseMap<Block *, uint32_t> numbers;
  std::vector<SmallVector<uint32_t, 2>> predecessors;
  /// For each register: its first use in each block that doesn't write it before, and what each
  /// block that writes it leaves there.
  std::array<std::vector<std::pair<uint32_t, OpOperand *>>, flow::registerCount> inherited;
  std::array<std::vector<std::pair<uint32_t, Value>>, flow::registerCount> left;
};
} // namespace

static flow::RegisterSet registersWrittenFrom(Block *entry) {
  flow::RegisterSet written;
  SetVector<Block *> blocks;
  blocks.insert(entry);
  for (size_t i = 0; i < blocks.size(); ++i) {
    for (Operation &op : *blocks[i])
      for (Value result : op.getResults())
        written.set(homeOf(result));
    blocks.insert(blocks[i]->succ_begin(), blocks[i]->succ_end());
  }
  return written;
}

/// A subroutine's writes reach its callers only through the results that the calls declare.
static LogicalResult verifyCalls(FunctionOp function) {
  SmallVector<InstructionOp> calls;
  std::map<int64_t, Block *> blockStarts;
  for (Block &block : function.getBody()) {
    bool isFirst = true;
    for (InstructionOp op : block.getOps<InstructionOp>()) {
      const isa::Instruction &instruction = op.getInstruction();
      if (instruction.address != noAddress && std::exchange(isFirst, false))
        blockStarts[instruction.address] = &block;
      if (instruction.mnemonic->flow == isa::Flow::Call && !llvm::isa<JumpOp>(op.getOperation()) &&
          !op.isRelocated() && flow::isDirectCall(instruction))
        calls.push_back(op);
    }
  }
  DenseMap<Block *, flow::RegisterSet> writtenByCallee;
  for (InstructionOp call : calls) {
    auto callee = blockStarts.lower_bound(flow::findTarget(call.getInstruction())->value);
    if (callee == blockStarts.end())
      continue;
    auto [entry, isNew] = writtenByCallee.try_emplace(callee->second);
    if (isNew)
      entry->second = registersWrittenFrom(callee->second);
    flow::RegisterSet undeclared = entry->second;
    for (Value result : call->getResults())
      undeclared.reset(homeOf(result));
    for (flow::RegisterId id = 0; undeclared.any(); ++id)
      if (undeclared[id])
        return call->emitOpError("must list ")
               << registerName(flow::registerOf(id)) << " under 'writes': its callee writes it";
  }
  return success();
}

LogicalResult sass::verifyRegisters(FunctionOp function) {
  RegisterChecker checker(function);
  for (Block &block : function.getBody())
    if (failed(checker.checkBlock(block)))
      return failure();
  for (flow::RegisterId id = 0; id < flow::registerCount; ++id)
    if (failed(checker.checkPaths(id)))
      return failure();
  return verifyCalls(function);
}

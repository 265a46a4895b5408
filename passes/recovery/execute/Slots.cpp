#include "passes/recovery/execute/Slots.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <map>

using namespace resass::recovery;

/// For each slot, the last statement to make or read it. Null if an edge, a branch or another block
/// reads it.
static std::vector<const Statement *> findLastUses(const Program &program) {
  std::vector<const Statement *> last(program.slots);
  for (const BasicBlock &block : program.blocks) {
    Slot firstOwn = block.statements.empty() ? 0 : block.statements.front().result;
    for (const Statement &statement : block.statements) {
      for (Slot slot : statement.operands)
        last[slot] = slot >= firstOwn ? &statement : nullptr;
      std::fill_n(last.begin() + statement.result, statement.resultCount, &statement);
    }
    for (const Edge &edge : block.edges)
      for (Slot slot : edge.values)
        last[slot] = nullptr;
    if (block.edges.size() == 2)
      last[block.condition] = nullptr;
  }
  return last;
}

static std::optional<unsigned> innermostLoop(const Program &program, unsigned block) {
  for (unsigned header : llvm::reverse(llvm::seq(block + 1)))
    if (const llvm::BitVector &loop = program.blocks[header].loop; !loop.empty() && loop[block])
      return header;
  return std::nullopt;
}

void resass::recovery::shareSlots(Program &program) {
  std::vector<const Statement *> lastUses = findLastUses(program);
  std::vector<Slot> renamed(std::exchange(program.slots, 0));
  // Runs of free slots, by their loop and their length.
  std::map<std::pair<std::optional<unsigned>, uint32_t>, std::vector<Slot>> spare;
  for (auto [number, block] : llvm::enumerate(program.blocks)) {
    std::optional<unsigned> loop = innermostLoop(program, number);
    for (BasicBlock::Input &input : block.inputs) {
      renamed[input.slot] = program.slots;
      input.slot = program.slots++;
    }
    llvm::DenseMap<const Statement *, llvm::SmallVector<const Statement *, 2>> endingAt;
    for (Statement &statement : block.statements) {
      for (Slot &slot : statement.operands)
        slot = renamed[slot];
      auto ends = llvm::ArrayRef(lastUses).slice(statement.result, statement.resultCount);
      bool isLocal = !ends.empty() && !llvm::is_contained(ends, nullptr);
      std::vector<Slot> &runs = spare[{loop, statement.resultCount}];
      Slot first = program.slots;
      if (isLocal && !runs.empty())
        first = runs.back(), runs.pop_back();
      else
        program.slots += statement.resultCount;
      for (unsigned i = 0; i < statement.resultCount; ++i)
        renamed[statement.result + i] = first + i;
      statement.result = first;
      if (isLocal)
        endingAt[std::ranges::max(ends)].push_back(&statement);
      for (const Statement *ended : endingAt.lookup(&statement))
        spare[{loop, ended->resultCount}].push_back(ended->result);
    }
    for (Edge &edge : block.edges)
      for (Slot &slot : edge.values)
        slot = renamed[slot];
    if (block.edges.size() == 2)
      block.condition = renamed[block.condition];
  }
}

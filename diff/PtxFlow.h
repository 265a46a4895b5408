// A listing of PTX in SSA form.
#pragma once

#include "diff/PtxListing.h"
#include "lifter/flow/ControlFlow.h"

#include <span>

namespace resass::diff {

/// A line, taken apart.
struct PtxStep {
  using Words = std::span<const PtxWord>;

  explicit PtxStep(const PtxLine &line);

  /// As `rn` or `add` is in `add.rn.f32`.
  bool has(std::string_view part) const;
  bool isOneOf(std::initializer_list<std::string_view> operations) const;

  Words words, guard;
  /// Such as `add.rn.f32`. Empty if the line is no instruction.
  std::string_view opcode;
  std::vector<Words> operands;
  /// Whether it does more than compute its first operand from the others, or than give the graph
  /// an edge.
  bool isAnchor = true;
  /// For each word, the value that it reads, and the one that it defines, or `none`.
  std::vector<uint32_t> reads, defines;
};

struct PtxFlow {
  /// What a register holds at the start of a block.
  struct Join {
    uint32_t value;
    /// For each predecessor.
    std::vector<uint32_t> incoming;
  };

  explicit PtxFlow(const PtxListing &listing);

  /// The block that has a name, and to which control goes on from this one.
  uint32_t namedFrom(uint32_t block) const;
  /// For the edge from a block to its successor. It is the same with or without detours.
  Hash edgeName(uint32_t from, uint32_t to) const;

  /// Otherwise the listing has a jump table, registers that are written behind an instruction's
  /// back, or too many values. The rest is then unfinished.
  bool isUnderstood = false;
  std::vector<PtxStep> steps;
  flow::ControlFlow flow;
  /// For each block.
  std::vector<std::vector<uint32_t>> predecessors;
  std::vector<std::vector<Join>> joins;
  /// Counts the blocks but for detours, which only compute on the way from one block to another and
  /// have `none`.
  std::vector<uint32_t> names;
  uint32_t valueCount = 0;

private:
  bool findBlocks();
  void nameBlocks();
  bool findValues();
};

} // namespace resass::diff

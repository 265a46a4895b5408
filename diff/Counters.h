// Under a register limit, compilers compute from a loop's index what they otherwise step along with
// it. A counter is a value to which each turn of its loop adds the same.
#pragma once

#include "diff/Loops.h"

#include <map>
#include <set>

namespace resass::diff {

/// What finding counters needs to know of a function in SSA form.
class ValueGraph {
public:
  struct Part {
    uint32_t value;
    /// The result is this plus something that follows from the other parts.
    bool isAdded;
  };
  struct Edge {
    uint32_t block, value;
  };

  explicit ValueGraph(const flow::ControlFlow &flow);
  virtual ~ValueGraph() = default;

  /// Whether `join`, at the start of `header`, is a counter. `edges` are all that lead there.
  bool isCounter(uint32_t join, uint32_t header, std::span<const Edge> edges);

  const BlockOrder order;

protected:
  virtual uint32_t blockOf(uint32_t value) const = 0;
  /// All that a value is computed from. Nothing for a join, and for what has an effect.
  virtual std::optional<std::vector<Part>> partsOf(uint32_t value) const = 0;

private:
  bool findBody(uint32_t header);
  bool isInvariant(uint32_t value, unsigned depth = 0);
  std::optional<uint32_t> summand(uint32_t value);

  std::vector<std::vector<uint32_t>> predecessors;
  /// Of the last loop that was asked for. The body is empty if it has several entries.
  uint32_t lastHeader = none;
  std::set<uint32_t> body;
  std::map<uint32_t, bool> invariants;
};

struct Program;
struct PtxFlow;
struct PtxCounter {
  uint32_t value;
  bool isWide;
};

std::vector<uint32_t> findCounters(const Program &program);
std::vector<PtxCounter> findCounters(const PtxFlow &ptx);

} // namespace resass::diff

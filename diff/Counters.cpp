#include "diff/Counters.h"

#include "diff/Effects.h"
#include "diff/PtxFlow.h"

#include <algorithm>
#include <numeric>
#include <utility>

using namespace resass;
using namespace resass::diff;

ValueGraph::ValueGraph(const flow::ControlFlow &flow)
    : order(flow), predecessors(flow.blocks.size()) {
  for (uint32_t block = 0; block < flow.blocks.size(); ++block)
    for (uint32_t successor : flow.blocks[block].successors)
      predecessors[successor].push_back(block);
}

bool ValueGraph::findBody(uint32_t header) {
  if (std::exchange(lastHeader, header) == header)
    return !body.empty();
  invariants.clear();
  body = {header};
  std::vector<uint32_t> pending = predecessors[header];
  std::erase_if(pending, [&](uint32_t from) { return !order.isLate(from, header); });
  while (!pending.empty() && !body.empty()) {
    uint32_t block = pending.back();
    pending.pop_back();
    if (!order.isLate(block, header))
      body.clear();
    else if (body.insert(block).second)
      pending.insert(pending.end(), predecessors[block].begin(), predecessors[block].end());
  }
  return !body.empty();
}

bool ValueGraph::isInvariant(uint32_t value, unsigned depth) {
  constexpr unsigned deepest = 32;
  if (value == none || !body.contains(blockOf(value)))
    return value != none;
  if (auto known = invariants.find(value); known != invariants.end())
    return known->second;
  std::optional parts = depth < deepest ? partsOf(value) : std::nullopt;
  bool holds = parts && std::ranges::all_of(
                            *parts, [&](Part part) { return isInvariant(part.value, depth + 1); });
  return invariants[value] = holds;
}

/// The one part of a sum that changes from turn to turn.
std::optional<uint32_t> ValueGraph::summand(uint32_t value) {
  std::optional<uint32_t> found;
  for (Part part : partsOf(value).value_or(std::vector<Part>()))
    if (!isInvariant(part.value) && (std::exchange(found, part.value) || !part.isAdded))
      return std::nullopt;
  return found;
}

bool ValueGraph::isCounter(uint32_t join, uint32_t header, std::span<const Edge> edges) {
  std::optional<uint32_t> next;
  for (Edge edge : edges)
    if (order.isLate(edge.block, header) &&
        std::exchange(next, edge.value).value_or(edge.value) != edge.value)
      return false;
  if (!next || !findBody(header))
    return false;
  while (next && *next != join)
    next = summand(*next);
  return next.has_value();
}

static bool addsTo(const isa::Instruction &instruction, size_t slot) {
  std::string_view name = instruction.mnemonic->name, role = instruction.mnemonic->slots[slot].name;
  const isa::Operand &operand = instruction.operands[slot];
  name.remove_prefix(name.starts_with('U'));
  if (operand.kind != isa::OperandKind::Register || operand.negate || operand.invert ||
      instruction.isGuarded() || instruction.modifiers.size() > size_t{instruction.has("U32")})
    return false;
  if (name == "IMAD") {
    const isa::Operand &factor = *instruction.find("b");
    return role == "c" || (factor.kind == isa::OperandKind::Integer && factor.value == 1);
  }
  return name == "IADD3" || name == "IADD" || name == "VIADD" || name == "MOV" ||
         (name == "LEA" && role == "b");
}

static bool addsTo(const PtxStep &step, const PtxWord &word) {
  auto isOperand = [&](size_t n) {
    return n < step.operands.size() && step.operands[n].size() == 1 &&
           step.operands[n].data() == &word;
  };
  auto isOneOf = [&](std::initializer_list<std::string_view> opcodes) {
    return std::ranges::find(opcodes, step.opcode) != opcodes.end();
  };
  return step.guard.empty() &&
         (isOneOf({"add.s32", "add.s64"})
              ? isOperand(1) || isOperand(2)
              : isOperand(1) && isOneOf({"sub.s32", "sub.s64", "mov.u32", "mov.u64"}));
}

namespace {
struct MachineGraph : ValueGraph {
  explicit MachineGraph(const Program &program) : ValueGraph(program.flow), program(program) {}

  uint32_t blockOf(uint32_t id) const override {
    const Value &value = program.values.all[id];
    bool isOfBlock = value.kind == Value::Kind::Join || value.kind == Value::Kind::Initial;
    return isOfBlock ? value.place : program.blockOf[value.place];
  }

  std::optional<std::vector<Part>> partsOf(uint32_t id) const override {
    const Value &value = program.values.all[id];
    if (value.kind != Value::Kind::Result || !effectsOf(program, value.place).isPure())
      return std::nullopt;
    std::vector<Part> parts;
    for (Input input : program.values.inputsOf(value.place))
      parts.push_back(
          {input.value, !value.ordinal && input.port != Input::Guard &&
                            input.port < Input::Preserved &&
                            addsTo(program.code[value.place], input.port - Input::Operand)});
    return parts;
  }

  const Program &program;
};

struct PtxGraph : ValueGraph {
  explicit PtxGraph(const PtxFlow &ptx)
      : ValueGraph(ptx.flow), sources(ptx.valueCount), blocks(ptx.valueCount),
        steps(ptx.valueCount) {
    std::iota(sources.begin(), sources.end(), 0);
    for (uint32_t block = 0; block < ptx.joins.size(); ++block) {
      for (const PtxFlow::Join &join : ptx.joins[block])
        blocks[join.value] = block;
      for (uint32_t i = ptx.flow.blocks[block].begin; i < ptx.flow.blocks[block].end; ++i)
        for (uint32_t value : ptx.steps[i].defines)
          if (value != none)
            blocks[value] = block, steps[value] = &ptx.steps[i];
    }
    constexpr unsigned deepestNesting = 8;
    for (unsigned pass = 0; pass < deepestNesting; ++pass)
      for (const std::vector<PtxFlow::Join> &joins : ptx.joins)
        for (const PtxFlow::Join &join : joins)
          skipIfTrivial(join);
  }

  /// Each block has a join for each register that passes through it.
  void skipIfTrivial(const PtxFlow::Join &join) {
    std::set<uint32_t> others;
    for (uint32_t value : join.incoming)
      others.insert(sourceOf(value));
    others.erase(sourceOf(join.value));
    if (others.size() == 1 && sources[join.value] == join.value)
      sources[join.value] = *others.begin();
  }

  uint32_t sourceOf(uint32_t value) const {
    while (sources[value] != value)
      value = sources[value] = sources[sources[value]];
    return value;
  }

  uint32_t blockOf(uint32_t value) const override { return blocks[value]; }

  std::optional<std::vector<Part>> partsOf(uint32_t value) const override {
    const PtxStep *step = steps[value];
    if (!step || step->isAnchor)
      return std::nullopt;
    std::vector<Part> parts;
    for (size_t n = 0; n < step->reads.size(); ++n)
      if (step->reads[n] != none)
        parts.push_back({sourceOf(step->reads[n]), addsTo(*step, step->words[n])});
    return parts;
  }

  mutable std::vector<uint32_t> sources;
  std::vector<uint32_t> blocks;
  std::vector<const PtxStep *> steps;
};
} // namespace

std::vector<uint32_t> diff::findCounters(const Program &program) {
  MachineGraph graph(program);
  std::vector<uint32_t> counters;
  for (uint32_t id = 0; id < program.values.all.size(); ++id) {
    const Value &join = program.values.all[id];
    if (join.kind != Value::Kind::Join || program.flow.blocks[join.place].isEntry ||
        join.reg >= flow::firstId(isa::RegisterFile::P))
      continue;
    std::vector<ValueGraph::Edge> edges;
    edges.reserve(join.incoming.size());
    for (auto [from, source] : join.incoming)
      edges.push_back({from < program.size() ? program.blockOf[from] : join.place - 1, source});
    if (graph.isCounter(id, join.place, edges))
      counters.push_back(id);
  }
  return counters;
}

std::vector<PtxCounter> diff::findCounters(const PtxFlow &ptx) {
  PtxGraph graph(ptx);
  std::vector<PtxCounter> counters;
  for (uint32_t block = 0; block < ptx.joins.size(); ++block)
    for (const PtxFlow::Join &join : ptx.joins[block]) {
      std::vector<ValueGraph::Edge> edges;
      const PtxStep *last = nullptr;
      for (size_t n = 0; n < join.incoming.size(); ++n) {
        edges.push_back({ptx.predecessors[block][n], graph.sourceOf(join.incoming[n])});
        if (graph.order.isLate(edges.back().block, block))
          last = graph.steps[edges.back().value];
      }
      if (last && graph.isCounter(join.value, block, edges))
        counters.push_back({join.value, last->opcode.ends_with("64")});
    }
  return counters;
}

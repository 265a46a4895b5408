#include "runtime/sidecar/LatestValues.h"

#include <algorithm>
#include <utility>

namespace resass::sidecar {

/// What `roots` are computed from, operands first, apart from inputs, constants and the `known`.
static std::vector<Expr> operationsBehind(const ExprPool &pool, const std::vector<Expr> &roots,
                                          const std::vector<Expr> &known = {}) {
  std::vector<bool> needed(pool.nodes().size());
  for (Expr root : roots)
    needed[root.index] = true;
  std::vector<Expr> operations;
  for (Expr expr{static_cast<uint32_t>(needed.size())}; expr.index-- > 0;) {
    unsigned count = operandCount(pool[expr].op);
    if (!needed[expr.index] || count == 0 || std::ranges::binary_search(known, expr))
      continue;
    operations.push_back(expr);
    for (Expr operand : std::span(pool[expr].operands).first(count))
      needed[operand.index] = true;
  }
  std::ranges::reverse(operations);
  return operations;
}

LatestValues::LatestValues(const Sidecar &sidecar) : pool(sidecar.exprs), values(pool, {}) {
  std::vector<Expr> conditions;
  for (const Guard &guard : sidecar.guards) {
    const ExprNode &node = pool[guard.condition];
    if (node.op == Op::Select) {
      conditions.insert(conditions.end(), {node.operands[0], node.operands[1]});
      choices.push_back({guard.condition, Part()});
    } else {
      conditions.push_back(guard.condition);
    }
  }
  std::ranges::transform(sidecar.entries, std::back_inserter(conditions), &Entry::when);
  common = Part(operationsBehind(pool, conditions));
  for (auto &[guard, otherwise] : choices)
    otherwise = Part(operationsBehind(pool, {pool[guard].operands[2]}, common.operations));
  for (const Entry &entry : sidecar.entries)
    entries.emplace_back(operationsBehind(pool, entry.launchExprs(), common.operations));
}

LatestValues::Part::Part(std::vector<Expr> operations) : operations(std::move(operations)) {
  affected.reserve(this->operations.size());
}

void LatestValues::refresh(Part &part) {
  uint64_t changed = std::exchange(part.changed, 0);
  if (changed && changed != part.affectedBy) {
    part.affectedBy = changed;
    part.affected.clear();
    std::ranges::copy_if(part.operations, std::back_inserter(part.affected),
                         [&](Expr each) { return pool.dependences()[each.index] & changed; });
  }
  values.refresh(pool, part.affected, changed);
}

const ExprValues &LatestValues::moveTo(const LaunchInputs &inputs) {
  uint64_t changed = common.changed = values.read(pool, inputs);
  refresh(common);
  for (auto &[guard, otherwise] : choices) {
    otherwise.changed |= changed;
    if (!values.holds(pool[guard].operands[0]))
      refresh(otherwise);
    values.refresh(pool, {&guard, 1}, changed);
  }
  for (Part &part : entries)
    part.changed |= changed;
  return values;
}

const ExprValues &LatestValues::withEntry(size_t entry) {
  refresh(entries[entry]);
  return values;
}

} // namespace resass::sidecar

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
  std::ranges::transform(sidecar.guards, std::back_inserter(conditions), &Guard::condition);
  std::ranges::transform(sidecar.entries, std::back_inserter(conditions), &Entry::when);
  common = operationsBehind(pool, conditions);
  for (const Entry &entry : sidecar.entries)
    entries.push_back({operationsBehind(pool, entry.launchExprs(), common)});
}

const ExprValues &LatestValues::moveTo(const LaunchInputs &inputs) {
  uint64_t changed = values.read(pool, inputs);
  values.refresh(pool, common, changed);
  for (Part &part : entries)
    part.changed |= changed;
  return values;
}

const ExprValues &LatestValues::withEntry(size_t entry) {
  values.refresh(pool, entries[entry].operations, std::exchange(entries[entry].changed, 0));
  return values;
}

} // namespace resass::sidecar

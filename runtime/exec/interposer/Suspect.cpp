#include "runtime/exec/interposer/Suspect.h"

#include "runtime/Failure.h"
#include "runtime/sidecar/ExprText.h"

#include <algorithm>

using namespace resass;
using namespace resass::exec;

Suspect::Suspect(const sidecar::Sidecar &sidecar) {
  for (const sidecar::Guard &guard : sidecar.guards) {
    runtime::refuse(guard.name.c_str(), "%s", guard.text.c_str());
    LoneGuard lone{resass_last_error()};
    sidecar::ExprPrinter printer(sidecar.exprs, {&guard.condition, 1});
    std::string condition = printer.print(guard.condition);
    sidecar::ExprParser parser(lone.exprs);
    for (const std::string &definition : printer.definitions())
      parser.define(definition);
    lone.condition = parser.parse(condition);
    // It is asked before the device is known.
    if (!std::ranges::count(lone.exprs.nodes(), sidecar::Op::SmCount, &sidecar::ExprNode::op))
      guards.push_back(std::move(lone));
  }
}

const std::string *Suspect::refuses(const sidecar::LaunchInputs &launch) const {
  const LoneGuard *guard = last.load(std::memory_order_relaxed);
  bool holds = !guard || sidecar::ExprValues(guard->exprs, launch).holds(guard->condition);
  return holds ? nullptr : &guard->refusal;
}

void Suspect::note(std::string_view refusal) {
  auto found = std::ranges::find(guards, refusal, &LoneGuard::refusal);
  last.store(found == guards.end() ? nullptr : &*found, std::memory_order_relaxed);
}

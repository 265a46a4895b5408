#include "diff/Callees.h"

#include "diff/Names.h"

using namespace resass;
using namespace resass::diff;

static std::map<std::string, const Entry *> calleesOf(Build &build, const Entry &caller) {
  Code code = build.load(caller);
  const Cubin &cubin = code.selection.cubin();
  std::map<uint32_t, const Entry *> bySection;
  for (const Entry &entry : build.entries)
    if (!entry.isPtx && entry.file == caller.file && entry.image == caller.image &&
        &entry != &caller)
      bySection[cubin.functions.at(entry.index).section] = &entry;
  std::map<std::string, const Entry *> callees;
  for (Entries pending{&caller}; !pending.empty();) {
    const Function &function = cubin.functions[pending.back()->index];
    pending.pop_back();
    for (const auto &[offset, pointer] : code.data->sections[function.section].pointers)
      if (auto callee = bySection.extract(cubin.symbols[pointer.symbol].section))
        pending.push_back(callees[stableName(callee.mapped()->name)] = callee.mapped());
  }
  return callees;
}

std::vector<EntryPair> diff::pairCallees(Build &a, Build &b, EntryPair pair) {
  if (!pair.a || !pair.b || pair.a->isPtx)
    return {};
  std::vector<EntryPair> pairs;
  std::map<std::string, const Entry *> others = calleesOf(b, *pair.b);
  for (const auto &[name, own] : calleesOf(a, *pair.a))
    if (auto other = others.find(name); other != others.end())
      pairs.push_back(
          {own, other->second, pair.basis == Basis::Choice ? Basis::Choice : Basis::Name});
  return pairs;
}

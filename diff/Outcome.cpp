#include "diff/Outcome.h"

#include "lifter/flow/Code.h"

using namespace resass;
using namespace resass::diff;

FunctionPair diff::loadPair(Build &a, Build &b, EntryPair pair) {
  return {pair.a ? a.load(*pair.a) : Code(), pair.b ? b.load(*pair.b) : Code(), pair.basis};
}

Settings diff::settingsFor(const FunctionPairer &pairer, const Choice &choice) {
  bool isChosen = !choice.nameA.empty() || !choice.nameB.empty();
  return {.skipsCopies = !isChosen && (pairer.byName.size() > 1 || !pairer.isDone()),
          .areArchitecturesChosen = choice.ofArchitectures};
}

Outcome::Outcome(FunctionPair given, const Settings &settings) : pair(std::move(given)) {
  if (!pair.a || !pair.b) {
    kind = pair.a ? Kind::Removed : Kind::Added;
    return;
  }
  try {
    kind = compare(settings);
  } catch (const Decline &declined) {
    if (digestOf(pair.a) == digestOf(pair.b))
      kind = Kind::Identical;
    else
      decline = declined;
    return;
  }
  const std::string &from = pair.a.entry.target, &to = pair.b.entry.target;
  if (from != to && !settings.areArchitecturesChosen && pair.basis != Basis::Choice) {
    reasons.push_back(reasonOf("architecture", "architecture", from, to));
    kind = Kind::Changed;
  }
}

Outcome::Kind Outcome::compare(const Settings &settings) {
  const Code &left = pair.a, &right = pair.b;
  if (left.module) {
    ptx.emplace(PtxListing(*left.module, left.entry.index),
                PtxListing(*right.module, right.entry.index));
    return static_cast<Kind>(ptx->verdict);
  }
  if (settings.skipsCopies && settings.launchA == settings.launchB &&
      left.entry.index == right.entry.index && left.data->isCopyOf(right.data))
    return Kind::Identical;
  a.emplace(left.data, *left.selection.function, settings.launchA);
  b.emplace(right.data, *right.selection.function, settings.launchB);
  reasons = comparison.emplace(*a, *b).reasons;
  return static_cast<Kind>(comparison->verdict);
}

const Counts *Outcome::counts() const {
  return comparison ? &comparison->counts : ptx ? &ptx->counts : nullptr;
}

std::vector<Resource> diff::resourcesOf(const Code &code, const Launch &launch) {
  const Function *function = code.selection.function;
  if (!function)
    return {};
  try {
    Architecture architecture = code.entry.architecture;
    return measureResources(architecture, *function,
                            flow::decodeFunction(flow::archOf(architecture), *function), launch);
  } catch (const Decline &) {
    return {};
  }
}

Outcome::Kind Tally::overall() const {
  using Kind = Outcome::Kind;
  if ((*this)[Kind::Changed] || (*this)[Kind::Removed] || (*this)[Kind::Added])
    return Kind::Changed;
  return (*this)[Kind::Declined]     ? Kind::Declined
         : (*this)[Kind::Rearranged] ? Kind::Rearranged
                                     : Kind::Identical;
}

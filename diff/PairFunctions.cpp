#include "diff/PairFunctions.h"

#include "diff/Names.h"

#include <algorithm>
#include <ranges>
#include <set>

using namespace resass;
using namespace resass::diff;

/// The least similarity, in thousandths, at which functions with different names are a pair.
static constexpr uint32_t similarEnough = 600;

using Groups = std::map<std::string, Entries>;

static Groups byStableName(const Entries &entries) {
  Groups groups;
  for (const Entry *entry : entries)
    groups[stableName(entry->name)].push_back(entry);
  return groups;
}

/// All, if `name` is empty.
static Entries entriesCalled(const Build &build, const std::string &name) {
  Entries found;
  for (const Entry &entry : build.entries)
    if (name.empty() || stableName(entry.name) == stableName(name))
      found.push_back(&entry);
  return found;
}

static Groups byTarget(const Entries &entries, bool isPtx) {
  Groups groups;
  for (const Entry *entry : entries)
    if (entry->isPtx == isPtx)
      groups[entry->target].push_back(entry);
  return groups;
}

/// Pairs of targets, with an empty name for none. A target's partner is the same one, or else the
/// same but for its suffix. If that leaves none, it is the newest that can be decoded.
static std::vector<std::pair<std::string, std::string>> pairTargets(Groups a, Groups b) {
  std::vector<std::pair<std::string, std::string>> pairs;
  auto architecture = [](const auto &group) { return group.second[0]->architecture; };
  auto pairWhere = [&](const auto &fits) {
    std::erase_if(a, [&](const auto &own) {
      auto other = std::ranges::find_if(b, [&](const auto &each) { return fits(own, each); });
      if (other == b.end())
        return false;
      pairs.emplace_back(own.first, b.extract(other).key());
      return true;
    });
  };
  pairWhere([](const auto &x, const auto &y) { return x.first == y.first; });
  pairWhere([&](const auto &x, const auto &y) { return architecture(x).sm == architecture(y).sm; });
  if (pairs.empty() && !a.empty() && !b.empty()) {
    auto takeNewest = [&](Groups &groups) {
      auto rank = [&](const auto &it) {
        return std::tuple(architecture(it).isConvertible(), architecture(it).isSupported(),
                          architecture(it));
      };
      return groups.extract(std::ranges::max_element(groups, {}, rank)).key();
    };
    pairs.emplace_back(takeNewest(a), takeNewest(b));
  }
  for (const std::string &target : std::views::keys(a))
    pairs.emplace_back(target, "");
  for (const std::string &target : std::views::keys(b))
    pairs.emplace_back("", target);
  return pairs;
}

static auto placeOf(const Entry *entry) {
  return std::tuple(entry->isPtx, entry->file, entry->image);
}

FunctionPairer::FunctionPairer(Build &a, Build &b, Choice given)
    : a(a), b(b), choice(std::move(given)) {
  // A name that is chosen on one side holds for the other too, if that has it.
  Entries inA = entriesCalled(a, choice.nameA.empty() ? choice.nameB : choice.nameA);
  Entries inB = entriesCalled(b, choice.nameB.empty() ? choice.nameA : choice.nameB);
  bool lacksName = choice.nameA.empty() != choice.nameB.empty() && (inA.empty() || inB.empty());
  if (lacksName) {
    (inA.empty() ? inA : inB) = entriesCalled(inA.empty() ? a : b, "");
    unchosen = choice.nameA.empty() ? &EntryPair::a : &EntryPair::b;
  }
  mustPair = lacksName || (byStableName(inA).size() == 1 && byStableName(inB).size() == 1);

  for (bool isPtx : {false, true}) {
    Groups left = byTarget(inA, isPtx), right = byTarget(inB, isPtx);
    for (const auto &[targetA, targetB] : pairTargets(left, right))
      if (!choice.ofArchitectures || (!targetA.empty() && !targetB.empty()))
        pairTarget(left[targetA], right[targetB]);
  }
  std::ranges::stable_sort(byName, {}, [](const EntryPair &pair) {
    return std::pair(!pair.a, placeOf(pair.a ? pair.a : pair.b));
  });
}

void FunctionPairer::pairTarget(const Entries &inA, const Entries &inB) {
  if (!choice.nameA.empty() && !choice.nameB.empty())
    return addGroup({inA, inB, Basis::Choice});
  Groups others = byStableName(inB);
  Group left{.basis = Basis::Similarity};
  for (const auto &[name, own] : byStableName(inA)) {
    if (auto other = others.extract(name))
      addGroup({own, other.mapped(), Basis::Name});
    else
      left.a.insert(left.a.end(), own.begin(), own.end());
  }
  for (const Entries &own : std::views::values(others))
    left.b.insert(left.b.end(), own.begin(), own.end());
  for (Entries *entries : {&left.a, &left.b})
    std::ranges::stable_sort(*entries, {}, placeOf);
  addGroup(std::move(left));
}

void FunctionPairer::addGroup(Group group) {
  if (group.a.size() == 1 && group.b.size() == 1 && (mustPair || group.basis != Basis::Similarity))
    byName.push_back({group.a[0], group.b[0], group.basis});
  else if (!group.a.empty() || !group.b.empty())
    open.push_back(std::move(group));
}

/// Every translation unit that uses a template kernel carries a copy of it.
static Entries withoutCopies(Build &build, Entries entries) {
  Groups namesakes = byStableName(entries);
  std::set<std::pair<std::string, Hash>> seen;
  std::erase_if(entries, [&](const Entry *entry) {
    std::string name = stableName(entry->name);
    return namesakes[name].size() > 1 && !seen.emplace(name, digestOf(build.load(*entry))).second;
  });
  return entries;
}

std::vector<EntryPair> FunctionPairer::byCode() {
  const Group &group = open[next++];
  Entries inA = withoutCopies(a, group.a), inB = withoutCopies(b, group.b);
  Pairing pairing = pairBySimilarity(
      a, inA, b, inB, group.basis == Basis::Similarity && !mustPair ? similarEnough : 0);
  std::vector<EntryPair> pairs;
  for (uint32_t i = 0; i < inA.size(); ++i)
    if (pairing.inB[i] != none)
      pairs.push_back({inA[i], inB[pairing.inB[i]], group.basis});
    else if (unchosen != &EntryPair::a)
      pairs.push_back({.a = inA[i]});
  for (uint32_t j = 0; j < inB.size(); ++j)
    if (pairing.inA[j] == none && unchosen != &EntryPair::b)
      pairs.push_back({.b = inB[j]});
  return pairs;
}

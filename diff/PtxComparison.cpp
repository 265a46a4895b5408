#include "diff/PtxComparison.h"

#include "diff/PtxTerms.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

/// Pairs the lines of one shape, in order: at both ends, then around those that occur once.
static Pairing alignLines(const std::vector<PtxLine> &a, const std::vector<PtxLine> &b) {
  // Each level goes over all lines that are left.
  constexpr unsigned deepest = 16;
  struct Stretch {
    Row begin, end;
    unsigned depth;
  };
  Pairing pairs(a.size(), b.size());
  for (std::vector<Stretch> pending{{{0, 0}, {uint32_t(a.size()), uint32_t(b.size())}, 0}};
       !pending.empty();) {
    Stretch stretch = pending.back();
    pending.pop_back();
    Row &begin = stretch.begin, &end = stretch.end;
    auto hasBoth = [&] { return begin.a < end.a && begin.b < end.b; };
    while (hasBoth() && a[begin.a].shape == b[begin.b].shape)
      pairs.add(begin.a++, begin.b++);
    while (hasBoth() && a[end.a - 1].shape == b[end.b - 1].shape)
      pairs.add(--end.a, --end.b);
    if (!hasBoth() || stretch.depth == deepest)
      continue;
    std::vector<Keyed> keys;
    for (uint32_t i = begin.a; i < end.a; ++i)
      keys.push_back({a[i].shape, false, i - begin.a});
    for (uint32_t j = begin.b; j < end.b; ++j)
      keys.push_back({b[j].shape, true, j - begin.b});
    Pairing unique(end.a - begin.a, end.b - begin.b);
    for (auto [i, j] : uniquePairs(keys))
      unique.add(i, j);
    Row from = begin;
    std::vector<uint32_t> anchors = unique.longestInOrder();
    for (uint32_t i : anchors) {
      Row anchor{begin.a + i, begin.b + unique.inB[i]};
      pending.push_back({from, anchor, stretch.depth + 1});
      from = anchor;
    }
    if (!anchors.empty())
      pending.push_back({from, end, stretch.depth + 1});
  }
  return pairs;
}

/// Whether each name stands where the same partner stands. New ones become partners.
static bool matchNames(const PtxLine &left, const PtxLine &right, Pairing &names) {
  bool agree = left.words.size() == right.words.size();
  for (size_t n = 0; n < std::min(left.words.size(), right.words.size()); ++n) {
    uint32_t x = left.words[n].name, y = right.words[n].name;
    if (x != none && y != none && names.areFree(x, y))
      names.add(x, y);
    agree &= (x == none ? none : names.inB[x]) == y;
  }
  return agree;
}

PtxComparison::PtxComparison(PtxListing first, PtxListing second)
    : a(std::move(first)), b(std::move(second)) {
  Pairing pairs = alignLines(a.lines, b.lines), names(a.nameCount, b.nameCount);
  for (uint32_t i = 0, j = 0; i < a.lines.size() || j < b.lines.size();) {
    if (i < a.lines.size() && pairs.inB[i] == none) {
      lines.push_back({{i++, none}, Removed});
    } else if (pairs.inA[j] == none) {
      lines.push_back({{none, j++}, Added});
    } else {
      bool agree = matchNames(a.lines[i], b.lines[j], names);
      lines.push_back({{i++, j++}, agree ? uint16_t{0} : uint16_t{Dependency}});
    }
  }
  bool differs = std::ranges::any_of(lines, &Line::differences),
       isRespelled = differs && doTheSame(a, b);
  for (Line &line : lines) {
    if (line.differences && isRespelled)
      line.differences = Respelled;
    counts.add(line.differences);
  }
  verdict = counts.real()                     ? Verdict::Changed
            : differs || a.limits != b.limits ? Verdict::Rearranged
                                              : Verdict::Identical;
}

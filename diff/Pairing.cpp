#include "diff/Pairing.h"

#include <algorithm>

using namespace resass::diff;

std::vector<uint32_t> Pairing::longestInOrder() const {
  // tails[n] ends the run of length n + 1 whose last partner is lowest.
  std::vector<uint32_t> tails, previous(inB.size(), none);
  for (uint32_t a = 0; a < inB.size(); ++a) {
    if (inB[a] == none)
      continue;
    auto place = std::ranges::lower_bound(tails, inB[a], {}, [&](uint32_t i) { return inB[i]; });
    if (place != tails.begin())
      previous[a] = place[-1];
    if (place == tails.end())
      tails.push_back(a);
    else
      *place = a;
  }
  for (size_t i = tails.size(); i > 1; --i)
    tails[i - 2] = previous[tails[i - 1]];
  return tails;
}

std::vector<std::pair<uint32_t, uint32_t>> resass::diff::uniquePairs(std::span<Keyed> items) {
  std::sort(items.begin(), items.end());
  std::vector<std::pair<uint32_t, uint32_t>> pairs;
  for (size_t first = 0, end = 0; first < items.size(); first = end) {
    while (end < items.size() && items[end].key == items[first].key)
      ++end;
    if (end - first == 2 && !items[first].isB && items[first + 1].isB)
      pairs.emplace_back(items[first].index, items[first + 1].index);
  }
  return pairs;
}

#include "diff/Rows.h"

using namespace resass::diff;

/// Calls `between` for the stretches of A and B that lie between the pairs that kept their order.
template <typename Between>
static std::vector<Row> layOut(const Comparison &comparison, const Between &between) {
  std::vector<Row> rows;
  Row next{0, 0};
  for (uint32_t i : comparison.instructions.longestInOrder()) {
    Row anchor{i, comparison.instructions.inB[i]};
    between(next, anchor, rows);
    rows.push_back(anchor);
    next = {anchor.a + 1, anchor.b + 1};
  }
  between(next, Row{comparison.a.size(), comparison.b.size()}, rows);
  return rows;
}

std::vector<Row> resass::diff::pairedRows(const Comparison &comparison) {
  return layOut(comparison, [&](Row begin, Row end, std::vector<Row> &rows) {
    for (uint32_t i = begin.a; i < end.a; ++i)
      rows.push_back({i, comparison.instructions.inB[i]});
    for (uint32_t j = begin.b; j < end.b; ++j)
      if (comparison.instructions.inA[j] == none)
        rows.push_back({none, j});
  });
}

std::vector<Row> resass::diff::orderedRows(const Comparison &comparison) {
  return layOut(comparison, [](Row at, Row end, std::vector<Row> &rows) {
    while (at.a < end.a || at.b < end.b)
      rows.push_back({at.a < end.a ? at.a++ : none, at.b < end.b ? at.b++ : none});
  });
}

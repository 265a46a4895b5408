#pragma once

#include "passes/recovery/symbolic/Term.h"

namespace resass::recovery {

/// A term for each of some terms. Most memos stay small. One that grows to a whole execution would
/// miss the cache in every lookup and move many times, so it goes on in pages of neighbouring ids.
class TermMemo {
public:
  /// Null if there is none.
  Expr lookup(Expr term) const {
    if (pages.empty())
      return few.lookup(term);
    size_t page = term->id / pageSize;
    return page < pages.size() && pages[page] ? (*pages[page])[term->id % pageSize] : nullptr;
  }

  void set(Expr term, Expr value) {
    if (pages.empty() && few.size() < mostHashed) {
      few[term] = value;
      return;
    }
    if (pages.empty()) {
      for (auto [earlier, its] : few)
        paged(earlier) = its;
      few.shrink_and_clear();
    }
    paged(term) = value;
  }

private:
  static constexpr size_t mostHashed = 12000, pageSize = 128;
  using Page = std::array<Expr, pageSize>;

  Expr &paged(Expr term) {
    size_t page = term->id / pageSize;
    if (page >= pages.size())
      pages.resize(page + 1);
    if (!pages[page])
      pages[page] = std::make_unique<Page>();
    return (*pages[page])[term->id % pageSize];
  }

  llvm::SmallDenseMap<Expr, Expr, 32> few;
  std::vector<std::unique_ptr<Page>> pages;
};

} // namespace resass::recovery

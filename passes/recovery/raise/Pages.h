// Keys and values that lie in pages, which a table lists:
//
//   address(key) = base + table[key / size] * pageStride + (key % size) * stride
//
// Each such read is given the address that it would have if the pages lay one after another. The
// rules and proofs then see a plain tensor. Its address keeps a mark, by which the view finds its
// pages again, and only then is each read checked against the formula.
#pragma once

#include "passes/recovery/execute/Explore.h"
#include "passes/recovery/raise/Placement.h"

namespace resass::recovery {

struct Paging {
  /// The copy engine is slow on fewer rows, and so smaller pages are refused at launch.
  static constexpr unsigned leastUnit = 16;

  /// The rows of a page and the bytes from one to the next, known at launch.
  Expr size;
  Poly stride;
  /// The address of the table's first word, and when it is read at all.
  Poly table;
  Expr isOn;
  /// A power of two that divides the size, if `guard` holds.
  unsigned unit = 1;
  Expr guard;

  bool operator==(const Paging &) const = default;
};

class Pages {
public:
  Pages(Algebra &algebra, Solver &solver)
      : algebra(algebra), terms(algebra.terms), solver(solver) {}

  /// Returns whether there are any.
  bool findTables(const Execution &execution);
  /// Rewrites the reads. `rowBlock` is the position of a tile of rows, or null.
  void flatten(Execution &execution, Expr rowBlock);

  /// Whether `term` has a meaning only in an address that `take` checks.
  static bool isLeftOver(Expr term);
  bool isPaged(const Poly &address) const { return tensorAt(address); }
  /// Whether a part of a paged row's number belongs to the key, and not to where its tensor begins.
  bool countsKeys(const Poly &address, const Monomial &part) const;
  /// The pages of a tensor whose key 0 is at `origin`, which loses its mark. Throws Decline.
  Paging take(Poly &origin, const Placement &tile);

private:
  /// The ids of the pointers to a tensor and to its table.
  using Key = std::pair<uint32_t, uint32_t>;
  /// The reads with one address.
  struct Site {
    Expr source;
    /// The table's word and its number, and the address without that word's part.
    Access word;
    Poly index, rest;
    /// The bytes from there on that are read.
    std::set<int64_t> offsets;
  };
  struct Tensor {
    Expr mark;
    Poly stride, table, pageBytes;
    Expr isOn;
    std::vector<Site *> sites;
    std::set<Monomial> positions;
  };

  const Tensor *tensorAt(const Poly &address) const;
  std::optional<Access> wordIn(Expr atom);
  void forEachWord(Expr load, llvm::function_ref<void(Expr, const Access &, Key)> visit);
  void addSite(Expr load);
  void separateIndices(Tensor &tensor, uint16_t ofRows);
  Poly guessPageBytes(Tensor &tensor);
  Expr moved(Expr load);
  Paging check(const Tensor &tensor, const Poly &origin, const Placement &tile);

  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  std::map<Key, Tensor> tensors;
  std::map<Expr, std::pair<Site, Tensor *>, ById> sites;
  llvm::DenseMap<Expr, bool> implications;
  /// By mark, origin and stride.
  std::map<std::tuple<uint32_t, Poly, Poly>, Paging> checked;
};

} // namespace resass::recovery

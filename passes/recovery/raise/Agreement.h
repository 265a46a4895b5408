// Every element of a tile must do the same thing. These helpers find the one that doesn't.
#pragma once

#include "passes/recovery/symbolic/Conjunction.h"
#include "passes/recovery/symbolic/Solver.h"

#include <string>

namespace resass::recovery {

/// Addresses of source instructions.
using Witnesses = std::set<uint32_t>;

/// Declines at the instruction behind `term`, or at the read that made it undefined.
[[noreturn]] void declineAt(Expr term, const std::string &cause, const std::string &sentence);

/// The index of a value that occurs most often.
template <typename T, typename Less = std::less<T>>
size_t mostCommon(llvm::ArrayRef<T> values) {
  std::map<T, size_t, Less> counts;
  size_t best = 0, bestCount = 0;
  for (size_t i = 0; i < values.size() && bestCount <= values.size() / 2; ++i)
    if (size_t count = ++counts[values[i]]; count > bestCount)
      best = i, bestCount = count;
  return best;
}

/// Row-major terms. One is null where nothing uses the element.
struct Matrix {
  std::vector<Expr> elements;
  unsigned width = 0;

  unsigned rows() const { return elements.size() / width; }
  Expr at(unsigned row, unsigned column) const { return elements[row * width + column]; }
  llvm::ArrayRef<Expr> row(unsigned number) const {
    return llvm::ArrayRef(elements).slice(size_t{number} * width, width);
  }
  Matrix transposed() const;
  Matrix withColumns(llvm::ArrayRef<unsigned> columns) const;
};

/// `perRow * row + perColumn * column + rest`, in a tile's own coordinates.
struct Affine {
  int64_t perRow = 0, perColumn = 0;
  Poly rest;

  Poly at(const Poly &row, const Poly &column) const {
    return row * perRow + column * perColumn + rest;
  }
  bool operator==(const Affine &) const = default;
};

/// The affine function with these values on a row-major grid. Calls `reject` on an element that
/// departs from it.
Affine fitAffine(llvm::ArrayRef<int64_t> values, size_t columns,
                 llvm::function_ref<void(size_t)> reject);

/// The elements of a tile at which every inequality is non-negative and all else holds.
struct Area {
  std::vector<Affine> inequalities;
  std::set<Expr, ById> others;
  /// So many neighbours count as one row.
  unsigned rowGroup = 1;

  bool operator==(const Area &) const = default;
  bool isWhole() const { return inequalities.empty() && others.empty(); }
  /// Without what holds for all elements or for none.
  Area varying() const;
  /// The number by which the inequalities know `row`.
  Poly lineOf(Algebra &algebra, const Poly &row) const;
  Expr contains(Algebra &algebra, const Poly &row, const Poly &column) const;
};

/// The area in which the conditions on a row-major grid hold. `sources` are the elements to blame.
/// Atoms of `whole` are not taken apart.
Area fitArea(Algebra &algebra, llvm::ArrayRef<Expr> conditions, size_t columns,
             llvm::ArrayRef<Expr> sources, const Poly &whole, const std::string &what);

/// Finds the one function that all elements of a tile apply to their inputs.
class Function {
public:
  struct Input {
    Expr term;
    Argument stands;
  };

  Function(Algebra &algebra, std::string what) : algebra(algebra), what(std::move(what)) {}

  /// Adds the next element in row-major order.
  void add(Expr element, llvm::ArrayRef<Input> inputs);

  /// The function as a term over arguments. Integers that vary with the element are given in
  /// terms of Argument::Row and Key, the element's place in the tile.
  Expr finish(size_t columns);
  /// The same with every fused multiply-add split, if the elements agree then.
  std::optional<Expr> finishUnfused(size_t columns);

  Witnesses witnesses;

private:
  Expr abstract(Expr element, llvm::ArrayRef<Input> inputs, std::vector<int64_t> &constants,
                llvm::DenseMap<Expr, Expr> *sources);
  [[noreturn]] void declineOdd(size_t element, Expr usual);

  Algebra &algebra;
  std::string what;
  std::vector<Expr> elements, shapes;
  std::vector<llvm::SmallVector<Input, 4>> inputsOf;
  /// For each element, the constant parts of the integers that it converts to floats.
  std::vector<std::vector<int64_t>> constantsOf;
};

} // namespace resass::recovery

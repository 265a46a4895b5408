// Runs the scalar code of a tile program for a launch that is being drafted. The ops compute as
// in verify/model. The sidecar's expressions play no part, since they are what is being checked.
#pragma once

#include "verify/launches/Roles.h"
#include "verify/machine/Fault.h"
#include "verify/model/Scalar.h"

#include "llvm/ADT/BitVector.h"

namespace resass::launches {

using machine::Dimensions;

struct Draft {
  /// Pointer `i` has the address of buffer `i`, which leaves gaps but tells addresses apart.
  std::vector<uint8_t> params(const Roles &roles) const;

  Dimensions grid{1, 1, 1}, block{1, 1, 1};
  /// For each parameter. A pointer is null if this is 0.
  std::vector<uint64_t> values;
  /// For each parameter that points to words.
  std::vector<std::vector<uint32_t>> words;
};

/// An address as a parameter's index and an offset.
struct Pointee {
  static std::optional<Pointee> of(const Draft &draft, uint64_t address);

  size_t parameter;
  int64_t offset;
};

class Evaluator {
public:
  /// A row of a block, or the first key of a step. Each lane evaluates one.
  struct Point {
    tile::Position block;
    int32_t row;
  };

  /// Throws Decline if a view or the window needs more than scalar code.
  explicit Evaluator(const Roles &roles);

  /// Takes 1 to 32 points.
  void run(const Draft &draft, llvm::ArrayRef<Point> points);
  /// An operand of the grid, of a view, of a guard, or of the `yield` of the window or a lookup, or
  /// the window's rows, or a view's start.
  int64_t get(mlir::Value value, size_t lane) const;
  /// Adds two bits for each comparison, minimum and maximum: the ways that it went in the last run.
  void addBranches(llvm::BitVector &branches) const;

  /// Whether the last run loaded a word that the draft doesn't have.
  bool strays = false;

private:
  struct Node {
    /// Null for the row.
    mlir::Operation *op;
    std::optional<model::Scalar> scalar;
    std::array<uint32_t, 3> operands{};
    bool isChoice = false;
  };

  uint32_t add(mlir::Value value);
  uint64_t leaf(const Node &node, const Draft &draft, const Point &point, size_t lane);

  const Roles &roles;
  std::vector<Node> nodes;
  llvm::DenseMap<mlir::Value, uint32_t> indices;
  std::vector<model::Lanes> lanes;
  std::vector<uint8_t> params;
};

} // namespace resass::launches

// Integer expressions over the original kernel's launch. See docs/reference/sidecar.md.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace resass::sidecar {

/// Operators have the names and the meaning of MLIR's arith ops and comparison predicates.
enum class Op : uint8_t {
  // clang-format off
  Constant, Param, GridDim, BlockDim, SmCount,
  AddI, SubI, MulI, MulHighSI, MulHighUI,
  DivSI, DivUI, CeilDivSI, CeilDivUI, FloorDivSI, RemSI, RemUI,
  AndI, OrI, XOrI, ShLI, ShRSI, ShRUI, MinSI, MinUI, MaxSI, MaxUI,
  Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge,
  ExtSI, ExtUI, TruncI, Select,
  // clang-format on
};

/// "addi", "slt", "extsi" and so on. The high half of a product is "mulhighsi" or "mulhighui".
std::string_view opName(Op op);
std::optional<Op> opNamed(std::string_view name);
unsigned operandCount(Op op);

/// A node of an ExprPool. One made by default is unset, and a sidecar that holds it is invalid.
struct Expr {
  uint32_t index = UINT32_MAX;
  auto operator<=>(const Expr &) const = default;
};

struct ExprNode {
  Op op;
  uint8_t width;
  std::array<Expr, 3> operands;
  /// A constant's bits, a parameter's offset or an axis.
  uint64_t immediate = 0;
  auto operator<=>(const ExprNode &) const = default;
};

struct TooManyExpressions : std::invalid_argument {
  using invalid_argument::invalid_argument;
};

/// Owns expressions. Equal ones share a node, and operands come before their users.
/// Widths are 1 to 64 bits. An ill-typed request throws std::invalid_argument.
class ExprPool {
public:
  /// A launch evaluates all nodes on the stack.
  static constexpr size_t maxNodes = 4096;

  Expr constant(int64_t value, unsigned width = 32);
  /// The little-endian integer of 8, 16, 32 or 64 bits at byte `offset` of the parameters.
  Expr param(uint32_t offset, unsigned width = 32);
  /// The original launch's sizes and the device's number of multiprocessors, each of 32 bits.
  Expr gridDim(unsigned axis);
  Expr blockDim(unsigned axis);
  Expr smCount();
  /// Arithmetic or a comparison, on operands of one width.
  Expr binary(Op op, Expr lhs, Expr rhs);
  /// ExtSI, ExtUI or TruncI. A cast to the same width is `value` itself.
  Expr cast(Op op, Expr value, unsigned width);
  Expr select(Expr condition, Expr ifTrue, Expr ifFalse);

  const ExprNode &operator[](Expr expr) const;
  unsigned width(Expr expr) const { return (*this)[expr].width; }
  std::span<const ExprNode> nodes() const { return list; }
  /// The nodes that read the launch.
  std::span<const Expr> inputs() const { return inputList; }
  /// For each node, bit `i % 64` is set if it depends on `inputs()[i]`.
  std::span<const uint64_t> dependences() const { return dependenceList; }

private:
  Expr add(const ExprNode &node);

  std::vector<ExprNode> list;
  std::vector<Expr> inputList;
  std::vector<uint64_t> dependenceList;
  std::map<ExprNode, Expr> known;
};

/// What expressions read.
struct LaunchInputs {
  std::array<uint32_t, 3> grid{1, 1, 1};
  std::array<uint32_t, 3> block{1, 1, 1};
  std::span<const uint8_t> params;
  uint32_t smCount = 0;
};

/// The values of all of a pool's expressions for one launch. It doesn't allocate.
class ExprValues {
public:
  ExprValues(const ExprPool &pool, const LaunchInputs &inputs);

  /// Reads another launch's inputs, and tells which differ as `ExprPool::dependences` does. What
  /// depends on those is stale until it is refreshed.
  uint64_t read(const ExprPool &pool, const LaunchInputs &inputs);
  /// Evaluates those of `operations` that depend on a `changed` input, in the given order.
  void refresh(const ExprPool &pool, std::span<const Expr> operations, uint64_t changed);

  /// The bits, extended with zeros. There are none where arith's result is undefined (a division
  /// by zero, an overflowing division, an oversized shift), and none for whatever uses such a
  /// value, except as the arm of a select that isn't taken.
  std::optional<uint64_t> operator[](Expr expr) const {
    return defined[expr.index] ? std::optional(bits[expr.index]) : std::nullopt;
  }
  bool holds(Expr condition) const { return (*this)[condition] == 1; }

private:
  void evaluate(std::span<const ExprNode> nodes, size_t index, const LaunchInputs &inputs);

  std::array<uint64_t, ExprPool::maxNodes> bits;
  std::array<bool, ExprPool::maxNodes> defined;
};

inline uint64_t truncateTo(uint64_t bits, unsigned width) {
  return bits & (~uint64_t{0} >> (64 - width));
}

inline int64_t signedValue(uint64_t bits, unsigned width) {
  return static_cast<int64_t>(bits << (64 - width)) >> (64 - width);
}

} // namespace resass::sidecar

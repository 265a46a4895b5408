#include "runtime/sidecar/Expr.h"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace resass::sidecar {
namespace {

// clang-format off
constexpr auto opNames = std::to_array<std::string_view>({
    "constant", "param", "grid_dim", "block_dim", "sm_count",
    "addi", "subi", "muli", "mulhighsi", "mulhighui",
    "divsi", "divui", "ceildivsi", "ceildivui", "floordivsi", "remsi", "remui",
    "andi", "ori", "xori", "shli", "shrsi", "shrui", "minsi", "minui", "maxsi", "maxui",
    "eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge",
    "extsi", "extui", "trunci", "select"});
// clang-format on
static_assert(opNames.size() == static_cast<size_t>(Op::Select) + 1);

void requireTyped(bool condition, Op op, const char *problem) {
  if (!condition)
    throw std::invalid_argument(std::string(opName(op)) + ": " + problem);
}

uint8_t checkedWidth(Op op, unsigned width) {
  requireTyped(width >= 1 && width <= 64, op, "a width is 1 to 64 bits");
  return width;
}

} // namespace

std::string_view opName(Op op) { return opNames[static_cast<size_t>(op)]; }

std::optional<Op> opNamed(std::string_view name) {
  const auto *found = std::ranges::find(opNames, name);
  if (found == opNames.end())
    return std::nullopt;
  return static_cast<Op>(found - opNames.begin());
}

unsigned operandCount(Op op) {
  if (op <= Op::SmCount)
    return 0;
  if (op <= Op::Uge)
    return 2;
  return op == Op::Select ? 3 : 1;
}

Expr ExprPool::constant(int64_t value, unsigned width) {
  uint8_t bits = checkedWidth(Op::Constant, width);
  return add({Op::Constant, bits, {}, truncateTo(value, bits)});
}

Expr ExprPool::param(uint32_t offset, unsigned width) {
  requireTyped(width == 8 || width == 16 || width == 32 || width == 64, Op::Param,
               "the width is 8, 16, 32 or 64 bits");
  return add({Op::Param, static_cast<uint8_t>(width), {}, offset});
}

Expr ExprPool::gridDim(unsigned axis) {
  requireTyped(axis < 3, Op::GridDim, "the axis is 0, 1 or 2");
  return add({Op::GridDim, 32, {}, axis});
}

Expr ExprPool::blockDim(unsigned axis) {
  requireTyped(axis < 3, Op::BlockDim, "the axis is 0, 1 or 2");
  return add({Op::BlockDim, 32, {}, axis});
}

Expr ExprPool::smCount() { return add({Op::SmCount, 32, {}}); }

Expr ExprPool::binary(Op op, Expr lhs, Expr rhs) {
  requireTyped(operandCount(op) == 2, op, "not a binary operator");
  requireTyped(width(lhs) == width(rhs), op, "the operands differ in width");
  return add({op, static_cast<uint8_t>(op >= Op::Eq ? 1 : width(lhs)), {lhs, rhs}});
}

Expr ExprPool::cast(Op op, Expr value, unsigned to) {
  requireTyped(operandCount(op) == 1, op, "not a cast");
  if (to == width(value))
    return value;
  requireTyped((op == Op::TruncI) == (to < width(value)), op, "the width changes the wrong way");
  return add({op, checkedWidth(op, to), {value}});
}

Expr ExprPool::select(Expr condition, Expr ifTrue, Expr ifFalse) {
  requireTyped(width(condition) == 1, Op::Select, "the condition is wider than one bit");
  requireTyped(width(ifTrue) == width(ifFalse), Op::Select, "the arms differ in width");
  return add({Op::Select, (*this)[ifTrue].width, {condition, ifTrue, ifFalse}});
}

const ExprNode &ExprPool::operator[](Expr expr) const {
  if (expr.index >= list.size())
    throw std::invalid_argument("an expression is unset");
  return list[expr.index];
}

Expr ExprPool::add(const ExprNode &node) {
  if (auto found = known.find(node); found != known.end())
    return found->second;
  if (list.size() == maxNodes)
    throw TooManyExpressions("more than " + std::to_string(maxNodes) + " expressions");
  Expr expr{static_cast<uint32_t>(list.size())};
  uint64_t dependence = 0;
  for (unsigned i = 0; i < operandCount(node.op); ++i)
    dependence |= dependenceList[node.operands[i].index];
  if (operandCount(node.op) == 0 && node.op != Op::Constant) {
    dependence = uint64_t{1} << inputList.size() % 64;
    inputList.push_back(expr);
  }
  list.push_back(node);
  dependenceList.push_back(dependence);
  return known[node] = expr;
}

} // namespace resass::sidecar

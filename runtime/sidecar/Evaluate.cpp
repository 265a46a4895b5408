#include "runtime/sidecar/Expr.h"

#include <algorithm>
#include <cstring>

namespace resass::sidecar {
namespace {

std::optional<uint64_t> divideSigned(Op op, int64_t lhs, int64_t rhs, unsigned width) {
  if (rhs == 0)
    return std::nullopt;
  if (rhs == -1 && lhs == signedValue(uint64_t{1} << (width - 1), width))
    return op == Op::RemSI ? std::optional<uint64_t>(0) : std::nullopt;
  int64_t quotient = lhs / rhs, remainder = lhs % rhs;
  bool negative = (lhs < 0) != (rhs < 0);
  switch (op) {
  case Op::CeilDivSI:
    return quotient + (remainder != 0 && !negative);
  case Op::FloorDivSI:
    return quotient - (remainder != 0 && negative);
  case Op::RemSI:
    return remainder;
  default:
    return quotient;
  }
}

/// The result may have stray bits above `width`.
std::optional<uint64_t> applyBinary(Op op, uint64_t a, uint64_t b, unsigned width) {
  int64_t sa = signedValue(a, width), sb = signedValue(b, width);
  constexpr std::optional<uint64_t> none;
  // clang-format off
  switch (op) {
  case Op::AddI: return a + b;
  case Op::SubI: return a - b;
  case Op::MulI: return a * b;
  case Op::MulHighSI: return static_cast<uint64_t>(__int128_t{sa} * sb >> width);
  case Op::MulHighUI: return static_cast<uint64_t>(__uint128_t{a} * b >> width);
  case Op::DivSI:
  case Op::CeilDivSI:
  case Op::FloorDivSI:
  case Op::RemSI: return divideSigned(op, sa, sb, width);
  case Op::DivUI: return b ? a / b : none;
  case Op::CeilDivUI: return b ? a / b + (a % b != 0) : none;
  case Op::RemUI: return b ? a % b : none;
  case Op::AndI: return a & b;
  case Op::OrI: return a | b;
  case Op::XOrI: return a ^ b;
  case Op::ShLI: return b < width ? a << b : none;
  case Op::ShRSI: return b < width ? static_cast<uint64_t>(sa >> b) : none;
  case Op::ShRUI: return b < width ? a >> b : none;
  case Op::MinSI: return std::min(sa, sb);
  case Op::MinUI: return std::min(a, b);
  case Op::MaxSI: return std::max(sa, sb);
  case Op::MaxUI: return std::max(a, b);
  case Op::Eq: return a == b;
  case Op::Ne: return a != b;
  case Op::Slt: return sa < sb;
  case Op::Sle: return sa <= sb;
  case Op::Sgt: return sa > sb;
  case Op::Sge: return sa >= sb;
  case Op::Ult: return a < b;
  case Op::Ule: return a <= b;
  case Op::Ugt: return a > b;
  case Op::Uge: return a >= b;
  default: return none;
  }
  // clang-format on
}

} // namespace

ExprValues::ExprValues(const ExprPool &pool, const LaunchInputs &inputs) {
  size_t index = 0;
  for (const ExprNode &node : pool.nodes()) {
    std::optional<uint64_t> value = evaluate(pool, node, inputs);
    bits[index] = truncateTo(value.value_or(0), node.width);
    defined[index++] = value.has_value();
  }
}

std::optional<uint64_t> ExprValues::evaluate(const ExprPool &pool, const ExprNode &node,
                                             const LaunchInputs &inputs) const {
  switch (node.op) {
  case Op::Constant:
    return node.immediate;
  case Op::Param: {
    uint64_t word = 0;
    if (node.immediate + node.width / 8 > inputs.params.size())
      return std::nullopt;
    std::memcpy(&word, &inputs.params[node.immediate], node.width / 8);
    return word;
  }
  case Op::GridDim:
    return inputs.grid[node.immediate];
  case Op::BlockDim:
    return inputs.block[node.immediate];
  case Op::SmCount:
    return inputs.smCount;
  default:
    break;
  }

  std::optional<uint64_t> first = (*this)[node.operands[0]];
  if (!first)
    return std::nullopt;
  unsigned width = pool.nodes()[node.operands[0].index].width;
  switch (node.op) {
  case Op::ExtSI:
    return signedValue(*first, width);
  case Op::ExtUI:
  case Op::TruncI:
    return first;
  case Op::Select:
    return (*this)[node.operands[*first ? 1 : 2]];
  default:
    std::optional<uint64_t> second = (*this)[node.operands[1]];
    return second ? applyBinary(node.op, *first, *second, width) : std::nullopt;
  }
}

} // namespace resass::sidecar

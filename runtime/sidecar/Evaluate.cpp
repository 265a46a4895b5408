#include "runtime/sidecar/Expr.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace resass::sidecar {
namespace {

/// A value that may have stray bits above its width. GCC passes a std::optional through memory,
/// which made evaluation several times slower.
struct Result {
  Result() = default;
  Result(uint64_t bits, bool defined = true) : bits(bits), defined(defined) {}

  uint64_t bits = 0;
  bool defined = false;
};

Result divideSigned(Op op, int64_t lhs, int64_t rhs, unsigned width) {
  if (rhs == 0)
    return {};
  if (rhs == -1 && lhs == signedValue(uint64_t{1} << (width - 1), width))
    return {0, op == Op::RemSI};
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

Result applyBinary(Op op, uint64_t a, uint64_t b, unsigned width) {
  int64_t sa = signedValue(a, width), sb = signedValue(b, width);
  constexpr Result none;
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

Result readParam(std::span<const uint8_t> params, uint64_t offset, unsigned bytes) {
  if (offset + bytes > params.size())
    return {};
  // One load of a fixed size wherever there is room. The caller drops the bits above the width.
  static_assert(std::endian::native == std::endian::little);
  uint64_t word = 0;
  if (offset + sizeof word <= params.size())
    std::memcpy(&word, &params[offset], sizeof word);
  else
    std::memcpy(&word, &params[offset], bytes);
  return word;
}

} // namespace

[[gnu::always_inline]] inline void ExprValues::evaluate(std::span<const ExprNode> nodes,
                                                        size_t index, const LaunchInputs &inputs) {
  auto compute = [&](const ExprNode &node) -> Result {
    uint32_t first = node.operands[0].index, second = node.operands[1].index;
    switch (node.op) {
    case Op::Constant:
      return node.immediate;
    case Op::Param:
      return readParam(inputs.params, node.immediate, node.width / 8);
    case Op::GridDim:
      return inputs.grid[node.immediate];
    case Op::BlockDim:
      return inputs.block[node.immediate];
    case Op::SmCount:
      return inputs.smCount;
    case Op::ExtSI:
      return {static_cast<uint64_t>(signedValue(bits[first], nodes[first].width)), defined[first]};
    case Op::ExtUI:
    case Op::TruncI:
      return {bits[first], defined[first]};
    case Op::Select: {
      uint32_t taken = bits[first] ? second : node.operands[2].index;
      return {bits[taken], defined[first] && defined[taken]};
    }
    default:
      if (!defined[first] || !defined[second])
        return {};
      return applyBinary(node.op, bits[first], bits[second], nodes[first].width);
    }
  };
  Result result = compute(nodes[index]);
  bits[index] = truncateTo(result.bits, nodes[index].width);
  defined[index] = result.defined;
}

ExprValues::ExprValues(const ExprPool &pool, const LaunchInputs &inputs) {
  for (size_t index = 0; index < pool.nodes().size(); ++index)
    evaluate(pool.nodes(), index, inputs);
}

uint64_t ExprValues::read(const ExprPool &pool, const LaunchInputs &inputs) {
  std::span<const ExprNode> nodes = pool.nodes();
  uint64_t changed = 0, bit = 1;
  for (Expr input : pool.inputs()) {
    std::pair before(bits[input.index], defined[input.index]);
    evaluate(nodes, input.index, inputs);
    if (before != std::pair(bits[input.index], defined[input.index]))
      changed |= bit;
    bit = std::rotl(bit, 1);
  }
  return changed;
}

void ExprValues::refresh(const ExprPool &pool, std::span<const Expr> operations, uint64_t changed) {
  if (!changed)
    return;
  std::span<const ExprNode> nodes = pool.nodes();
  std::span<const uint64_t> dependences = pool.dependences();
  for (Expr operation : operations)
    if (dependences[operation.index] & changed)
      evaluate(nodes, operation.index, {});
}

} // namespace resass::sidecar

// Single instructions that their meaning spells as several ops, and that ptxas would not put
// together again.

#include "lowering/recompile/KernelLowering.h"
#include "lowering/scalar/ScalarAssembly.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace resass;
using namespace resass::recompile;

static bool isLogic(Operation *op) {
  return llvm::isa_and_present<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op);
}

namespace {
/// The logic that one instruction's ops apply to at most three words.
struct TruthTable {
  Location instruction;
  SmallVector<Value, 3> inputs;

  std::optional<uint8_t> of(Value value, bool isRoot = false) {
    if (matchPattern(value, allOnes()))
      return 0xff;
    Operation *op = value.getDefiningOp();
    if (!isRoot && (!isLogic(op) || op->getLoc() != instruction || !value.hasOneUse())) {
      if (!llvm::is_contained(inputs, value))
        inputs.push_back(value);
      constexpr std::array<uint8_t, 3> columns = {0xf0, 0xcc, 0xaa};
      size_t index = llvm::find(inputs, value) - inputs.begin();
      return index < columns.size() ? std::optional(columns[index]) : std::nullopt;
    }
    std::optional<uint8_t> a = of(op->getOperand(0)), b = of(op->getOperand(1));
    if (!a || !b)
      return std::nullopt;
    return llvm::isa<arith::AndIOp>(op) ? *a & *b : llvm::isa<arith::OrIOp>(op) ? *a | *b : *a ^ *b;
  }

  static mlir::detail::constant_int_predicate_matcher allOnes() {
    return {[](const APInt &value) { return value.isAllOnes(); }};
  }
};
} // namespace

/// The comparison that makes `half` either `whenTrue` or zero, or null.
static thread::CompareOp comparisonBehind(Value half, uint16_t whenTrue) {
  auto select = half.getDefiningOp<arith::SelectOp>();
  APInt bits;
  return select && matchPattern(select.getTrueValue(), m_ConstantInt(&bits)) && bits == whenTrue &&
                 matchPattern(select.getFalseValue(), m_Zero())
             ? select.getCondition().getDefiningOp<thread::CompareOp>()
             : nullptr;
}

/// The f32 that `op` rounds to the nearest 16-bit number, or null.
static Value narrowedBy(Operation *op) {
  auto convert = dyn_cast_or_null<thread::ConvertOp>(op);
  bool isPlain = llvm::isa_and_present<arith::TruncFOp>(op) ||
                 (convert && !convert.getFtz() && !convert.getFinite() &&
                  convert.getRounding() == thread::Rounding::Nearest &&
                  convert.getClamp() == thread::Clamp::None);
  return isPlain && op->getOperand(0).getType().isF32() &&
                 op->getResult(0).getType().getIntOrFloatBitWidth() == 16
             ? op->getOperand(0)
             : Value();
}

/// `x` if `op` is -0 * 0 - x, which is what ptxas makes of a negation in bf16. Otherwise null.
static Value negatedBy(Operation *op) {
  auto fused = dyn_cast<thread::FmaOp>(op);
  if (!fused || fused.getFtz() || fused.getClamp() != thread::Clamp::None)
    return {};
  auto isZero = [](Value pair) {
    auto cast = pair.getDefiningOp<thread::CastOp>();
    return cast && matchPattern(cast.getOperand(), m_Zero());
  };
  auto factor = op->getOperand(0).getDefiningOp<arith::NegFOp>(),
       addend = op->getOperand(2).getDefiningOp<arith::NegFOp>();
  return factor && addend && isZero(factor.getOperand()) && isZero(op->getOperand(1))
             ? addend.getOperand()
             : Value();
}

/// LLVM would shift and mask, and ptxas doesn't always see a pair of registers in that.
Value KernelLowering::packOpaquely(Value low, Value high) {
  unsigned width = 2 * low.getType().getIntOrFloatBitWidth();
  return pureAssembly("mov.b" + Twine(width) + " $0, {$1, $2};", getIntegerType(width),
                      {low, high});
}

Value KernelLowering::comparePairs(thread::PackOp pack) {
  constexpr uint16_t mask = 0xffff, halfOne = 0x3c00;
  for (uint16_t whenTrue : {mask, halfOne}) {
    thread::CompareOp low = comparisonBehind(pack.getLow(), whenTrue),
                      high = comparisonBehind(pack.getHigh(), whenTrue);
    if (!low || !high || low.getComparison() != high.getComparison() ||
        low.getFtz() != high.getFtz() || !low.getLhs().getType().isF16() ||
        !high.getLhs().getType().isF16() || low.getComparison() == thread::Comparison::Never ||
        low.getComparison() == thread::Comparison::Always)
      continue;
    auto both = [&](Value x, Value y) {
      x = create<arith::BitcastOp>(getI16Type(), x);
      return packOpaquely(x, create<arith::BitcastOp>(getI16Type(), y));
    };
    Value a = both(low.getLhs(), high.getLhs()), b = both(low.getRhs(), high.getRhs());
    return pureAssembly("set." + stringifyComparison(low.getComparison()) +
                            (low.getFtz() ? ".ftz" : "") + (whenTrue == mask ? ".u32" : ".f16x2") +
                            ".f16x2 $0, $1, $2;",
                        getI32Type(), {a, b});
  }
  return {};
}

/// The instruction for two numbers runs on a faster unit than that for one.
Value KernelLowering::narrowPair(Type type, Value low, Value high) {
  return pureAssembly("cvt.rn" + lowering::ptxType(type) + "x2.f32 $0, $1, $2;", getI32Type(),
                      {high, low});
}

Value KernelLowering::lowerPack(thread::PackOp pack) {
  if (!pack.getType().isInteger(32))
    return packOpaquely(pack.getLow(), pack.getHigh());
  auto low = pack.getLow().getDefiningOp<arith::BitcastOp>(),
       high = pack.getHigh().getDefiningOp<arith::BitcastOp>();
  if (low && high && low.getIn().getType() == high.getIn().getType() &&
      narrowed.contains(low.getIn()) && narrowed.contains(high.getIn()))
    return narrowPair(low.getIn().getType(), narrowed.at(low.getIn()), narrowed.at(high.getIn()));
  Value compared = comparePairs(pack);
  return compared ? compared : packOpaquely(pack.getLow(), pack.getHigh());
}

/// PTX has one flag for carries, so they pass through words. ptxas puts them back into predicates.
KernelLowering::Values KernelLowering::lowerCarry(thread::AddCarryOp add) {
  bool takesCarry = !matchPattern(add.getCarryIn(), m_Zero());
  Value word = carryWords.lookup(add.getCarryIn());
  std::string text = takesCarry ? "{ .reg .b32 flag; add.cc.u32 flag, $4, -1; addc" : "{ add";
  text += add.getSum().getType().isInteger(64) ? ".cc.u64" : ".cc.u32";
  Values results =
      lowering::Assembly{
          .text = text + " $0, $2, $3; addc.u32 $1, 0, 0; }",
          .inputs = {add.getA(), add.getB(),
                     word ? word : create<arith::ExtUIOp>(getI32Type(), add.getCarryIn())},
          .results = {add.getSum().getType(), getI32Type()},
          .pure = true}
          .emit(*this);
  Value carry = create<arith::CmpIOp>(arith::CmpIPredicate::ne, results[1], constant(0));
  carryWords[carry] = results[1];
  return {results[0], carry};
}

std::optional<KernelLowering::Values> KernelLowering::lowerWords(Operation *op) {
  if (auto add = dyn_cast<thread::AddCarryOp>(op))
    return lowerCarry(add);
  bool narrowsPairs = architecture >= 80;
  if (auto pack = dyn_cast<thread::PackOp>(op)) {
    if (pack.getType().getIntOrFloatBitWidth() < 32 ||
        (narrowsPairs && lowering::packsConversions(pack)))
      return std::nullopt;
    return Values{lowerPack(pack)};
  }
  if (Value wide = narrowsPairs ? narrowedBy(op) : Value()) {
    Type type = op->getResult(0).getType();
    Value zero = create<arith::ConstantOp>(getF32FloatAttr(0));
    Value half = create<arith::BitcastOp>(
        type, create<arith::TruncIOp>(getI16Type(), narrowPair(type, wide, zero)));
    narrowed[half] = wide;
    return Values{half};
  }
  // LLVM would mask the bits, where ptxas can mark the next instruction's operand.
  Value negated = negatedBy(op);
  if ((negated || llvm::isa<math::AbsFOp>(op)) &&
      llvm::isa<VectorType>(op->getResult(0).getType())) {
    Type type = op->getResult(0).getType();
    Value bits = pureAssembly(
        (negated ? "neg" : "abs") + lowering::ptxType(type) + " $0, $1;", getI32Type(),
        {create<LLVM::BitcastOp>(getI32Type(), negated ? negated : op->getOperand(0))});
    return Values{create<LLVM::BitcastOp>(type, bits)};
  }
  if (!isLogic(op) || !op->getResult(0).getType().isInteger(32))
    return std::nullopt;
  // Only where it makes numbers, as in unpacking weights: ptxas crashes if it is compared with 0.
  if (!llvm::all_of(op->getUsers(), llvm::IsaPred<thread::CastOp, arith::BitcastOp, thread::MmaOp>))
    return std::nullopt;
  TruthTable logic{op->getLoc()};
  std::optional<uint8_t> table = logic.of(op->getResult(0), true);
  // ptxas merges logic itself, but not where that takes a register for a second constant.
  auto isConstant = [](Value input) { return matchPattern(input, m_Constant()); };
  if (!table || logic.inputs.size() < 3 || llvm::count_if(logic.inputs, isConstant) < 2)
    return std::nullopt;
  return Values{pureAssembly("lop3.b32 $0, $1, $2, $3, " + llvm::utostr(*table) + ";", getI32Type(),
                             logic.inputs)};
}

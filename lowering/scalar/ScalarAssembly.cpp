#include "lowering/scalar/ScalarAssembly.h"

#include "lowering/hopper/Assembly.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;
using thread::Rounding;

std::string lowering::ptxType(Type type) {
  if (auto pair = dyn_cast<VectorType>(type))
    return ptxType(pair.getElementType()) + "x2";
  if (llvm::isa<Float8E4M3FNType, Float8E5M2Type>(type))
    return llvm::isa<Float8E4M3FNType>(type) ? ".e4m3" : ".e5m2";
  if (type.isTF32() || type.isBF16())
    return type.isTF32() ? ".tf32" : ".bf16";
  return (llvm::isa<FloatType>(type) ? ".f"
          : type.isSignedInteger()   ? ".s"
                                     : ".u") +
         llvm::utostr(type.getIntOrFloatBitWidth());
}

/// The type of the register that holds a `type` in inline assembly.
static Type carrierOf(Type type) {
  if (type.isF32() || type.isF64() || type.isInteger(1))
    return type;
  return IntegerType::get(type.getContext(), llvm::isa<VectorType>(type)
                                                 ? 32
                                                 : std::max(16U, type.getIntOrFloatBitWidth()));
}

static Value changeCarrier(ImplicitLocOpBuilder &b, Value value, Type to) {
  Type from = value.getType(), byte = b.getI8Type();
  if (from == to)
    return value;
  if (llvm::isa<VectorType>(from) || llvm::isa<VectorType>(to))
    return b.create<LLVM::BitcastOp>(to, value);
  if (from.getIntOrFloatBitWidth() == 8)
    return b.create<arith::ExtUIOp>(to, b.createOrFold<arith::BitcastOp>(byte, value));
  if (to.getIntOrFloatBitWidth() == 8)
    value = b.create<arith::TruncIOp>(byte, value);
  return b.createOrFold<arith::BitcastOp>(to, value);
}

static Value instruction(ImplicitLocOpBuilder &b, const Twine &opcode, Type result,
                         ValueRange operands) {
  Assembly assembly{.text = (opcode + " $0").str(), .results = {carrierOf(result)}, .pure = true};
  for (Value operand : operands) {
    assembly.inputs.push_back(changeCarrier(b, operand, carrierOf(operand.getType())));
    assembly.text += ", $" + llvm::utostr(assembly.inputs.size());
  }
  assembly.text += ";";
  return changeCarrier(b, assembly.emit(b).front(), result);
}

static std::string suffix(bool present, const char *text) { return present ? text : ""; }
static std::string suffix(Rounding rounding) { return "." + stringifyRounding(rounding).str(); }
static std::string suffix(thread::Clamp clamp) {
  return clamp == thread::Clamp::None ? "" : "." + stringifyClamp(clamp).str();
}

static std::string integerType(Type type, bool isSigned) {
  return (isSigned ? ".s" : ".u") + llvm::utostr(type.getIntOrFloatBitWidth());
}

static bool isByte(Type type) { return type.getIntOrFloatBitWidth() == 8; }

/// With `isPair`, it converts two numbers.
static std::string conversion(thread::ConvertOp op, bool isPair) {
  Type from = op.getOperand().getType(), to = op.getType();
  bool rounds = isByte(from) || to.isInteger(32) ||
                to.getIntOrFloatBitWidth() <= from.getIntOrFloatBitWidth();
  return "cvt" + (rounds ? suffix(op.getRounding()) : "") +
         suffix(op.getFtz() && (from.isF32() || to.isF32()), ".ftz") + suffix(op.getClamp()) +
         suffix(op.getFinite(), ".satfinite") + (to.isInteger(32) ? ".tf32" : ptxType(to)) +
         suffix(isPair, "x2") + ptxType(from) + suffix(isPair && !from.isF32(), "x2");
}

static thread::ConvertOp conversionBehind(Value bits) {
  auto cast = bits.getDefiningOp<arith::BitcastOp>();
  return cast ? cast.getIn().getDefiningOp<thread::ConvertOp>() : nullptr;
}

bool lowering::packsConversions(thread::PackOp pack) {
  thread::ConvertOp low = conversionBehind(pack.getLow()), high = conversionBehind(pack.getHigh());
  return low && high && conversion(low, true) == conversion(high, true) &&
         (isByte(low.getType()) || isByte(low.getOperand().getType()) ||
          (low.getOperand().getType().isF32() && low.getType().getIntOrFloatBitWidth() == 16 &&
           !low.getFtz() &&
           (low.getRounding() == Rounding::Nearest || low.getRounding() == Rounding::Zero)));
}

/// The bits of both results.
static Value convertPair(ImplicitLocOpBuilder &b, thread::ConvertOp low, thread::ConvertOp high) {
  Type result = b.getIntegerType(2 * low.getType().getIntOrFloatBitWidth());
  Type from = low.getOperand().getType();
  if (from.isF32())
    return instruction(b, conversion(low, true), result, {high.getOperand(), low.getOperand()});
  unsigned width = from.getIntOrFloatBitWidth();
  Type both = b.getIntegerType(2 * width);
  auto widen = [&](Value number) -> Value {
    return b.create<arith::ExtUIOp>(both,
                                    b.create<arith::BitcastOp>(b.getIntegerType(width), number));
  };
  Value upper = b.create<arith::ShLIOp>(widen(high.getOperand()),
                                        b.create<arith::ConstantIntOp>(both, width));
  return instruction(b, conversion(low, true), result,
                     {b.create<arith::OrIOp>(widen(low.getOperand()), upper)});
}

static Value convertOne(ImplicitLocOpBuilder &b, thread::ConvertOp op) {
  Type type = op.getType();
  if (!isByte(type) && !isByte(op.getOperand().getType()))
    return instruction(b, conversion(op, false), type, op.getOperand());
  Value bits = b.create<arith::TruncIOp>(b.getIntegerType(type.getIntOrFloatBitWidth()),
                                         convertPair(b, op, op));
  return b.create<arith::BitcastOp>(type, bits);
}

/// PTX takes radians, which ptxas turns into turns by the same product as it did for the original.
static Value radiansOf(Value turns) {
  constexpr uint32_t turnsPerRadian = 0x3e22f983;
  auto product = turns.getDefiningOp<thread::MulOp>();
  APFloat factor(0.0F);
  return product && product.getRounding() == Rounding::Zero &&
                 product.getClamp() == thread::Clamp::None &&
                 matchPattern(product.getRhs(), m_ConstantFloat(&factor)) &&
                 factor.bitcastToAPInt() == turnsPerRadian
             ? product.getLhs()
             : Value();
}

static Value approximate(ImplicitLocOpBuilder &b, thread::ApproxOp op) {
  using enum thread::Function;
  thread::Function function = op.getFunction();
  Type type = op.getType();
  Value operand = function >= Sin ? radiansOf(op.getOperand()) : op.getOperand();
  if (!operand || (type.getIntOrFloatBitWidth() == 16 && function != Ex2 && function != Tanh))
    return {};
  return instruction(b,
                     stringifyFunction(function) + ".approx" +
                         suffix(function != Tanh && !type.isF16(), ".ftz") + ptxType(type),
                     type, operand);
}

Value lowering::scalarAssembly(ImplicitLocOpBuilder &b, Operation *op) {
  Type type = op->getResult(0).getType(), source = op->getOperand(0).getType();
  StringRef name = op->getName().stripDialect();
  std::string ftz = suffix(op->hasAttr("ftz"), ".ftz");
  auto emit = [&](const Twine &opcode) { return instruction(b, opcode, type, op->getOperands()); };
  return TypeSwitch<Operation *, Value>(op)
      .Case<thread::AddOp, thread::MulOp, thread::FmaOp>([&](auto rounded) {
        return emit(name + suffix(rounded.getRounding()) + ftz + suffix(rounded.getClamp()) +
                    ptxType(type));
      })
      .Case<thread::MinOp, thread::MaxOp>([&](auto extremum) {
        return emit(name + ftz + suffix(extremum.getNan(), ".NaN") + ptxType(type));
      })
      // LLVM flushes subnormals in all of a function's comparisons or in none.
      .Case([&](thread::CompareOp compare) -> Value {
        thread::Comparison how = compare.getComparison();
        if (how == thread::Comparison::Never || how == thread::Comparison::Always)
          return b.create<arith::ConstantIntOp>(how == thread::Comparison::Always, 1);
        return emit("setp." + stringifyComparison(how) + ftz + ptxType(source));
      })
      .Case([&](thread::ApproxOp approx) { return approximate(b, approx); })
      .Case([&](thread::RoundOp round) {
        return emit("cvt" + suffix(round.getRounding()) + "i" + ftz + ptxType(type) +
                    ptxType(type));
      })
      .Case([&](thread::IntToFloatOp convert) {
        return emit("cvt" + suffix(convert.getRounding()) + ptxType(type) +
                    integerType(source, convert.getIsSigned()));
      })
      .Case([&](thread::FloatToIntOp convert) {
        return emit("cvt" + suffix(convert.getRounding()) + "i" + (source.isF32() ? ftz : "") +
                    integerType(type, convert.getIsSigned()) + ptxType(source));
      })
      .Case([&](thread::ConvertOp convert) { return convertOne(b, convert); })
      .Case([&](thread::PackOp pack) {
        return convertPair(b, conversionBehind(pack.getLow()), conversionBehind(pack.getHigh()));
      })
      .Case([&](thread::PermuteOp) { return emit("prmt.b32"); })
      .Case([&](thread::DotOp dot) {
        return emit((dot.getHalves() ? "dp2a.lo" : "dp4a") + integerType(type, dot.getSignedA()) +
                    integerType(type, dot.getSignedB()));
      })
      .Default([](Operation *) { return Value(); });
}

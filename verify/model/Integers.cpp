// The models of the ops on integers and plain bits.

#include "dialects/thread/Machine.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "verify/model/Lookup.h"
#include "verify/model/Real.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <map>

using namespace mlir;

namespace resass::model {
namespace {

/// The operands in one lane.
struct Integers {
  int64_t signedA() const { return extend(a, width); }
  int64_t signedB() const { return extend(b, width); }
  static int64_t extend(uint64_t bits, unsigned width) {
    return static_cast<int64_t>(bits << (64 - width)) >> (64 - width);
  }

  uint64_t a, b, c;
  /// Of the first operand.
  unsigned width;
  unsigned flags;
};

unsigned bitCount(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.getNumElements() * bitCount(vector.getElementType());
  return type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 0;
}

/// `Compute` is a lambda. Its result is cut to the width of the op's.
template <typename Compute>
Scalar lanewise(Operation *op, Compute, unsigned flags = 0, unsigned result = 0) {
  auto function = [](Lanes &result, const Lanes &a, const Lanes &b, const Lanes &c,
                     uint64_t immediate) {
    uint64_t mask = ~uint64_t{0} >> (64 - (immediate & 0xff));
    unsigned width = immediate >> 8 & 0xff, flags = immediate >> 16;
    Lanes values;
    for (unsigned lane = 0; lane < warpSize; ++lane)
      values[lane] = Compute()(Integers{a[lane], b[lane], c[lane], width, flags}) & mask;
    result = values;
  };
  return {function, bitCount(op->getResult(result).getType()) |
                        bitCount(op->getOperand(0).getType()) << 8 | flags << 16};
}

std::optional<Scalar> constantOf(arith::ConstantOp op) {
  auto fill = [](Lanes &result, const Lanes &, const Lanes &, const Lanes &, uint64_t bits) {
    result.fill(bits);
  };
  if (auto integer = dyn_cast<IntegerAttr>(op.getValue()))
    return Scalar{fill, integer.getValue().getZExtValue()};
  if (auto real = dyn_cast<FloatAttr>(op.getValue()))
    return Scalar{fill, real.getValue().bitcastToAPInt().getZExtValue()};
  auto reals = dyn_cast<DenseFPElementsAttr>(op.getValue());
  if (!reals)
    return std::nullopt;
  uint64_t bits = 0;
  for (auto [i, real] : llvm::enumerate(reals.getValues<APFloat>()))
    bits |= real.bitcastToAPInt().getZExtValue()
            << i * reals.getElementType().getIntOrFloatBitWidth();
  return Scalar{fill, bits};
}

Scalar comparisonOf(arith::CmpIOp op) {
  using enum arith::CmpIPredicate;
  // Bits 0 to 2 are the outcomes for less, equal and greater. Bit 3 asks for signs.
  static const std::map<arith::CmpIPredicate, unsigned> flags = {
      {eq, 2},  {ne, 5},  {ult, 1},  {ule, 3},  {ugt, 4},
      {uge, 6}, {slt, 9}, {sle, 11}, {sgt, 12}, {sge, 14}};
  return lanewise(
      op,
      [](Integers x) {
        uint64_t sign = uint64_t{x.flags >> 3} << (x.width - 1), a = x.a ^ sign, b = x.b ^ sign;
        return x.flags >> ((a >= b) + (a > b));
      },
      flags.at(op.getPredicate()));
}

/// The sign bit of each float in a value, where the flags tell whether it is a pair. An F64 NaN,
/// which results pass on, keeps its sign.
uint64_t signsOf(Integers x) {
  return x.width == 64 && f64.isNan(x.a) ? 0 : uint64_t{1} << (x.width - 1) | x.flags << 15;
}

uint64_t permute(Integers x) {
  uint64_t bytes = x.b << 32 | x.a, result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    unsigned nibble = x.c >> 4 * i, byte = bytes >> 8 * (nibble & 7) & 0xff;
    result |= (nibble & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

enum DotFlags : uint8_t { SignedA = 1, SignedB = 2, Halves = 4 };

uint64_t dot(Integers x) {
  auto piece = [](uint64_t word, unsigned index, unsigned width, bool isSigned) -> int64_t {
    uint64_t bits = word >> index * width & ((1U << width) - 1);
    return isSigned ? Integers::extend(bits, width) : bits;
  };
  unsigned width = x.flags & Halves ? 16 : 8;
  for (unsigned i = 0; i < 32 / width; ++i)
    x.c += piece(x.a, i, width, x.flags & SignedA) * piece(x.b, i, 8, x.flags & SignedB);
  return x.c;
}

} // namespace

std::optional<Scalar> findIntegerScalar(Operation *op, unsigned result) {
  auto fits = [](Type type) { return bitCount(type) > 0 && bitCount(type) <= 64; };
  if (!llvm::all_of(op->getResultTypes(), fits) || !llvm::all_of(op->getOperandTypes(), fits))
    return std::nullopt;
#define RESASS_MODEL(Op, ...)                                                                      \
  if (llvm::isa<Op>(op))                                                                           \
  return lanewise(op, [](Integers x) -> uint64_t { return __VA_ARGS__; }, result, result)
  RESASS_MODEL(arith::AddIOp, x.a + x.b);
  RESASS_MODEL(arith::SubIOp, x.a - x.b);
  RESASS_MODEL(arith::MulIOp, x.a * x.b);
  RESASS_MODEL(arith::DivUIOp, x.b ? x.a / x.b : 0);
  RESASS_MODEL(arith::RemUIOp, x.b ? x.a % x.b : 0);
  RESASS_MODEL(arith::DivSIOp, x.b ? __int128{x.signedA()} / x.signedB() : 0);
  RESASS_MODEL(arith::RemSIOp, x.b ? __int128{x.signedA()} % x.signedB() : 0);
  RESASS_MODEL(arith::AndIOp, x.a & x.b);
  RESASS_MODEL(arith::OrIOp, x.a | x.b);
  RESASS_MODEL(arith::XOrIOp, x.a ^ x.b);
  RESASS_MODEL(arith::ShLIOp, x.a << (x.b & 63));
  RESASS_MODEL(arith::ShRUIOp, x.a >> (x.b & 63));
  RESASS_MODEL(arith::ShRSIOp, x.signedA() >> (x.b & 63));
  RESASS_MODEL(arith::MinUIOp, std::min(x.a, x.b));
  RESASS_MODEL(arith::MaxUIOp, std::max(x.a, x.b));
  RESASS_MODEL(arith::MinSIOp, std::min(x.signedA(), x.signedB()));
  RESASS_MODEL(arith::MaxSIOp, std::max(x.signedA(), x.signedB()));
  RESASS_MODEL(arith::SelectOp, (-x.a & x.b) | ((x.a - 1) & x.c));
  RESASS_MODEL(arith::ExtSIOp, x.signedA());
  RESASS_MODEL(arith::ExtUIOp, x.a);
  RESASS_MODEL(arith::TruncIOp, x.a);
  RESASS_MODEL(arith::BitcastOp, x.a);
  // For these, the flags tell which result is wanted.
  RESASS_MODEL(arith::AddUIExtendedOp, (__int128{x.a} + x.b) >> x.flags * x.width);
  RESASS_MODEL(arith::MulUIExtendedOp,
               static_cast<unsigned __int128>(x.a) * x.b >> x.flags * x.width);
  RESASS_MODEL(arith::MulSIExtendedOp, __int128{x.signedA()} * x.signedB() >> x.flags * x.width);
  RESASS_MODEL(math::AbsIOp, x.signedA() < 0 ? -x.a : x.a);
  RESASS_MODEL(math::CtPopOp, std::popcount(x.a));
  RESASS_MODEL(math::CountLeadingZerosOp, x.width - std::bit_width(x.a));
  RESASS_MODEL(math::CountTrailingZerosOp, x.a ? std::countr_zero(x.a) : x.width);
  RESASS_MODEL(thread::AddCarryOp, (__int128{x.a} + x.b + x.c) >> x.flags * x.width);
  RESASS_MODEL(thread::PackOp, x.a | x.b << x.width);
  RESASS_MODEL(thread::CastOp, x.a);
  RESASS_MODEL(thread::ReverseOp, llvm::reverseBits<uint32_t>(x.a));
  RESASS_MODEL(thread::PermuteOp, permute(x));
#undef RESASS_MODEL
  bool isPair = llvm::isa<VectorType>(op->getResult(0).getType());
  return llvm::TypeSwitch<Operation *, std::optional<Scalar>>(op)
      .Case<arith::ConstantOp>(constantOf)
      .Case<arith::CmpIOp>(comparisonOf)
      .Case([](thread::DotOp op) {
        return lanewise(
            op, [](Integers x) { return dot(x); },
            SignedA * op.getSignedA() | SignedB * op.getSignedB() | Halves * op.getHalves());
      })
      .Case([&](arith::NegFOp) {
        return lanewise(op, [](Integers x) { return x.a ^ signsOf(x); }, isPair);
      })
      .Case([&](math::AbsFOp) {
        return lanewise(op, [](Integers x) { return x.a & ~signsOf(x); }, isPair);
      })
      .Default([](Operation *) { return std::nullopt; });
}

std::optional<Scalar> findScalar(Operation *op, unsigned result) {
  if (result >= op->getNumResults())
    return std::nullopt;
  std::optional<Scalar> scalar = findFloatScalar(op);
  return scalar ? scalar : findIntegerScalar(op, result);
}

} // namespace resass::model

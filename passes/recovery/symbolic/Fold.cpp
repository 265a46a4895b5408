// Operations on constants.

#include "passes/recovery/symbolic/Term.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/STLExtras.h"

#include <bit>
#include <cmath>

using namespace resass::recovery;
using llvm::ArrayRef;

static std::optional<uint64_t> foldInteger(Op op, unsigned width, ArrayRef<Expr> args) {
  uint64_t a = args.front()->value, b = args.back()->value;
  int64_t signedA = args.front()->signedValue(), signedB = args.back()->signedValue();
  switch (op) {
  case Op::Add:
    return a + b;
  case Op::Sub:
    return a - b;
  case Op::Mul:
    return a * b;
  case Op::And:
    return a & b;
  case Op::Or:
    return a | b;
  case Op::Xor:
    return a ^ b;
  case Op::Shl:
    return b < width ? a << b : 0;
  case Op::LShr:
    return b < width ? a >> b : 0;
  case Op::AShr:
    return signedA >> std::min<uint64_t>(b, 63);
  case Op::SDiv:
    return signedB > 0 ? std::optional<uint64_t>(signedA / signedB) : std::nullopt;
  case Op::SMin:
    return std::min(signedA, signedB);
  case Op::SMax:
    return std::max(signedA, signedB);
  case Op::UMin:
    return std::min(a, b);
  case Op::UMax:
    return std::max(a, b);
  case Op::Abs:
    return signedA < 0 ? -a : a;
  case Op::ZExt:
  case Op::Trunc:
    return a;
  case Op::SExt:
    return signedA;
  case Op::Pack:
    return a | b << width / 2;
  case Op::High:
    return a >> 32;
  case Op::Eq:
    return a == b;
  case Op::SLt:
    return signedA < signedB;
  case Op::ULt:
    return a < b;
  default:
    return std::nullopt;
  }
}

/// Leaves alone whatever involves a subnormal or a NaN, where the host and the GPU differ.
static std::optional<uint64_t> foldFloat(Op op, ArrayRef<Expr> args, uint64_t value) {
  auto read = [](Expr term) { return std::bit_cast<float>(static_cast<uint32_t>(term->value)); };
  auto plain = [](float x) { return !std::isnan(x) && std::fpclassify(x) != FP_SUBNORMAL; };
  auto result = [&](float x) {
    return plain(x) ? std::optional<uint64_t>(std::bit_cast<uint32_t>(x)) : std::nullopt;
  };
  if (!llvm::all_of(args, [&](Expr arg) { return plain(read(arg)); }))
    return std::nullopt;
  float a = read(args.front()), b = read(args.back());
  switch (op) {
  case Op::FAdd:
    return result(a + b);
  case Op::FMul:
    return result(a * b);
  case Op::FFma:
    return result(std::fma(a, read(args[1]), b));
  case Op::FNeg:
    return result(-a);
  case Op::FAbs:
    return result(std::fabs(a));
  case Op::FCmp:
    return value >> variantShift >> (a < b ? 0 : a == b ? 1 : 2) & 1;
  case Op::FNarrow: {
    llvm::APFloat narrow(a);
    bool inexact = false;
    bool isBrain = static_cast<HalfType>(value >> variantShift) == HalfType::BF16;
    narrow.convert(isBrain ? llvm::APFloat::BFloat() : llvm::APFloat::IEEEhalf(),
                   llvm::APFloat::rmNearestTiesToEven, &inexact);
    return narrow.bitcastToAPInt().getZExtValue();
  }
  default:
    return std::nullopt;
  }
}

std::optional<uint64_t> resass::recovery::fold(Op op, unsigned width, ArrayRef<Expr> args,
                                               uint64_t value) {
  return op < Op::FAdd ? foldInteger(op, width, args) : foldFloat(op, args, value);
}

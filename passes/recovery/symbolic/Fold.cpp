// Operations on constants.

#include "passes/recovery/symbolic/Term.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/STLExtras.h"

#include <bit>
#include <cmath>

using namespace resass::recovery;
using llvm::ArrayRef;

static std::optional<uint64_t> foldInteger(Opcode op, unsigned width, ArrayRef<Expr> args) {
  uint64_t a = args.front()->value, b = args.back()->value;
  int64_t signedA = args.front()->signedValue(), signedB = args.back()->signedValue();
  switch (op) {
  case Opcode::Add:
    return a + b;
  case Opcode::Sub:
    return a - b;
  case Opcode::Mul:
    return a * b;
  case Opcode::And:
    return a & b;
  case Opcode::Or:
    return a | b;
  case Opcode::Xor:
    return a ^ b;
  case Opcode::Shl:
    return b < width ? a << b : 0;
  case Opcode::LShr:
    return b < width ? a >> b : 0;
  case Opcode::AShr:
    return signedA >> std::min<uint64_t>(b, 63);
  case Opcode::SDiv:
    return signedB > 0 ? std::optional<uint64_t>(signedA / signedB) : std::nullopt;
  case Opcode::SMin:
    return std::min(signedA, signedB);
  case Opcode::SMax:
    return std::max(signedA, signedB);
  case Opcode::UMin:
    return std::min(a, b);
  case Opcode::UMax:
    return std::max(a, b);
  case Opcode::Abs:
    return signedA < 0 ? -a : a;
  case Opcode::ZExt:
  case Opcode::Trunc:
    return a;
  case Opcode::SExt:
    return signedA;
  case Opcode::Pack:
    return a | b << width / 2;
  case Opcode::High:
    return a >> 32;
  case Opcode::Eq:
    return a == b;
  case Opcode::SLt:
    return signedA < signedB;
  case Opcode::ULt:
    return a < b;
  default:
    return std::nullopt;
  }
}

/// Leaves alone whatever involves a subnormal or a NaN, where the host and the GPU differ.
static std::optional<uint64_t> foldFloat(Opcode op, ArrayRef<Expr> args, uint64_t value) {
  auto read = [](Expr term) { return std::bit_cast<float>(static_cast<uint32_t>(term->value)); };
  auto plain = [](float x) { return !std::isnan(x) && std::fpclassify(x) != FP_SUBNORMAL; };
  auto result = [&](float x) {
    return plain(x) ? std::optional<uint64_t>(std::bit_cast<uint32_t>(x)) : std::nullopt;
  };
  if (!llvm::all_of(args, [&](Expr arg) { return plain(read(arg)); }))
    return std::nullopt;
  float a = read(args.front()), b = read(args.back());
  switch (op) {
  case Opcode::FAdd:
    return result(a + b);
  case Opcode::FMul:
    return result(a * b);
  case Opcode::FFma:
    return value >> variantShift ? std::nullopt : result(std::fma(a, read(args[1]), b));
  case Opcode::FNeg:
    return result(-a);
  case Opcode::FAbs:
    return result(std::fabs(a));
  case Opcode::FCmp:
    return value >> variantShift >> (a < b ? 0 : a == b ? 1 : 2) & 1;
  case Opcode::FNarrow: {
    llvm::APFloat narrow(a);
    bool inexact = false;
    bool isBrain = static_cast<Element>(value >> variantShift) == Element::BF16;
    narrow.convert(isBrain ? llvm::APFloat::BFloat() : llvm::APFloat::IEEEhalf(),
                   llvm::APFloat::rmNearestTiesToEven, &inexact);
    return narrow.bitcastToAPInt().getZExtValue();
  }
  default:
    return std::nullopt;
  }
}

std::optional<uint64_t> resass::recovery::fold(Opcode op, unsigned width, ArrayRef<Expr> args,
                                               uint64_t value) {
  if (op < Opcode::FAdd)
    return foldInteger(op, width, args);
  return args.front()->width == 32 ? foldFloat(op, args, value) : std::nullopt;
}

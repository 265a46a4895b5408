#include "verify/machine/Update.h"

#include <cstring>

using namespace resass;
using llvm::APFloat;
using thread::Update;

uint64_t machine::updateInteger(Update update, uint64_t old, uint64_t operand, unsigned bits,
                                bool isSigned) {
  uint64_t sign = isSigned ? 1ULL << (bits - 1) : 0;
  bool isLess = (operand ^ sign) < (old ^ sign);
  switch (update) {
  case Update::Add:
    return (old + operand) & ~0ULL >> (64 - bits);
  case Update::Min:
    return isLess ? operand : old;
  case Update::Max:
    return isLess ? old : operand;
  case Update::Inc:
    return old >= operand ? 0 : old + 1;
  case Update::Dec:
    return old == 0 || old > operand ? operand : old - 1;
  case Update::And:
    return old & operand;
  case Update::Or:
    return old | operand;
  case Update::Xor:
    return old ^ operand;
  default:
    return operand;
  }
}

static uint64_t updateFloat(Update update, mlir::FloatType type, uint64_t old, uint64_t operand,
                            bool flushes) {
  auto flushed = [&](const APFloat &x) {
    return flushes && x.isDenormal() ? APFloat::getZero(x.getSemantics(), x.isNegative()) : x;
  };
  auto number = [&](uint64_t bits) {
    return flushed(APFloat(type.getFloatSemantics(), llvm::APInt(type.getWidth(), bits)));
  };
  APFloat a = number(old), b = number(operand);
  APFloat result = update == Update::Add   ? flushed(a + b)
                   : update == Update::Min ? llvm::minimumnum(a, b)
                                           : llvm::maximumnum(a, b);
  if (result.isNaN() && !type.isF64())
    return ~0ULL >> (65 - type.getWidth());
  return result.bitcastToAPInt().getZExtValue();
}

void machine::updateElements(Update update, mlir::Type element, uint8_t *target,
                             const uint8_t *operands, size_t bytes, bool flushesF32) {
  if (update == Update::Exchange) {
    std::memcpy(target, operands, bytes);
    return;
  }
  unsigned bits = element.getIntOrFloatBitWidth(), size = bits / 8;
  auto real = llvm::dyn_cast<mlir::FloatType>(element);
  for (size_t at = 0; at < bytes; at += size) {
    uint64_t old = 0, operand = 0;
    std::memcpy(&old, target + at, size);
    std::memcpy(&operand, operands + at, size);
    uint64_t result = real ? updateFloat(update, real, old, operand, flushesF32 && real.isF32())
                           : updateInteger(update, old, operand, bits, element.isSignedInteger());
    std::memcpy(target + at, &result, size);
  }
}

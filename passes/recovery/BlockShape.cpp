#include "passes/recovery/BlockShape.h"

#include "support/Error.h"
#include "llvm/ADT/StringExtras.h"

using namespace resass;

BlockShape BlockShape::parse(const std::string &text) {
  auto [across, down] = llvm::StringRef(text).split('x');
  BlockShape shape{};
  if (!llvm::to_integer(across, shape.x, 10) ||
      (across != text && !llvm::to_integer(down, shape.y, 10)) || !shape.isWhole())
    throw InputError(
        "the number of threads must be a multiple of 32, from 32 to 1024, and is given "
        "as in 128 or 32x4");
  return shape;
}

bool BlockShape::isWhole() const {
  constexpr unsigned most = 1024;
  return x <= most && y <= most && threads() && threads() <= most && threads() % 32 == 0;
}

std::string BlockShape::spelling() const {
  return std::to_string(x) + (y > 1 ? "x" + std::to_string(y) : "");
}

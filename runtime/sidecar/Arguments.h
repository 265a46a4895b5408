// What a kernel's parameters are for, and which memory a launch touches. It is the `arguments`
// field of a receipt: see docs/reference/receipt.md.
#pragma once

#include "runtime/sidecar/Sidecar.h"

namespace resass::sidecar {

struct Argument {
  enum class Kind : uint8_t {
    /// A size, a ratio or flags: whatever is none of the others.
    Integer,
    Real,
    /// Only ever a factor of a view's stride.
    Stride,
    /// Pointers: to a view, and to words that are read one by one.
    Tensor,
    Integers,
    Reals
  };

  uint32_t offset = 0, bytes = 0;
  Kind kind = Kind::Integer;
  /// For a real that stands for the softmax's scale: its value at a scale of 1.
  std::optional<double> perScale;
  /// Code on single elements depends on it, as for a bias or the holes of a mask.
  bool isElementWise = false;
};

/// A word of device memory that a bound or an address depends on.
struct Word {
  Expr address, enabled, otherwise;
};

/// The matrix that one work item reads or writes.
struct View {
  enum class Role : uint8_t { Query, Key, Value, Output };

  Role role = Role::Query;
  ElementType type = ElementType::F16;
  /// The offset of the parameter that points to it.
  uint32_t pointer = 0;
  uint32_t width = 1;
  /// In bytes, and of 64 bits: the address of row 0, and the step to the next.
  Expr start, stride;
  Expr rows, columns;
  /// The least of the indices that `start` is made of. A conversion assumes that none is negative.
  Expr leastIndex;
};

/// Its expressions read the original's parameters, and behind them words of 32 bits: the block's
/// position on three axes, the row, and each of `words`.
struct Arguments {
  uint32_t blockIdOffset(unsigned axis) const { return (paramBytes + 7) / 8 * 8 + 4 * axis; }
  uint32_t rowOffset() const { return blockIdOffset(3); }
  uint32_t wordOffset(size_t index) const { return rowOffset() + 4 + 4 * index; }

  ExprPool exprs;
  uint32_t paramBytes = 0;
  std::array<uint32_t, 3> block{1, 1, 1};
  /// Along `rowAxis`, each block of the original's grid stands for `blockRows` rows.
  uint32_t rowAxis = 0, blockRows = 0;
  std::vector<Argument> parameters;
  /// Each depends only on those before it.
  std::vector<Word> words;
  /// The keys that a row sees.
  Expr firstKey, endKey;
  std::vector<View> views;
};

/// The `outputs` field of a receipt, which kernels of every kind have.
struct Outputs {
  /// By the offset of the parameter that points to one. Integers of any size are U8.
  std::map<uint32_t, ElementType> types;
  /// Whether any of the kernel's tensors is in bf16, whose rounding then shows in wider outputs.
  bool hasBf16 = false;
};

std::string toJson(const Arguments &arguments);
std::string toJson(const Outputs &outputs);

/// These give nothing if the receipt has none, and throw InputError if it is damaged or not
/// `sidecar`'s.
std::optional<Arguments> argumentsInReceipt(std::string_view receipt, const Sidecar &sidecar);
std::optional<Outputs> outputsInReceipt(std::string_view receipt, const Sidecar &sidecar);

} // namespace resass::sidecar

// What each parameter of a kernel is for, read off the uses in its tile program.
#pragma once

#include "dialects/tile/Tile.h"

namespace resass::launches {

struct Parameter {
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

  bool isPointer() const { return kind >= Kind::Tensor; }

  uint32_t offset = 0, bytes = 0;
  Kind kind = Kind::Integer;
};

struct View {
  /// Dimension 0 is the row. The others are the op's indices.
  mlir::Value stride(size_t dimension) {
    return dimension ? op.getStrides()[dimension - 1] : op.getStride();
  }
  uint32_t elementBytes() { return op.getType().getElementType().getIntOrFloatBitWidth() / 8; }

  tile::ViewOp op;
  /// Null for an input.
  tile::StoreOp store;
  /// Its rows are keys.
  bool followsKeys = false;
  /// For each dimension, the parameters of kind Stride in its stride.
  std::vector<llvm::SmallVector<size_t, 2>> strideParameters;
};

struct Roles {
  /// Throws Decline for a program without exactly one loop.
  explicit Roles(tile::KernelOp kernel);

  tile::KernelOp kernel;
  tile::WindowOp window;
  /// The keys in a step of the original's loop.
  uint32_t step = 0;
  /// In order, and apart.
  std::vector<Parameter> parameters;
  /// The outputs come first.
  std::vector<View> views;
  /// The grid's axes that the program tells apart, besides that of the rows.
  llvm::SmallVector<unsigned, 2> outerAxes;
};

} // namespace resass::launches

// Runs a tile program in float64, a row at a time.
//
// A program's results depend on neither the size of its tiles nor that of its steps, apart from
// rounding. So a tile here is one row with all its columns, and a loop makes one step over all the
// keys that it sees, unless its steps are fixed.
#pragma once

#include "dialects/tile/Tile.h"
#include "verify/exact/Wide.h"
#include "verify/machine/Machine.h"

namespace resass::exact {

/// All that the program did for one row.
struct Row {
  struct Stored {
    tile::StoreOp op;
    uint64_t address;
    /// From one value to the next, in bytes.
    int64_t stride;
    std::vector<double> values;
  };
  /// A load in a `map`, with the key that it was for.
  struct Read {
    tile::ScalarLoadOp op;
    uint64_t address;
    int64_t key;
  };

  /// -inf if no key has a finite score.
  double largestScore() const;

  std::vector<Stored> stored;
  std::vector<Read> reads;
  /// From `firstKey` on: what the maximum was taken of, and what the values were multiplied by.
  int64_t firstKey = 0;
  std::vector<double> scores, weights;
};

/// The address that the original read. A load of fewer bytes is spelled as one of the whole word.
mlir::Value elementAddress(tile::ScalarLoadOp load);

/// One of `count` elements, or zero if it lies outside them.
double elementAt(cases::ElementType type, Bytes bytes, uint64_t offset);

class Interpreter {
public:
  /// The buffers lie where `GlobalMemory` puts them, and must not change while this is in use. All
  /// other words read as zero. Throws Decline.
  Interpreter(tile::KernelOp kernel, machine::Launch launch, std::vector<Bytes> buffers);

  /// The size of the program's grid.
  tile::Position gridSize();

  /// The block's position on the axes of rows and columns doesn't matter.
  Row run(tile::Position block, int64_t row);

  bool notesReads = false;
  /// What a view's row holds if it lies in no buffer. Set it before the first run.
  double missingElement = 0;

private:
  /// In the order of its axes. Each element is a lane's bits.
  using Tile = std::vector<uint64_t>;
  struct Matrix {
    uint64_t start = 0;
    /// `rows` count from the `first` that is accessed, and `start` from the view's own first.
    int64_t stride = 0, rows = 0, columns = 0, first = 0;
    bool operator==(const Matrix &) const = default;
  };

  void runBlock(mlir::Block &block, mlir::Operation *end = nullptr);
  void runOp(mlir::Operation *op);
  void runScalarLoad(tile::ScalarLoadOp op);
  /// Null if the view lacks that line.
  std::optional<uint64_t> addressOf(const tile::Access &access, const Matrix &matrix, int64_t line);
  void runLoad(tile::LoadOp op);
  void runStore(tile::StoreOp op);
  void runContract(tile::ContractOp op);
  void runLine(tile::LineOp op);
  void runReduce(tile::ReduceOp op);
  void runMap(tile::MapOp op);
  void runDraw(tile::DrawOp op);
  void runLoop(tile::LoopOp op);

  Lanes &lanes(mlir::Value value) { return scalars.find(value)->second; }
  Tile &tileOf(mlir::Value value) { return tiles.find(value)->second; }
  int64_t integer(mlir::Value value);
  /// With one row and the current step's keys.
  size_t sizeAlong(mlir::Type tile, tile::Axis axis) const;
  size_t sizeOf(mlir::Value tile) const;
  /// The part of the view from the tile's first element on.
  Matrix matrixOf(const tile::Access &access);
  std::pair<int64_t, int64_t> windowOf(mlir::Value window);
  /// From the address to the end of its buffer.
  Bytes bytesAt(uint64_t address) const;

  tile::KernelOp kernel;
  machine::Launch launch;
  std::vector<Bytes> buffers;
  llvm::DenseMap<mlir::Value, Lanes> scalars;
  llvm::DenseMap<mlir::Value, Tile> tiles;
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<WideScalar, 1>> models;
  /// What each load's tile holds. Most rows see the keys of the row before.
  llvm::DenseMap<mlir::Operation *, Matrix> loaded;

  tile::Position block{};
  int64_t row = 0;
  size_t keys = 0, columns = 0;
  /// In a map: the position of lane 0 in the tile, and how many lanes are in use.
  size_t position = 0, liveLanes = 1;
  Row result;
};

} // namespace resass::exact

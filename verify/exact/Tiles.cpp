// The ops on tiles.

#include "verify/exact/Interpreter.h"

#include <cmath>

using namespace resass;
using namespace resass::exact;
using tile::Axis;

static cases::ElementType elementTypeOfTile(mlir::Value tile) {
  if (auto type = floatTypeOf(llvm::cast<mlir::ShapedType>(tile.getType()).getElementType()))
    return *type;
  throw Decline("no-reference", "resass computes only tensors of floats in float64.");
}

static std::vector<double> realsOf(llvm::ArrayRef<uint64_t> tile) {
  std::vector<double> reals(tile.size());
  llvm::transform(tile, reals.begin(), real);
  return reals;
}

size_t Interpreter::sizeOf(mlir::Value tile) const {
  size_t size = 1;
  auto shape = llvm::cast<mlir::ShapedType>(tile.getType()).getShape();
  for (auto [axis, extent] : llvm::zip(tile::axesOf(tile.getType()), shape))
    size *= axis == Axis::Row ? 1 : axis == Axis::Key ? keys : extent;
  return size;
}

Interpreter::Matrix Interpreter::matrixOf(mlir::Value value, int64_t first) {
  auto view = value.getDefiningOp<tile::ViewOp>();
  int64_t width = view.getType().getWidth();
  Matrix matrix{lanes(view.getBase())[0], integer(view.getStride()),
                view.getRows() ? integer(view.getRows()) - first : INT64_MAX,
                view.getColumns() ? std::min(integer(view.getColumns()), width) : width};
  matrix.start += static_cast<uint64_t>(integer(view.getOffset()) + first) * matrix.stride;
  for (auto [index, stride] : llvm::zip(view.getIndices(), view.getStrides()))
    matrix.start += static_cast<uint64_t>(integer(index)) * integer(stride);
  return matrix;
}

void Interpreter::runLoad(tile::LoadOp op) {
  Matrix matrix = matrixOf(op.getView(), integer(op.getStart()));
  Tile &elements = tileOf(op);
  if (std::exchange(loaded[op], matrix) != matrix)
    elements.clear();
  cases::ElementType type = elementTypeOfTile(op);
  unsigned size = cases::elementBytes(type);
  int64_t width = op.getView().getType().getWidth(), known = elements.size() / width;
  elements.resize(sizeOf(op), laneOf(0));
  for (int64_t i = known; i < std::min<int64_t>(elements.size() / width, matrix.rows); ++i) {
    Bytes bytes = bytesAt(matrix.start + i * matrix.stride);
    for (int64_t column = 0; column < matrix.columns; ++column)
      elements[i * width + column] =
          laneOf(bytes.empty() ? missingElement : elementAt(type, bytes, column * size));
  }
}

void Interpreter::runStore(tile::StoreOp op) {
  Matrix matrix = matrixOf(op.getView(), integer(op.getStart()));
  elementTypeOfTile(op.getValue());
  if (matrix.rows > 0 && matrix.columns > 0)
    result.stored.push_back(
        {op, matrix.start,
         realsOf(llvm::ArrayRef(tileOf(op.getValue())).take_front(matrix.columns))});
}

void Interpreter::runContract(tile::ContractOp op) {
  const Tile &lhs = tileOf(op.getLhs()), &rhs = tileOf(op.getRhs());
  std::vector<double> sums =
      op.getInit() ? realsOf(tileOf(op.getInit())) : std::vector<double>(sizeOf(op));
  size_t width = op.getRhs().getType().getDimSize(1);
  bool isOverKeys = tile::axesOf(op.getType()).back() == Axis::Feature;
  if (isOverKeys)
    result.weights = realsOf(lhs);
  for (size_t key = 0; key < keys; ++key) {
    const uint64_t *factors = &rhs[key * width];
    if (isOverKeys) {
      double weight = real(lhs[key]);
      for (size_t i = 0; i < width; ++i)
        sums[i] += weight * real(factors[i]);
      continue;
    }
    double sum = 0;
    for (size_t i = 0; i < width; ++i)
      sum += real(lhs[i]) * real(factors[i]);
    sums[key] += sum;
  }
  tileOf(op).resize(sums.size());
  llvm::transform(sums, tileOf(op).begin(), laneOf);
}

void Interpreter::runReduce(tile::ReduceOp op) {
  std::vector<double> terms = realsOf(tileOf(op.getInput()));
  bool isMax = op.getKind() == tile::Reduction::Max;
  double total = real(tileOf(op.getInit()).front());
  for (double term : terms)
    total = isMax ? std::fmax(total, term) : total + term;
  tileOf(op) = {laneOf(total)};
  if (isMax)
    result.scores = std::move(terms);
}

void Interpreter::runMap(tile::MapOp op) {
  mlir::Block &body = *op.getBody();
  Tile &mapped = tileOf(op);
  mapped.resize(sizeOf(op));
  for (position = 0; position < mapped.size(); position += model::warpSize) {
    liveLanes = std::min<size_t>(model::warpSize, mapped.size() - position);
    for (auto [input, argument] : llvm::zip(op.getInputs(), body.getArguments())) {
      const Tile &elements = tileOf(input);
      if (elements.size() == 1)
        lanes(argument).fill(elements.front());
      else
        std::copy_n(&elements[position], liveLanes, lanes(argument).begin());
    }
    runBlock(body);
    std::copy_n(lanes(body.getTerminator()->getOperand(0)).begin(), liveLanes, &mapped[position]);
  }
  position = 0;
  liveLanes = 1;
}

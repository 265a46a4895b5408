// The ops on tiles.

#include "verify/exact/Interpreter.h"

#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

using namespace resass;
using namespace resass::exact;
using tile::Axis;

static bool holdsReals(mlir::Value tile) {
  return llvm::isa<mlir::FloatType>(llvm::cast<mlir::ShapedType>(tile.getType()).getElementType());
}

/// Integers are signed.
static std::vector<double> realsOf(llvm::ArrayRef<uint64_t> elements, mlir::Value tile) {
  unsigned bits =
      holdsReals(tile) ? 0 : llvm::cast<mlir::ShapedType>(tile.getType()).getElementTypeBitWidth();
  std::vector<double> reals(elements.size());
  llvm::transform(elements, reals.begin(), [&](uint64_t lane) {
    return bits ? double(llvm::SignExtend64(lane, bits)) : real(lane);
  });
  return reals;
}

/// An integer wraps.
static uint64_t laneIn(cases::ElementType type, double value) {
  return cases::isFloat(type)
             ? laneOf(value)
             : int64_t(value) & llvm::maskTrailingOnes<uint64_t>(8 * cases::elementBytes(type));
}

size_t Interpreter::sizeAlong(mlir::Type tile, Axis axis) const {
  if (axis == Axis::Row || !tile::dimensionOf(tile, axis))
    return 1;
  return axis == Axis::Key ? keys : axis == Axis::Column ? columns : tile::sizeOf(tile, axis);
}

size_t Interpreter::sizeOf(mlir::Value tile) const {
  size_t size = 1;
  for (Axis axis : tile::axesOf(tile.getType()))
    size *= sizeAlong(tile.getType(), axis);
  return size;
}

Interpreter::Matrix Interpreter::matrixOf(const tile::Access &access) {
  tile::ViewOp view = access.view;
  tile::ViewType type = view.getType();
  int64_t first = integer(access.start(access.axes.front()).get());
  int64_t column = type.hasWidth() ? 0 : integer(access.start(access.axes.back()).get());
  Matrix matrix{lanes(view.getBase())[0], integer(view.getStride()),
                view.getRows() ? integer(view.getRows()) - first : INT64_MAX,
                view.getColumns() ? integer(view.getColumns()) - column : INT64_MAX};
  matrix.first = first;
  matrix.start += static_cast<uint64_t>(integer(view.getOffset())) * matrix.stride +
                  column * type.getElementBytes();
  for (auto [index, stride] : llvm::zip(view.getIndices(), view.getStrides()))
    matrix.start += static_cast<uint64_t>(integer(index)) * integer(stride);
  return matrix;
}

std::optional<uint64_t> Interpreter::addressOf(const tile::Access &access, const Matrix &matrix,
                                               int64_t line) {
  if (line >= matrix.rows)
    return std::nullopt;
  line += matrix.first;
  if (tile::LookupOp lookup = access.lookup()) {
    llvm::SaveAndRestore quiet(notesReads, false);
    lanes(lookup.getBody()->getArgument(0)).fill(static_cast<uint32_t>(line));
    runBlock(*lookup.getBody());
    if (!integer(lookup.getIsPresent()))
      return std::nullopt;
    if (access.view.getPageRows())
      return matrix.start + lanes(lookup.getLine())[0] * integer(access.view.getPageStride()) +
             line % integer(access.view.getPageRows()) * matrix.stride;
    line = integer(lookup.getLine());
  }
  return matrix.start + static_cast<uint64_t>(line) * matrix.stride;
}

void Interpreter::runLoad(tile::LoadOp op) {
  tile::Access access(op);
  Matrix matrix = matrixOf(access);
  Tile &elements = tileOf(op);
  int64_t lines = sizeAlong(access.tile, access.axes.front());
  int64_t width = access.axes.size() == 2 ? sizeAlong(access.tile, access.axes.back()) : 1;
  int64_t down = op.getRepeat(0), across = access.axes.size() == 2 ? op.getRepeat(1) : 1;
  matrix.columns = std::min(matrix.columns, llvm::divideCeilSigned(width, across));
  if (std::exchange(loaded[op], matrix) != matrix || access.lookup())
    elements.clear();
  cases::ElementType type = elementTypeOf(access.tile.getElementType());
  int64_t known = elements.size() / width;
  elements.resize(sizeOf(op), laneIn(type, 0));
  for (int64_t i = known; i < lines; ++i) {
    std::optional<uint64_t> address = addressOf(access, matrix, i / down);
    if (!address)
      continue;
    Bytes bytes = bytesAt(*address);
    for (int64_t j = 0; j < width && j / across < matrix.columns; ++j)
      elements[i * width + j] = laneIn(
          type, bytes.empty() ? missingElement
                              : elementAt(type, bytes, j / across * cases::elementBytes(type)));
  }
}

void Interpreter::runLine(tile::LineOp op) {
  size_t distance = tile::axesOf(op.getInput().getType()).back() == Axis::Key ? keys : 1;
  Tile table = tileOf(op.getInput()), &line = tileOf(op);
  line.resize(sizeOf(op));
  for (auto [i, element] : llvm::enumerate(line))
    element = table[i * distance];
}

/// The whole blocks that hold `values`, which are lines from `first` on, in the order of `shuffle`.
static std::vector<uint64_t> shuffled(llvm::ArrayRef<uint64_t> values, size_t width, size_t first,
                                      llvm::ArrayRef<int64_t> shuffle) {
  size_t block = shuffle.front();
  first %= block;
  std::vector<uint64_t> blocks(llvm::alignTo(first + values.size() / width, block) * width,
                               laneOf(0));
  for (auto [i, value] : llvm::enumerate(values)) {
    size_t line = first + i / width, bits = line % block + i % width * block;
    size_t place = line / block * block * width;
    for (size_t bit = 0; bits >> bit; ++bit)
      place += (bits >> bit & 1) * (shuffle[2 * bit + 1] * width + shuffle[2 * bit + 2]);
    blocks.at(place) = value;
  }
  return blocks;
}

void Interpreter::runStore(tile::StoreOp op) {
  tile::Access access(op);
  Matrix matrix = matrixOf(access);
  bool isTransposed = access.axes.front() != Axis::Row;
  llvm::ArrayRef<uint64_t> values = tileOf(op.getValue());
  auto store = [&](int64_t line, int64_t stride, llvm::ArrayRef<uint64_t> run) {
    if (std::optional<uint64_t> address = addressOf(access, matrix, line))
      result.stored.push_back({op, *address, stride, realsOf(run, op.getValue())});
  };
  if (matrix.columns <= 0)
    return;
  if (!access.has(Axis::Row)) {
    size_t width = access.tile.getDimSize(1);
    Tile blocks;
    int64_t first = 0;
    if (auto shuffle = op.getShuffle()) {
      values = blocks = shuffled(values, width, matrix.first, *shuffle);
      first = -(matrix.first % shuffle->front());
    }
    for (size_t line = 0; line < values.size() / width; ++line)
      store(first + int64_t(line), access.view.getType().getElementBytes(),
            values.slice(line * width, width).take_front(matrix.columns));
    return;
  }
  if (!isTransposed)
    return store(0, access.view.getType().getElementBytes(), values.take_front(matrix.columns));
  if (!access.lookup())
    return store(0, matrix.stride, values.take_front(matrix.rows));
  for (int64_t line = 0; line < std::ssize(values); ++line)
    store(line, matrix.stride, values[line]);
}

void Interpreter::runContract(tile::ContractOp op) {
  std::vector<double> lhs = realsOf(tileOf(op.getLhs()), op.getLhs());
  std::vector<double> sums =
      op.getInit() ? realsOf(tileOf(op.getInit()), op) : std::vector<double>(sizeOf(op));
  mlir::Type factor = op.getRhs().getType();
  Axis summed = tile::summedAxis(op.getLhs().getType(), factor, op.getType()).value();
  const Tile &rhs = tileOf(op.getRhs());
  auto valueAt = [&, isReal = holdsReals(op)](size_t i) {
    return isReal ? real(rhs[i]) : double(int8_t(rhs[i]));
  };
  if (summed == Axis::Row) {
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] += lhs[i / rhs.size()] * valueAt(i % rhs.size());
  } else if (tile::axesOf(factor).front() == summed) {
    // A key without weight may lie in a gap of the window, and hold anything.
    for (size_t key = 0; key < lhs.size(); ++key)
      for (size_t i = 0; i < sums.size() && lhs[key] != 0; ++i)
        sums[i] += lhs[key] * valueAt(key * sums.size() + i);
  } else {
    for (size_t i = 0; i < sums.size(); ++i) {
      double sum = 0;
      for (size_t j = 0; j < lhs.size(); ++j)
        sum += lhs[j] * valueAt(i * lhs.size() + j);
      sums[i] += sum;
    }
  }
  if (summed == Axis::Key)
    result.weights = std::move(lhs);
  cases::ElementType type = elementTypeOf(op.getType().getElementType());
  tileOf(op).resize(sums.size());
  llvm::transform(sums, tileOf(op).begin(), [&](double sum) { return laneIn(type, sum); });
}

void Interpreter::runReduce(tile::ReduceOp op) {
  std::vector<double> terms = realsOf(tileOf(op.getInput()), op.getInput());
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
  if (!tile::dimensionOf(op.getType(), Axis::Row) && op.getType().getRank() == 2 &&
      llvm::any_of(op.getInputs(), [&](mlir::Value x) { return sizeOf(x) != mapped.size(); }))
    throw Decline("no-reference", "resass computes only maps of rows in float64.");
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

/// Clears the bits of `number` that have a distance, and returns the sum of theirs.
static unsigned takeDistances(uint64_t &number, llvm::ArrayRef<int32_t> distances) {
  unsigned sum = 0;
  for (auto [bit, distance] : llvm::enumerate(distances))
    if (distance && number >> bit & 1) {
      sum += distance;
      number ^= uint64_t{1} << bit;
    }
  return sum;
}

void Interpreter::runDraw(tile::DrawOp op) {
  mlir::Block &body = *op.getBody();
  Tile &fields = tileOf(op);
  fields.resize(sizeOf(op));
  uint64_t ownRow = lanes(op.getFirstRow())[0];
  unsigned ofRow = takeDistances(ownRow, op.getRowDistances());
  lanes(body.getArgument(0)).fill(ownRow);
  for (size_t done = 0; done < fields.size(); done += model::warpSize) {
    std::array<unsigned, model::warpSize> places{};
    for (auto [lane, key, place] : llvm::enumerate(lanes(body.getArgument(1)), places)) {
      key = static_cast<uint32_t>(integer(op.getFirstKey()) + done + lane);
      place = ofRow + takeDistances(key, op.getKeyDistances());
    }
    runBlock(body);
    for (auto [lane, place] :
         llvm::enumerate(llvm::ArrayRef(places).take_front(fields.size() - done)))
      fields[done + lane] = lanes(body.back().getOperand(place / 32))[lane] >> place % 32 &
                            llvm::maskTrailingOnes<uint64_t>(op.getBits());
  }
}

// Moves of a tile between a stage and registers.

#include "lowering/hopper/Distributor.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

/// Finds elements near a thread's first. The swizzle is linear in the bits of an address, so the
/// thread's part and a constant part that shares no bit with it are swizzled apart.
struct Distributor::StageReader {
  static constexpr int64_t pieceBytes = 16;

  /// `row` is along the tile's rows and `column` along its other axis, whichever lies in memory.
  Integer at(int64_t row, int64_t column) const {
    if (isTransposed)
      std::swap(row, column);
    int64_t offset = row * layout.rowBytes + column / layout.panelColumns() * layout.panelBytes() +
                     column % layout.panelColumns() * layout.elementBytes;
    int64_t mixed = layout.rowBytes - pieceBytes;
    return (first ^ ((offset ^ offset >> 3) & mixed)) + (offset & ~mixed);
  }

  hopper::StageLayout layout;
  bool isTransposed;
  Integer first;
};

Integer Distributor::swizzled(const hopper::StageLayout &layout, Integer address) {
  return address ^ ((address >> 3) & (layout.rowBytes - StageReader::pieceBytes));
}

/// `row` counts from the block's first.
Distributor::StageReader Distributor::readerAt(hopper::RingOp ring, Integer stage, Integer row,
                                               Integer column) {
  hopper::StageLayout layout = ring.getLayout();
  bool isTransposed = tile::dimensionOf(ring.getType().getTile(), tile::Axis::Row) == 1U;
  if (isTransposed)
    std::swap(row, column);
  Integer offset = row * layout.rowBytes + column / layout.panelColumns() * layout.panelBytes() +
                   column % layout.panelColumns() * layout.elementBytes;
  Integer start = stageAddress(ring, stage);
  // A stage of few rows begins within the swizzle's pattern.
  return {layout, isTransposed,
          layout.rows % 8 ? swizzled(layout, start + offset) : start + swizzled(layout, offset)};
}

/// Each lane names one 16-byte piece of a line in memory.
Distributor::StageReader Distributor::readerOfMatrices(hopper::RingOp ring, Integer stage) {
  bool isTransposed = tile::dimensionOf(ring.getType().getTile(), tile::Axis::Row) == 1U;
  Integer line = Integer(b, lane) % 8, none = constant(0);
  Integer row = Integer(b, warp) * 16 + (Integer(b, lane) & 8) + (isTransposed ? none : line);
  return readerAt(ring, stage, row, Integer(b, lane) / 16 * 8 + (isTransposed ? line : none));
}

Registers Distributor::readMatrices(Value stage) {
  RankedTensorType type = hopper::tileOf(stage);
  StageReader reader = readerOfMatrices(ringOf(stage), integerOf(stage));
  Registers words;
  for (int64_t column = 0; column < hopper::widthOf(type); column += hopper::productDepth)
    words.append(Assembly{.text = std::string("ldmatrix.sync.aligned.m8n8.x4") +
                                  (reader.isTransposed ? ".trans" : "") +
                                  ".shared.b16 {$0, $1, $2, $3}, [$4];",
                          .inputs = {reader.at(0, column)},
                          .results = SmallVector<Type>(4, b.getI32Type())}
                     .emit(b));
  return words;
}

/// As the first factor of a product of bytes, in which a register holds four adjacent ones.
Registers Distributor::readBytes(Value stage) {
  StageReader reader =
      readerAt(ringOf(stage), integerOf(stage), Integer(b, warp) * 16 + Integer(b, lane) / 4,
               Integer(b, lane) % 4 * 4);
  Registers words;
  for (int64_t column = 0; column < hopper::widthOf(hopper::tileOf(stage)); column += 16)
    for (int64_t row : {0, 8}) {
      Integer word = constant(0);
      for (int64_t i = 0; i < 4; ++i) {
        Value byte =
            b.create<LLVM::LoadOp>(b.getI8Type(), sharedPointer(reader.at(row, column + i)));
        word = word | (Integer(b, byte).zeroExtend(32) << 8 * i);
      }
      words.push_back(word);
    }
  fenceCopies();
  return words;
}

Registers Distributor::readWords(Value stage) {
  RankedTensorType type = hopper::tileOf(stage);
  Integer first = stageAddress(ringOf(stage), integerOf(stage)) + threadColumn() * 4;
  // Otherwise LLVM counts up an address for each load, from step to step.
  Assembly hide{.text = "mov.b32 $0, $1;", .inputs = {first}, .results = {b.getI32Type()}};
  first = Integer(b, hide.emit(b).front());
  return llvm::map_to_vector(placesOf(type), [&](ElementPlace place) -> Value {
    return b.create<LLVM::LoadOp>(type.getElementType(), sharedPointer(first + 4 * place.offset),
                                  place.offset % 2 ? 4 : 8);
  });
}

void Distributor::lower(hopper::ReadOp op) {
  if (hopper::isListOfWords(op.getType()))
    return bindElements(op, readWords(op.getStage()));
  RankedTensorType held = hopper::tileOf(op.getStage()), type = op.getType();
  if (held == type && isPacked(type) && hopper::widthOf(type) % hopper::productDepth == 0) {
    bound[op] = readMatrices(op.getStage());
    return fenceCopies();
  }
  int64_t repeats = hopper::widthOf(type) / hopper::widthOf(held);
  int64_t rowRepeats = tile::sizeOf(type, tile::Axis::Row) / tile::sizeOf(held, tile::Axis::Row);
  StageReader reader = readerAt(ringOf(op.getStage()), integerOf(op.getStage()),
                                (Integer(b, warp) * 16 + Integer(b, lane) / 4) / rowRepeats,
                                threadColumn() / repeats);
  std::map<std::pair<int64_t, int64_t>, Value> loaded;
  Registers elements;
  for (ElementPlace place : placesOf(type)) {
    int64_t column = place.offset / repeats, bytes = reader.layout.elementBytes;
    // Two neighbours in memory can be one load.
    bool beginsPair = !reader.isTransposed && repeats == 1 && column % 2 == 0;
    Value &element = loaded[{place.half, column}];
    if (!element)
      element = b.create<LLVM::LoadOp>(
          type.getElementType(), sharedPointer(reader.at(8 * place.half / rowRepeats, column)),
          beginsPair ? 2 * bytes : bytes);
    elements.push_back(element);
  }
  fenceCopies();
  bindElements(op, elements);
}

void Distributor::lower(hopper::PutOp op) {
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  Slot slot = waitUntilEmpty(ring, op.getAhead());
  StageReader places = readerOfMatrices(ring, slot.stage);
  Registers words = registersOf(op.getValue());
  for (int64_t first = 0; first < std::ssize(words); first += 4) {
    Assembly store{.text = "stmatrix.sync.aligned.m8n8.x4.shared.b16 [$0], {$1, $2, $3, $4};",
                   .inputs = {places.at(0, first / 4 * hopper::productDepth)}};
    llvm::append_range(store.inputs, ArrayRef(words).slice(first, 4));
    store.emit(b);
  }
  fenceCopies();
  arriveInEachLane(barrierAddress(ring, slot.stage, Full));
}

Registers Distributor::convertPiece(hopper::ConvertOp op, const Registers &words) {
  Block *body = op.getBody();
  Type from = body->getArgument(0).getType();
  unsigned bits = from.getIntOrFloatBitWidth();
  Registers halves, converted;
  for (Value word : words)
    for (unsigned shift = 0; shift < 32; shift += bits) {
      Value element = b.create<arith::TruncIOp>(b.getIntegerType(bits), Integer(b, word) >> shift);
      bound[body->getArgument(0)] = {b.createOrFold<arith::BitcastOp>(from, element)};
      lowerBlock(body);
      halves.push_back(b.createOrFold<arith::BitcastOp>(
          b.getI16Type(), registersOf(body->back().getOperand(0)).front()));
    }
  for (size_t i = 0; i < halves.size(); i += 2)
    converted.push_back(b.create<thread::PackOp>(b.getI32Type(), halves[i], halves[i + 1]));
  return converted;
}

/// Eight neighbouring lanes take the same piece of eight rows, which lie in different banks.
void Distributor::lower(hopper::ConvertOp op) {
  constexpr int64_t groupRows = 8, pieceBytes = StageReader::pieceBytes;
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  hopper::StageLayout from = ringOf(op.getStage()).getLayout();
  int64_t pieceColumns = pieceBytes / from.elementBytes;
  int64_t across = from.panels * from.rowBytes / pieceBytes, pieces = across * from.rows;
  int64_t threads = warpgroups * hopper::warpgroupThreads;
  Slot slot = waitUntilEmpty(ring);
  Integer thread = Integer(b, warp) * hopper::warpThreads + lane;

  // A thread's reads all start before it converts the first. Those past the end repeat others.
  SmallVector<std::tuple<Integer, Integer, Registers>> read;
  for (int64_t done = 0; done < pieces; done += threads) {
    Integer piece = (thread + done) % pieces;
    Integer row = piece / (groupRows * across) * groupRows + piece % groupRows;
    Integer column = piece / groupRows % across * pieceColumns;
    read.emplace_back(
        row, column,
        Assembly{.text = "ld.shared.v4.b32 {$0, $1, $2, $3}, [$4];",
                 .inputs =
                     {readerAt(ringOf(op.getStage()), integerOf(op.getStage()), row, column).first},
                 .results = SmallVector<Type>(4, b.getI32Type())}
            .emit(b));
  }
  for (auto [number, own] : llvm::enumerate(read)) {
    auto &[row, column, words] = own;
    Registers converted = convertPiece(op, words);
    int64_t left = pieces - int64_t(number) * threads;
    Integer isOwn = left < threads ? thread < left : Integer::constant(b, 1, 1);
    for (size_t first = 0; first < converted.size(); first += 4) {
      Assembly store{.text = "@$0 st.shared.v4.b32 [$1], {$2, $3, $4, $5};",
                     .inputs = {isOwn, readerAt(ring, slot.stage, row, column + 2 * first).first}};
      llvm::append_range(store.inputs, ArrayRef(converted).slice(first, 4));
      store.emit(b);
    }
  }
  fenceCopies();
  arriveInEachLane(barrierAddress(ring, slot.stage, Full));
}

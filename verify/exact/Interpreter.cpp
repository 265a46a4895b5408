// Control and scalar code. Tiles.cpp has the ops on tiles.

#include "verify/exact/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <cstring>

using namespace resass;
using namespace resass::exact;
using mlir::Operation;
using mlir::Value;

double Row::largestScore() const {
  double largest = -INFINITY;
  for (double score : scores)
    largest = std::fmax(largest, score);
  return largest;
}

Value exact::elementAddress(tile::ScalarLoadOp load) {
  auto aligned = load.getAddress().getDefiningOp<mlir::arith::AndIOp>();
  if (!aligned)
    return load.getAddress();
  return aligned.getLhs().getDefiningOp<mlir::arith::ConstantOp>() ? aligned.getRhs()
                                                                   : aligned.getLhs();
}

/// As much of the word as there is.
static uint64_t wordAt(Bytes bytes, size_t offset, size_t size) {
  uint64_t bits = 0;
  if (offset < bytes.size())
    std::memcpy(&bits, &bytes[offset], std::min(size, bytes.size() - offset));
  return bits;
}

double exact::elementAt(cases::ElementType type, Bytes bytes, uint64_t offset) {
  return cases::elementValue(type, wordAt(bytes, offset, cases::elementBytes(type)));
}

Interpreter::Interpreter(tile::KernelOp kernel, machine::Launch launch, std::vector<Bytes> buffers)
    : kernel(kernel), launch(std::move(launch)), buffers(std::move(buffers)) {
  auto define = [&](mlir::ValueRange values) {
    for (Value value : values)
      if (tile::isTile(value.getType()))
        tiles[value];
      else
        scalars[value].fill(0);
  };
  kernel.walk([&](Operation *op) {
    define(op->getResults());
    for (mlir::Region &region : op->getRegions())
      define(region.getArguments());
    if (!llvm::isa<tile::TileDialect>(op->getDialect()) && !llvm::isa<thread::ParamOp>(op))
      for (unsigned i = 0; i < op->getNumResults(); ++i)
        models[op].push_back(widen(op, i));
  });
}

tile::Position Interpreter::gridSize() {
  tile::Position size{launch.grid[0], launch.grid[1], launch.grid[2]};
  if (tile::GridOp grid = tile::gridOf(kernel)) {
    runBlock(*kernel.getBody(), grid);
    llvm::transform(grid.getSizes(), size.begin(), [&](Value each) { return integer(each); });
  }
  return size;
}

Row Interpreter::run(tile::Position itsBlock, int64_t itsRow) {
  if (kernel.getColumnAxis() && !columns)
    columns = size_t{gridSize()[*kernel.getColumnAxis()]} * *kernel.getBlockColumns();
  block = itsBlock;
  row = itsRow;
  runBlock(*kernel.getBody());
  return std::exchange(result, {});
}

int64_t Interpreter::integer(Value value) {
  return llvm::SignExtend64(lanes(value)[0], value.getType().getIntOrFloatBitWidth());
}

Bytes Interpreter::bytesAt(uint64_t address) const {
  auto [buffer, offset] = machine::GlobalMemory::placeOf(address);
  return buffer < buffers.size() && offset < buffers[buffer].size()
             ? buffers[buffer].subspan(offset)
             : Bytes();
}

void Interpreter::runBlock(mlir::Block &body, Operation *end) {
  for (Operation &op : body) {
    if (&op == end)
      return;
    auto found = models.find(&op);
    if (found == models.end()) {
      runOp(&op);
      continue;
    }
    auto operand = [&](unsigned i) -> const Lanes & {
      return lanes(i < op.getNumOperands() ? op.getOperand(i) : op.getResult(0));
    };
    for (auto [value, model] : llvm::zip(op.getResults(), found->second))
      model(lanes(value), operand(0), operand(1), operand(2));
  }
}

void Interpreter::runOp(Operation *op) {
  auto give = [&](uint64_t bits) { lanes(op->getResult(0)).fill(bits); };
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](thread::ParamOp op) {
        give(wordAt(launch.params, op.getOffset(), op.getType().getIntOrFloatBitWidth() / 8));
      })
      .Case([&](tile::BlockIdOp op) { give(block[op.getAxis()]); })
      .Case([&](tile::GridDimOp op) { give(launch.grid[op.getAxis()]); })
      .Case([&](tile::BlockDimOp op) { give(launch.block[op.getAxis()]); })
      .Case([&](tile::FirstRowOp) { give(row); })
      .Case([&](tile::FirstColumnOp) { give(0); })
      .Case([&](tile::ScalarLoadOp op) { runScalarLoad(op); })
      .Case([&](tile::LoadOp op) { runLoad(op); })
      .Case([&](tile::StoreOp op) { runStore(op); })
      .Case([&](tile::ContractOp op) { runContract(op); })
      .Case([&](tile::ReduceOp op) { runReduce(op); })
      .Case([&](tile::LineOp op) { runLine(op); })
      .Case([&](tile::MapOp op) { runMap(op); })
      .Case([&](tile::DrawOp op) { runDraw(op); })
      .Case([&](tile::LoopOp op) { runLoop(op); })
      .Case([&](tile::SplatOp op) { tileOf(op).assign(sizeOf(op), lanes(op.getValue())[0]); })
      .Case([&](tile::IotaOp op) {
        Tile &numbers = tileOf(op);
        numbers.resize(sizeOf(op));
        bool isReal = floatTypeOf(op.getType().getElementType()).has_value();
        for (int64_t number = integer(op.getStart()); uint64_t &each : numbers) {
          each = isReal ? laneOf(number) : static_cast<uint32_t>(number);
          ++number;
        }
      })
      .Case([&](tile::MaskOp op) {
        auto [first, end] = windowOf(op.getWindow());
        Tile &masked = tileOf(op) = tileOf(op.getInput());
        for (int64_t key = integer(op.getStart()); uint64_t &each : masked) {
          each = key >= first && key < end ? each : laneOf(op.getZero() ? 0 : -INFINITY);
          ++key;
        }
      })
      .Case<tile::GridOp, tile::LookupOp, tile::ViewOp, tile::WindowOp, tile::GuardOp, tile::FactOp,
            tile::YieldOp>([](auto) {})
      .Default([](Operation *op) {
        throw Decline("no-reference", "resass can't compute " + op->getName().getStringRef().str() +
                                          " in float64.");
      });
}

void Interpreter::runScalarLoad(tile::ScalarLoadOp op) {
  const Lanes &addresses = lanes(op.getAddress()), &enabled = lanes(op.getEnabled());
  Lanes &words = lanes(op) = lanes(op.getOtherwise());
  for (size_t i = 0; i < words.size(); ++i)
    if (enabled[i])
      words[i] = wordAt(bytesAt(addresses[i]), 0, sizeof(uint32_t));
  if (!notesReads)
    return;
  const Lanes &elements = lanes(elementAddress(op));
  for (size_t i = 0; i < liveLanes; ++i)
    if (enabled[i])
      result.reads.push_back({op, elements[i], result.firstKey + int64_t(position + i)});
}

std::pair<int64_t, int64_t> Interpreter::windowOf(Value value) {
  auto window = value.getDefiningOp<tile::WindowOp>();
  if (row >= integer(window.getRows()))
    return {};
  lanes(window.getBody()->getArgument(0)).fill(row);
  runBlock(*window.getBody());
  mlir::ValueRange ends = window.getBody()->getTerminator()->getOperands();
  return {integer(ends[0]), integer(ends[1])};
}

void Interpreter::runLoop(tile::LoopOp op) {
  auto copy = [&](mlir::ValueRange sources, mlir::ValueRange targets) {
    for (auto [source, target] : llvm::zip(sources, targets))
      tileOf(target) = tileOf(source);
  };
  auto [first, end] = windowOf(op.getWindow());
  mlir::Block &body = *op.getBody();
  copy(op.getInits(), op.getResults());
  result.firstKey = first < end ? first : 0;
  for (int64_t key = first; key < end; key += int64_t(keys)) {
    keys = op.getFixed() ? op.getStep() : end - first;
    lanes(body.getArgument(0)).fill(static_cast<uint32_t>(key));
    copy(op.getResults(), body.getArguments().drop_front());
    runBlock(body);
    copy(body.getTerminator()->getOperands(), op.getResults());
  }
}

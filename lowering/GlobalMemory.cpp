// Loads and stores between registers and global memory.

#include "lowering/Distributor.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

/// One of the thread's two rows of a view.
struct Distributor::RowAccess {
  Integer start, exists;
  Value columns;
  int64_t elementBytes;

  Integer address(Integer column) const { return start + (column * elementBytes).zeroExtend(); }
  Integer contains(Integer column) const { return columns ? exists & (column < columns) : exists; }
};

Distributor::RowAccess Distributor::accessRow(Value value, Value start, int64_t half) {
  auto view = value.getDefiningOp<tile::ViewOp>();
  Integer row = integerOf(start) + threadRow(half);
  Integer address = integerOf(view.getBase());
  for (auto [index, stride] : llvm::zip(view.getIndices(), view.getStrides())) {
    Integer position = integerOf(index).signExtend();
    address = address + position * integerOf(stride);
  }
  Integer offset = integerOf(view.getOffset()).signExtend();
  Integer position = offset + row.signExtend();
  address = address + position * integerOf(view.getStride());
  return {address, row < integerOf(view.getRows()),
          view.getColumns() ? Value(integerOf(view.getColumns())) : Value(),
          view.getType().getElementType().getIntOrFloatBitWidth() / 8};
}

static Value globalPointer(ImplicitLocOpBuilder &b, Value address) {
  return b.create<LLVM::IntToPtrOp>(
      LLVM::LLVMPointerType::get(b.getContext(), NVVM::kGlobalMemorySpace), address);
}

Value Distributor::loadIf(Value condition, Value address, Value otherwise) {
  auto branch = b.create<scf::IfOp>(otherwise.getType(), condition, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  Value loaded = b.create<LLVM::LoadOp>(otherwise.getType(), globalPointer(b, address));
  b.create<scf::YieldOp>(loaded);
  b.setInsertionPointToStart(branch.elseBlock());
  b.create<scf::YieldOp>(otherwise);
  return branch.getResult(0);
}

/// Writes `values` with one instruction. The address is a multiple of their total size.
void Distributor::storeIf(Value condition, Value address, ValueRange values) {
  when(condition, [&] {
    Value data = values.front();
    if (values.size() > 1) {
      data = b.create<LLVM::PoisonOp>(VectorType::get(std::ssize(values), data.getType()));
      for (auto [index, value] : llvm::enumerate(values))
        data = b.create<LLVM::InsertElementOp>(data, value, constant(index));
    }
    unsigned bytes = values.size() * values.front().getType().getIntOrFloatBitWidth() / 8;
    b.create<LLVM::StoreOp>(data, globalPointer(b, address), bytes);
  });
}

/// Swaps word `i` of the quad's lane `j` with word `j` of its lane `i`.
void Distributor::transposeQuad(MutableArrayRef<Value> words) {
  for (int bit : {1, 2}) {
    Integer isLow = (Integer(b, lane) & bit).equals(0);
    for (int low : {0, 3 - bit}) {
      Integer lower(b, words[low]), upper(b, words[low + bit]);
      Integer received(b, exchange(isLow.select(upper, lower), bit));
      words[low] = isLow.select(lower, received);
      words[low + bit] = isLow.select(received, upper);
    }
  }
}

void Distributor::lower(tile::ScalarLoadOp op) {
  Registers operands = registersOf({op.getEnabled(), op.getAddress(), op.getOtherwise()});
  bound[op] = {loadIf(operands[0], operands[1], operands[2])};
}

void Distributor::lower(tile::LoadOp op) {
  RankedTensorType type = op.getType();
  std::array rows = {accessRow(op.getView(), op.getStart(), 0),
                     accessRow(op.getView(), op.getStart(), 1)};
  Value zero = b.create<LLVM::ZeroOp>(type.getElementType());
  Registers elements;
  if (type.getRank() == 1) {
    for (const RowAccess &row : rows)
      elements.push_back(loadIf(row.exists, row.start, zero));
  } else {
    for (int64_t i = 0; i < type.getDimSize(1) / 2; ++i) {
      Integer column = threadColumn() + columnOffset(i);
      Integer address = rows[rowHalf(i)].address(column);
      elements.push_back(loadIf(rows[rowHalf(i)].contains(column), address, zero));
    }
  }
  bindElements(op, elements);
}

void Distributor::lower(tile::StoreOp op) {
  RankedTensorType type = op.getValue().getType();
  Registers held = registersOf(op.getValue());
  for (int64_t half : {0, 1}) {
    RowAccess row = accessRow(op.getView(), op.getStart(), half);
    if (type.getRank() == 1) {
      storeIf(row.exists & threadColumn().equals(0), row.start, held[half]);
      continue;
    }
    auto store = [&](Integer column, ValueRange values) {
      Integer address = row.address(column);
      storeIf(row.contains(column), address, values);
    };
    int64_t groups = type.getDimSize(1) / hopper::quadColumns, group = 0;
    // Each lane collects all 8 columns of one group, so that a quad writes whole sectors.
    for (; isPacked(type) && group + 4 <= groups; group += 4) {
      Registers words;
      for (int64_t i = group; i < group + 4; ++i)
        words.push_back(held[2 * i + half]);
      transposeQuad(words);
      store((Integer(b, lane) % 4 + group) * hopper::quadColumns, words);
    }
    size_t perPair = isPacked(type) ? 1 : 2;
    for (; group < groups; ++group)
      store(threadColumn() + group * hopper::quadColumns,
            ArrayRef(held).slice((2 * group + half) * perPair, perPair));
  }
}

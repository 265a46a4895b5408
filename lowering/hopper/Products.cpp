// Products as `wgmma`. Upstream's op takes its first factor only from shared memory and its wait
// names no registers, so both are inline assembly here.
//
// A whole product, from the fence to the commit, is one statement. LLVM then can't move a write
// of an operand past the fence, which would make ptxas serialize every `wgmma` of the kernel.

#include "lowering/hopper/Distributor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

/// Descriptors count addresses and strides in these units.
static constexpr int64_t descriptorUnit = 16;

/// Sets the descriptor `name` to a step of the product. `base` is the operand with the address.
/// The depth runs along the rows of the stage if `transposed`, and otherwise along its columns.
/// `skipped` counts along the other axis.
static std::string setDescriptor(StringRef name, size_t base, const hopper::StageLayout &layout,
                                 int64_t step, bool transposed, int64_t skipped = 0) {
  int64_t depth = step * hopper::productBytes / layout.elementBytes;
  int64_t row = transposed ? depth : skipped, column = transposed ? skipped : depth;
  int64_t offset = row * layout.rowBytes + column / layout.panelColumns() * layout.panelBytes() +
                   column % layout.panelColumns() * layout.elementBytes;
  // Bits 16-29 give the distance between panels, and 32-45 that between groups of 8 rows.
  // Bits 62-63 give the swizzle: 1 for 128 bytes, 2 for 64 and 3 for 32.
  uint32_t low = offset / descriptorUnit | layout.panelBytes() / descriptorUnit << 16;
  uint32_t high = 8 * layout.rowBytes / descriptorUnit | (8 - llvm::Log2_64(layout.rowBytes)) << 30;
  return llvm::formatv("add.u32 low, ${0}, {1};\nmov.b64 {2}, {{low, {3}};\n", base, low, name,
                       high);
}

static std::string operandList(size_t first, size_t count) {
  auto name = [](size_t index) { return "$" + std::to_string(index); };
  return "{" + llvm::join(llvm::map_to_vector(llvm::seq(first, first + count), name), ",") + "}";
}

/// How far into a factor's stage the warpgroup's part begins, or null if that is all of it.
Value Distributor::ownPartOf(hopper::ProductOp op, Value stage) {
  hopper::StageLayout layout = ringOf(stage).getLayout();
  Integer own(b, warpgroup);
  if (op.getAcross()) {
    int64_t turn = hopper::widthOf(hopper::tileOf(op.getLhs())) / hopper::warpgroupRows;
    Integer column = stage == op.getLhs() ? own % turn * hopper::warpgroupRows
                                          : own / turn * hopper::widthOf(op.getType().getTile());
    return (column / layout.panelColumns() * layout.panelBytes() +
            column % layout.panelColumns() * layout.elementBytes) /
           descriptorUnit;
  }
  if (stage != op.getLhs())
    return {};
  bool isTransposed = tile::dimensionOf(hopper::tileOf(stage), tile::Axis::Row) == 1U;
  int64_t ownBytes = isTransposed ? layout.panelBytes() : hopper::warpgroupRows * layout.rowBytes;
  return own * (ownBytes / descriptorUnit);
}

Integer Distributor::descriptorBase(hopper::ProductOp op, Value stage) {
  hopper::RingOp ring = ringOf(stage);
  hopper::StageLayout layout = ring.getLayout();
  // A shared address has the block's rank in its cluster above these bits.
  constexpr int64_t addressMask = 0x3FFFF;
  Integer base = ((Integer(b, sharedBase) & addressMask) + *ring.getOffset()) / descriptorUnit;
  if (Value skipped = ownPartOf(op, stage))
    base = base + skipped;
  return base + integerOf(stage) * (layout.bytes() / descriptorUnit);
}

void Distributor::lower(hopper::ProductOp op) {
  RankedTensorType lhs = hopper::tileOf(op.getLhs()), result = op.getType().getTile();
  RankedTensorType rhs = hopper::tileOf(op.getRhs());
  tile::Axis summed = op.getAcross() ? tile::Axis::Row : tile::summedAxis(lhs, rhs, result).value();
  bool lhsIsStaged = isa<hopper::StageType>(op.getLhs().getType());
  bool lhsIsShared = lhsIsStaged && hopper::StageLayout::isFactor(lhs, summed);
  bool lhsIsTurned = tile::axesOf(lhs).front() == summed;
  bool rhsIsTurned = tile::axesOf(rhs).front() == summed;
  Type element = lhs.getElementType();

  Assembly product{.results = registerTypes(result)};
  if (op.getInit())
    product.tied = registersOf(op.getInit());
  size_t rhsOperand = product.results.size() + product.tied.size(), lhsOperand = rhsOperand + 1;
  product.inputs = {descriptorBase(op, op.getRhs())};
  if (lhsIsShared)
    product.inputs.push_back(descriptorBase(op, op.getLhs()));
  else
    llvm::append_range(product.inputs,
                       lhsIsStaged ? readBytes(op.getLhs()) : registersOf(op.getLhs()));

  llvm::raw_string_ostream text(product.text);
  text << "{\n.reg .b32 low;\n.reg .b64 lhs, rhs;\nwgmma.fence.sync.aligned;\n";
  // ptxas wants each instruction to fit the registers that a thread starts with.
  int64_t columns = hopper::widthOf(result);
  int64_t width = hopper::residentBlocks(kernel) > 1 && columns > 192 ? 128 : columns;
  int64_t depth = 8 * hopper::productBytes / element.getIntOrFloatBitWidth();
  StringRef types = element.isF16()    ? "f32.f16.f16"
                    : element.isBF16() ? "f32.bf16.bf16"
                                       : "s32.s8.s8";
  // After the operands: whether to add, and for floats the signs and which factor is transposed.
  std::string options = element.isInteger() ? ""
                        : lhsIsShared
                            ? llvm::formatv(", 1, 1, {0:d}, {1:d}", lhsIsTurned, rhsIsTurned).str()
                            : llvm::formatv(", 1, 1, {0:d}", rhsIsTurned).str();
  for (int64_t step = 0; step < tile::sizeOf(lhs, summed) / depth; ++step)
    for (int64_t done = 0; done < columns; done += width) {
      text << setDescriptor("rhs", rhsOperand, ringOf(op.getRhs()).getLayout(), step, rhsIsTurned,
                            done);
      if (lhsIsShared)
        text << setDescriptor("lhs", lhsOperand, ringOf(op.getLhs()).getLayout(), step,
                              lhsIsTurned);
      int64_t own = std::min(width, columns - done);
      text << llvm::formatv("wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2} {3}, {4}, rhs, {5}{6};\n",
                            own, depth, types, operandList(done / 2, own / 2),
                            lhsIsShared ? "lhs" : operandList(lhsOperand + 4 * step, 4),
                            int(step > 0 || op.getInit()), options);
    }
  text << "wgmma.commit_group.sync.aligned;\n}";
  bound[op] = product.emit(b);
}

/// Of the sums between two ops of a block. Sums of weights never are, but ptxas can't know that.
Integer Distributor::isSumNegative(Operation *from, Operation *to) {
  Integer signs = constant(0);
  for (auto fold : to->getBlock()->getOps<hopper::FoldOp>())
    if (!fold.getMaxima() && from->isBeforeInBlock(fold) && fold->isBeforeInBlock(to))
      for (Value sum : registersOf(fold))
        signs = signs | b.create<arith::BitcastOp>(b.getI32Type(), sum).getResult();
  return signs < 0;
}

/// ptxas would put the wait ahead of the work that was to overlap the product. It can't move it
/// past a branch on the sums that this work ends in. Either way is right: the stage is already
/// full.
void Distributor::holdBackWait(hopper::ProductOp product, hopper::AwaitOp wait) {
  when(anyLane(isSumNegative(product, wait)), [&] { waitUntilFull(product.getRhs()); });
}

void Distributor::lower(hopper::AwaitOp op) {
  // Products finish in order, so those started since this one may stay in flight.
  int later = 0;
  for (Operation *next = op.getPending().getDefiningOp()->getNextNode(); next != op;
       next = next->getNextNode())
    later += isa<hopper::ProductOp>(next);
  auto product = op.getPending().getDefiningOp<hopper::ProductOp>();
  if (later == 0 && product->getNextNode() != op)
    holdBackWait(product, op);
  bound[op] = waitForProducts(
      op.getKeeping() ? int(op.getKeeping()) : later, op.getPending(), op.getType(),
      tile::isTile(product.getLhs().getType()) ? bound.at(product.getLhs()) : Registers());
}

void Distributor::lower(hopper::SettleOp op) {
  bound[op] = waitForProducts(0, op.getSum(), op.getType(), {});
}

/// Tying the accumulators keeps their readers behind the wait. Naming the registers of the `factor`
/// keeps LLVM from giving them to another value before it.
Registers Distributor::waitForProducts(int kept, Value sum, RankedTensorType type,
                                       Registers factor) {
  return Assembly{.text = llvm::formatv("wgmma.wait_group.sync.aligned {0};", kept),
                  .inputs = std::move(factor),
                  .results = registerTypes(type),
                  .tied = registersOf(sum)}
      .emit(b);
}

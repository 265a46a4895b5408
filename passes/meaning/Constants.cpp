// What the constant banks hold. Bank 0 has the launch: the block's and the grid's size, the
// driver's data, and the parameters. Bank 3 has the program's variables. The others hold the
// compiler's own numbers and addresses, which never change.

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;
using thread::Space;

static Value wordOfAddress(Context &c, Value address, int64_t offset) {
  return offset % 8 ? c.upperWord(address) : c.resize(address, 32);
}

namespace {
/// Where the driver puts things in bank 0. ptxas shows it when it compiles a read of each.
struct LaunchLayout {
  static constexpr int64_t none = INT32_MIN;

  int64_t blockSize = 0, gridSize = 0xc, stack = 0x28, dynamicShared = 0x2c;
  int64_t multiprocessors = 0x10c, environment = 0x88, policy = none;
  /// Generic addresses. `parameters` is that of the bank, unless `skipsToParameters`.
  int64_t shared = 0x18, local = 0x20, constants = 0x50, parameters = 0x40;
  bool skipsToParameters = false;
  int64_t isCluster = none, clusterSize = none, clusterReciprocals = none, clusterBlocks = none;
};
} // namespace

static LaunchLayout layoutOf(isa::Arch arch) {
  if (arch >= isa::Arch::Sm100)
    return {.blockSize = 0x360,
            .gridSize = 0x370,
            .stack = 0x37c,
            .dynamicShared = 0x2ac,
            .multiprocessors = 0x2d0,
            .environment = 0x250,
            .policy = 0x358,
            .shared = LaunchLayout::none,
            .local = 0x2f8,
            .constants = 0x120,
            .parameters = 0x348,
            .skipsToParameters = true,
            .isCluster = 0x36c,
            .clusterSize = 0x2a0,
            .clusterReciprocals = 0x2b0,
            .clusterBlocks = 0x2cc};
  if (arch >= isa::Arch::Sm90)
    return {.environment = 0x40,
            .policy = 0x208,
            .constants = 0xd0,
            .parameters = 0x198,
            .skipsToParameters = true,
            .isCluster = 0x140,
            .clusterSize = 0x144,
            .clusterReciprocals = 0x150,
            .clusterBlocks = 0x188};
  return {.policy = arch >= isa::Arch::Sm80 ? 0x118 : LaunchLayout::none};
}

static Value specialWord(Context &c, const Twine &name) {
  return c.create<thread::SpecialOp>(c.getI32Type(), name.str());
}

/// Which of the `count` words from `first` on lies at `offset`.
static std::optional<int64_t> wordAmong(int64_t offset, int64_t first, int64_t count) {
  return offset >= first && offset < first + 4 * count ? std::optional((offset - first) / 4)
                                                       : std::nullopt;
}

/// What the driver says about the cluster.
static Value clusterWord(Context &c, const LaunchLayout &layout, int64_t offset) {
  constexpr int64_t one = 0x3f800000;
  if (offset == layout.isCluster)
    return specialWord(c, "is_explicit_cluster");
  if (offset == layout.clusterBlocks)
    return specialWord(c, "cluster_nctarank");
  auto sizeAlong = [&](int64_t axis) {
    return specialWord(c, "cluster_nctaid." + Twine("xyz"[axis]));
  };
  if (std::optional axis = wordAmong(offset, layout.clusterSize, 3))
    return sizeAlong(*axis);
  std::optional axis = wordAmong(offset, layout.clusterReciprocals, 3);
  if (!axis)
    return {};
  // The reciprocals, for dividing by the sizes. They are rounded up.
  Value size = sizeAlong(*axis), reciprocal = c.constant(one);
  for (int blocks = 2; blocks <= 16; ++blocks) {
    APFloat quotient(1.0F);
    quotient.divide(APFloat(static_cast<float>(blocks)), APFloat::rmTowardPositive);
    reciprocal = c.select(c.compare(arith::CmpIPredicate::eq, size, c.constant(blocks)),
                          c.constant(quotient.bitcastToAPInt().getSExtValue()), reciprocal);
  }
  return reciprocal;
}

template <typename X, typename Y, typename Z>
static Value sizeAlong(Context &c, int64_t axis) {
  Type i32 = c.getI32Type();
  return axis == 0   ? Value(c.create<X>(i32))
         : axis == 1 ? Value(c.create<Y>(i32))
                     : c.create<Z>(i32);
}

static Value launchWord(Context &c, int64_t offset) {
  sass::FunctionOp source = c.translation.source;
  int64_t base = source.getParameterBase();
  LaunchLayout layout = layoutOf(source.getArch());
  auto window = [&](Space space) -> Value { return c.create<thread::WindowOp>(space); };
  if (offset >= base && offset < base + source.getParameterBytes())
    return c.create<thread::ParamOp>(c.getI32Type(), offset - base);
  int64_t pair = offset & ~7;
  // The default cache policy, which changes no result.
  if (pair == layout.policy)
    return c.create<thread::UndefinedOp>(c.getI32Type());
  for (auto [place, space] : {std::pair(layout.shared, Space::Shared),
                              {layout.local, Space::Local},
                              {layout.constants, Space::Constant}})
    if (pair == place)
      return wordOfAddress(c, window(space), offset);
  if (pair == layout.parameters && base)
    return wordOfAddress(
        c, c.add(window(Space::Param), c.constant(layout.skipsToParameters ? 0 : -base, 64)),
        offset);
  if (std::optional axis = wordAmong(offset, layout.blockSize, 3))
    return sizeAlong<NVVM::BlockDimXOp, NVVM::BlockDimYOp, NVVM::BlockDimZOp>(c, *axis);
  if (std::optional axis = wordAmong(offset, layout.gridSize, 3))
    return sizeAlong<NVVM::GridDimXOp, NVVM::GridDimYOp, NVVM::GridDimZOp>(c, *axis);
  if (offset == layout.stack)
    return c.create<thread::StackOp>();
  if (offset == layout.dynamicShared)
    return specialWord(c, "dynamic_smem_size");
  if (offset == layout.multiprocessors)
    return specialWord(c, "nsmid");
  // Among them is the address of the barrier of a cooperative launch.
  if (std::optional index = wordAmong(offset, layout.environment, 8))
    return specialWord(c, "envreg" + Twine(*index));
  if (Value word = clusterWord(c, layout, offset))
    return word;
  c.decline("the driver's word c[0x0][0x" + Twine::utohexstr(offset) + "]");
}

/// From sm_100 on, some of the driver's words exist twice, and a multiple of SR_CgaSize is the
/// index of those that hold for this block. That register's meaning is 0, which this finds again.
static bool isZeroIndex(Value index) {
  if (matchPattern(index, m_Zero()))
    return true;
  Operation *op = index.getDefiningOp();
  if (auto select = dyn_cast_or_null<arith::SelectOp>(op))
    return isZeroIndex(select.getTrueValue()) &&
           (matchPattern(select.getCondition(), m_One()) || isZeroIndex(select.getFalseValue()));
  return llvm::isa_and_present<arith::AddIOp, thread::UniformOp>(op) &&
         llvm::all_of(op->getOperands(), isZeroIndex);
}

SmallVector<Value, 4> Context::constants(Slot slot, unsigned count, unsigned width) {
  const isa::Operand &source = operand(slot);
  if (source.kind != isa::OperandKind::Constant || source.descriptor)
    decline("this kind of operand");
  Value index;
  if (source.reg && !source.reg.isZero())
    index = lookUp(op.getSources(op.getSlot(slot)).front());
  return constantsAt(source.bank, source.value, index, count, width);
}

SmallVector<Value, 4> Context::constantsAt(unsigned bank, int64_t offset, Value index,
                                           unsigned count, unsigned width) {
  if (bank && !translation.image)
    decline("a constant that is not a parameter");
  if (index && !bank && translation.readsClusterChoice &&
      wordAmong(offset, layoutOf(translation.source.getArch()).environment, 40)) {
    if (!isZeroIndex(index))
      decline("this index among the driver's words");
    index = {};
  }
  if (APInt known; index && matchPattern(index, m_ConstantInt(&known))) {
    offset += known.getSExtValue();
    index = {};
  }

  if (index || bank == ImageData::variableBank) {
    offset -= bank ? 0 : translation.source.getParameterBase();
    Value address = index ? add(index, constant(offset)) : constant(offset);
    Space space = bank ? Space::Constant : Space::Param;
    if (bank && bank != ImageData::variableBank) {
      space = Space::Global;
      address = add(translation.image->bankAddress(*this, bank), resize(address, 64));
    }
    return create<thread::LoadOp>(SmallVector<Type>(count, getIntegerType(width)), space, address,
                                  index ? guard() : constant(1, 1), thread::Scope::ReadOnly)
        .getValues();
  }
  if (offset % (width / 8))
    decline("a misaligned constant");
  return llvm::map_to_vector<4>(llvm::seq<int64_t>(count), [&](int64_t i) {
    int64_t at = (offset & ~3) + 4 * i;
    Value word = bank ? translation.image->bankWord(*this, bank, at) : launchWord(*this, at);
    return resize(shiftRight(word, offset % 4 * 8), width);
  });
}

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

/// What the driver says about the cluster.
static Value clusterWord(Context &c, int64_t offset) {
  constexpr int64_t one = 0x3f800000;
  if (offset == 0x140)
    return c.create<thread::SpecialOp>(c.getI32Type(), "is_explicit_cluster");
  if (offset == 0x188)
    return c.create<thread::SpecialOp>(c.getI32Type(), "cluster_nctarank");
  if (offset < 0x144 || offset > 0x158)
    return {};
  Value size = c.create<thread::SpecialOp>(c.getI32Type(), std::string("cluster_nctaid.") +
                                                               "xyz"[(offset - 0x144) / 4 % 3]);
  if (offset < 0x150)
    return size;
  // The reciprocals, for dividing by the sizes. They are rounded up.
  Value reciprocal = c.constant(one);
  for (int blocks = 2; blocks <= 16; ++blocks) {
    APFloat quotient(1.0F);
    quotient.divide(APFloat(static_cast<float>(blocks)), APFloat::rmTowardPositive);
    reciprocal = c.select(c.compare(arith::CmpIPredicate::eq, size, c.constant(blocks)),
                          c.constant(quotient.bitcastToAPInt().getSExtValue()), reciprocal);
  }
  return reciprocal;
}

static Value launchWord(Context &c, int64_t offset) {
  sass::FunctionOp source = c.translation.source;
  int64_t base = source.getParameterBase();
  bool isHopper = source.getArch() >= isa::Arch::Sm90;
  Type i32 = c.getI32Type();
  auto window = [&](Space space) -> Value { return c.create<thread::WindowOp>(space); };
  if (offset >= base && offset < base + source.getParameterBytes())
    return c.create<thread::ParamOp>(i32, offset - base);
  int64_t pair = offset & ~7;
  // The default cache policy, which changes no result.
  if (pair == (isHopper ? 0x208 : 0x118))
    return c.create<thread::UndefinedOp>(i32);
  if (pair == 0x18 || pair == 0x20)
    return wordOfAddress(c, window(pair == 0x18 ? Space::Shared : Space::Local), offset);
  if (pair == (isHopper ? 0x198 : 0x40) && base)
    return wordOfAddress(c, c.add(window(Space::Param), c.constant(isHopper ? 0 : -base, 64)),
                         offset);
  switch (offset) {
  case 0:
    return c.create<NVVM::BlockDimXOp>(i32);
  case 4:
    return c.create<NVVM::BlockDimYOp>(i32);
  case 8:
    return c.create<NVVM::BlockDimZOp>(i32);
  case 12:
    return c.create<NVVM::GridDimXOp>(i32);
  case 16:
    return c.create<NVVM::GridDimYOp>(i32);
  case 20:
    return c.create<NVVM::GridDimZOp>(i32);
  case 0x28:
    return c.create<thread::StackOp>();
  case 0x2c:
    return c.create<thread::SpecialOp>(i32, "dynamic_smem_size");
  default:
    if (Value word = isHopper ? clusterWord(c, offset) : Value())
      return word;
    c.decline("the driver's word c[0x0][0x" + Twine::utohexstr(offset) + "]");
  }
}

SmallVector<Value, 4> Context::constants(Slot slot, unsigned count, unsigned width) {
  const isa::Operand &source = operand(slot);
  if (source.kind != isa::OperandKind::Constant || source.descriptor)
    decline("this kind of operand");
  if (source.bank && !translation.image)
    decline("a constant that is not a parameter");
  int64_t offset = source.value;
  Value index;
  if (source.reg && !source.reg.isZero())
    index = lookUp(op.getSources(op.getSlot(slot)).front());
  if (APInt known; index && matchPattern(index, m_ConstantInt(&known))) {
    offset += known.getSExtValue();
    index = {};
  }

  if (index || source.bank == ImageData::variableBank) {
    offset -= source.bank ? 0 : translation.source.getParameterBase();
    Value address = index ? add(index, constant(offset)) : constant(offset);
    Space space = source.bank ? Space::Constant : Space::Param;
    if (source.bank && source.bank != ImageData::variableBank) {
      space = Space::Global;
      address = add(translation.image->bankAddress(*this, source.bank), resize(address, 64));
    }
    return create<thread::LoadOp>(SmallVector<Type>(count, getIntegerType(width)), space, address,
                                  index ? guard() : constant(1, 1), thread::Scope::ReadOnly)
        .getValues();
  }
  if (offset % (width / 8))
    decline("a misaligned constant");
  return llvm::map_to_vector<4>(llvm::seq<int64_t>(count), [&](int64_t i) {
    int64_t at = (offset & ~3) + 4 * i;
    Value word =
        source.bank ? translation.image->bankWord(*this, source.bank, at) : launchWord(*this, at);
    return resize(shiftRight(word, offset % 4 * 8), width);
  });
}

#include "passes/meaning/Context.h"

#include "lifter/support/Error.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;
using isa::OperandKind;

Context::Context(Translation &translation, sass::InstructionOp op, OpBuilder &builder)
    : ImplicitLocOpBuilder(op.getLoc(), builder), translation(translation),
      instruction(op.getInstruction()), op(op),
      untaken(instruction.modifiers.begin(), instruction.modifiers.end()) {
  if (op->hasAttr(sass::attribute::unchecked))
    throw Decline("undefined-value", "This uses a register without waiting for its value.",
                  instruction.address);
  if (op.isRelocated())
    decline("an operand that the loader fills in");
  if (!instruction.hidden.empty())
    decline("the field " + StringRef(instruction.hidden.front().name));
}

void Context::decline(const Twine &what) const {
  throw Decline(
      "unsupported-instruction",
      ("resass has no meaning for " + StringRef(instruction.mnemonic->name) + " with " + what + ".")
          .str(),
      instruction.address);
}

bool Context::take(StringRef modifier) {
  auto *found = llvm::find(untaken, modifier);
  if (found == untaken.end())
    return false;
  untaken.erase(found);
  return true;
}

std::optional<unsigned> Context::takeOneOf(ArrayRef<StringRef> modifiers) {
  for (auto [i, modifier] : llvm::enumerate(modifiers))
    if (take(modifier))
      return i;
  return std::nullopt;
}

void Context::takeAll(ArrayRef<StringRef> modifiers) {
  for (StringRef modifier : modifiers)
    take(modifier);
}

void Context::finish() {
  if (!untaken.empty())
    decline("the modifier ." + untaken.front());
  for (Value result : op->getResults()) {
    if (translation.values.count(result))
      continue;
    // Convergence barriers only schedule threads.
    auto type = cast<sass::RegisterType>(result.getType());
    if (!result.use_empty() && type.getRegister().file != isa::RegisterFile::B)
      decline("this result");
    translation.values[result] = create<thread::UndefinedOp>(getI32Type());
  }
}

const isa::Operand &Context::operand(Slot slot) const { return *instruction.find(slot); }

bool Context::has(Slot slot) const {
  const isa::Operand *found = instruction.find(slot);
  return found && found->kind != OperandKind::None;
}

std::optional<uint32_t> Context::immediate(Slot slot) const {
  if (!has(slot) || operand(slot).kind != OperandKind::Integer)
    return std::nullopt;
  return operand(slot).value;
}

bool Context::isUsed(Slot slot) {
  return has(slot) && !op.getWritten(op.getSlot(slot)).use_empty();
}

Value Context::lookUp(Value source) {
  auto found = translation.guarded.find(source);
  if (found != translation.guarded.end() && found->second.guard == op.getGuard() &&
      found->second.inverted == instruction.guardInverted)
    return found->second.written;
  return translation.values.at(source);
}

/// Constant bank 0 holds the block's and the grid's size, then the driver's data, then parameters.
Value Context::constantWord(int64_t offset) {
  constexpr int64_t stackWord = 0x28;
  int64_t base = translation.source.getParameterBase();
  int64_t descriptor = translation.source.getArch() >= isa::Arch::Sm90 ? 0x208 : 0x118;
  Type i32 = getI32Type();
  if (offset % 4 == 0 && offset >= base && offset < base + translation.source.getParameterBytes())
    return create<thread::ParamOp>(i32, offset - base);
  // The default cache policy, which changes no result.
  if (offset == descriptor || offset == descriptor + 4)
    return create<thread::UndefinedOp>(i32);
  switch (offset) {
  case 0:
    return create<NVVM::BlockDimXOp>(i32);
  case 4:
    return create<NVVM::BlockDimYOp>(i32);
  case 8:
    return create<NVVM::BlockDimZOp>(i32);
  case 12:
    return create<NVVM::GridDimXOp>(i32);
  case 16:
    return create<NVVM::GridDimYOp>(i32);
  case 20:
    return create<NVVM::GridDimZOp>(i32);
  case stackWord:
    return create<thread::StackOp>();
  default:
    decline("a constant that is not a parameter");
  }
}

SmallVector<Value, 4> Context::rawWords(Slot slot, unsigned count) {
  if (!has(slot))
    return SmallVector<Value, 4>(count, constant(0));
  const isa::Operand &source = operand(slot);
  if (source.kind == OperandKind::Register || source.kind == OperandKind::Predicates) {
    if (source.reg.isZero())
      return SmallVector<Value, 4>(count, constant(0));
    OperandRange registers = op.getSources(op.getSlot(slot));
    if (registers.size() == count)
      return llvm::map_to_vector<4>(registers, [&](Value value) { return lookUp(value); });
  }
  bool isImmediate = source.kind == OperandKind::Integer ||
                     (source.kind == OperandKind::Float && source.format == isa::FloatFormat::F32);
  if (isImmediate && count == 1)
    return {constant(static_cast<int32_t>(source.value))};
  if (source.kind != OperandKind::Constant || source.bank || source.descriptor ||
      (source.reg && !source.reg.isZero()))
    decline("this kind of operand");
  return llvm::map_to_vector<4>(llvm::seq(count),
                                [&](unsigned i) { return constantWord(source.value + 4 * i); });
}

void Context::requirePlain(Slot slot, bool allowsSign, bool allowsAbsolute) const {
  if (!has(slot))
    return;
  const isa::Operand &source = operand(slot);
  if (!source.name.empty())
    decline("the selector ." + StringRef(source.name));
  if ((!allowsSign && (source.negate || source.invert)) || (!allowsAbsolute && source.absolute))
    decline("a sign or absolute value on this operand");
}

SmallVector<Value, 4> Context::words(Slot slot, unsigned count) {
  requirePlain(slot, false, false);
  return rawWords(slot, count);
}

Value Context::integer(Slot slot, unsigned width) {
  requirePlain(slot, true, false);
  SmallVector<Value, 4> parts = rawWords(slot, width / 32);
  Value value = width == 64 ? pack(parts[0], parts[1]) : parts[0];
  if (has(slot) && operand(slot).negate)
    return create<arith::SubIOp>(constant(0, width), value);
  return has(slot) && operand(slot).invert ? invert(value) : value;
}

Value Context::real(Slot slot) {
  requirePlain(slot, true, true);
  Value value = create<arith::BitcastOp>(getF32Type(), rawWords(slot, 1).front());
  if (operand(slot).absolute)
    value = create<math::AbsFOp>(value);
  return operand(slot).negate ? create<arith::NegFOp>(value) : value;
}

Value Context::predicate(Slot slot, bool otherwise) {
  if (!has(slot))
    return constant(otherwise, 1);
  requirePlain(slot, true, false);
  const isa::Operand &source = operand(slot);
  if (source.reg.isZero())
    return constant(!source.invert, 1);
  Value value = rawWords(slot, 1).front();
  if (!value.getType().isInteger(1))
    decline("a register in place of a predicate");
  return source.invert ? invert(value) : value;
}

Value Context::address(Slot slot, thread::Space space) {
  const isa::Operand &source = operand(slot);
  unsigned width = space == thread::Space::Global ? 64 : 32, scale = 1;
  StringRef suffix = source.name;
  if (!llvm::is_contained({"", "64", "U32"}, suffix) &&
      !(suffix.consume_front("X") && !suffix.getAsInteger(10, scale)))
    decline("this kind of address");
  auto join = [&](OperandRange registers) {
    if (registers.size() == 2 && width == 64)
      return pack(lookUp(registers[0]), lookUp(registers[1]));
    if (registers.size() > 1)
      decline("this kind of address");
    return registers.empty() ? constant(0, width) : resize(lookUp(registers[0]), width);
  };
  unsigned index = op.getSlot(slot);
  Value sum = shiftLeft(join(op.getSources(index)), llvm::Log2_32(scale));
  if (OperandRange uniform = op.getUniformSources(index); !uniform.empty())
    sum = add(sum, join(uniform));
  return source.value ? add(sum, constant(source.value, width)) : sum;
}

Value Context::guard() {
  if (!op.getGuard())
    return constant(!instruction.guardInverted, 1);
  Value value = translation.values.at(op.getGuard());
  return instruction.guardInverted ? invert(value) : value;
}

void Context::write(Slot slot, ValueRange results) {
  if (!has(slot))
    return;
  SmallVector<Value> parts;
  for (Value result : results) {
    if (result.getType().isInteger(64))
      parts.append({resize(result, 32), upperWord(result)});
    else
      parts.push_back(result.getType().isF32() ? create<arith::BitcastOp>(getI32Type(), result)
                                               : result);
  }
  unsigned index = op.getSlot(slot);
  ResultRange targets = op.getWritten(index);
  if (!targets.empty() && targets.size() != parts.size())
    decline("a result of this size");
  for (auto [i, target] : llvm::enumerate(targets)) {
    translation.values[target] = parts[i];
    if (!op.getGuard())
      continue;
    translation.values[target] =
        select(guard(), parts[i], translation.values.at(op.getOldValues(index)[i]));
    translation.guarded[target] = {op.getGuard(), instruction.guardInverted, parts[i]};
  }
}

Value Context::constant(int64_t value, unsigned width) {
  return create<arith::ConstantOp>(
      getIntegerAttr(getIntegerType(width), APInt(64, value).trunc(width)));
}

Value Context::compare(arith::CmpIPredicate predicate, Value a, Value b) {
  return create<arith::CmpIOp>(predicate, a, b);
}

static unsigned widthOf(Value value) { return value.getType().getIntOrFloatBitWidth(); }

Value Context::invert(Value value) {
  return create<arith::XOrIOp>(value, constant(-1, widthOf(value)));
}

Value Context::shiftLeft(Value value, unsigned bits) {
  if (bits >= widthOf(value))
    return constant(0, widthOf(value));
  return bits ? create<arith::ShLIOp>(value, constant(bits, widthOf(value))) : value;
}

Value Context::shiftRight(Value value, unsigned bits, bool isSigned) {
  unsigned width = widthOf(value);
  if (isSigned)
    return create<arith::ShRSIOp>(value, constant(std::min(bits, width - 1), width));
  return bits < width ? create<arith::ShRUIOp>(value, constant(bits, width)) : constant(0, width);
}

Value Context::resize(Value value, unsigned width, bool isSigned) {
  Type type = getIntegerType(width);
  if (width <= widthOf(value))
    return width == widthOf(value) ? value : create<arith::TruncIOp>(type, value);
  return isSigned ? create<arith::ExtSIOp>(type, value).getResult()
                  : create<arith::ExtUIOp>(type, value);
}

Value Context::pack(Value low, Value high) {
  return create<thread::PackOp>(getIntegerType(2 * widthOf(low)), low, high);
}

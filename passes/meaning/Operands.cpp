// Reads an instruction's operands as values.

#include "mlir/Dialect/Math/IR/Math.h"
#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;
using isa::OperandKind;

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
  if (source.kind == OperandKind::Constant)
    return constants(slot, count);
  if (source.kind == OperandKind::Integer && op.isRelocated() && translation.image && count == 1) {
    relocationIsUsed = true;
    return {translation.image->relocatedWord(*this)};
  }
  bool isDouble = source.kind == OperandKind::Float && source.format == isa::FloatFormat::F64;
  // An instruction that reads only the upper word of a double has a count of 1.
  if (isDouble)
    return count == 1 ? SmallVector<Value, 4>{constant(source.value >> 32)}
                      : SmallVector<Value, 4>{constant(source.value), constant(source.value >> 32)};
  if (source.kind == OperandKind::Integer && count == 2 && !op.isRelocated())
    return {constant(source.value), constant(source.value >> 32)};
  if ((source.kind != OperandKind::Integer && source.kind != OperandKind::Float) || count != 1)
    decline("this kind of operand");
  return {constant(static_cast<int32_t>(source.value))};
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

Addend Context::addend(Slot slot) {
  requirePlain(slot, true, false);
  return {rawWords(slot, 1).front(), has(slot) && operand(slot).negate,
          has(slot) && operand(slot).invert};
}

Value Context::part(Slot slot, unsigned width) {
  StringRef selector = has(slot) ? StringRef(operand(slot).name) : "";
  unsigned index = 0;
  if (!selector.empty() && (!selector.consume_front(width == 8 ? "B" : "H") || width > 16 ||
                            selector.take_front().getAsInteger(10, index)))
    decline("the selector ." + StringRef(operand(slot).name));
  if (width == 64) {
    SmallVector<Value, 4> parts = rawWords(slot, 2);
    return pack(parts[0], parts[1]);
  }
  return resize(shiftRight(rawWords(slot, 1).front(), index * width), width);
}

Value Context::applySigns(Slot slot, Value number) {
  if (operand(slot).absolute)
    number = create<math::AbsFOp>(number);
  return operand(slot).negate ? create<arith::NegFOp>(number) : number;
}

Value Context::real(Slot slot, Type type) {
  type = type ? type : getF32Type();
  return applySigns(slot, reinterpret(part(slot, type.getIntOrFloatBitWidth()), type));
}

Value Context::pair(Slot slot, Type element) {
  StringRef swizzle = operand(slot).name;
  Value word = rawWords(slot, 1).front();
  if (swizzle == "H0_H0" || swizzle == "H1_H1") {
    Value half = part(slot, 16);
    word = pack(half, half);
  } else if (swizzle == "H0_NH1") {
    // The name gives the high half first.
    Value negated = create<arith::XOrIOp>(resize(shiftRight(word, 16), 16), constant(0x8000, 16));
    word = pack(negated, resize(word, 16));
  } else if (swizzle == "F32") {
    // It is how sm_75 converts toward zero.
    Value half = bitsOf(create<thread::ConvertOp>(element, reinterpret(word, getF32Type()), false,
                                                  thread::Rounding::Zero));
    word = pack(half, half);
  } else if (!swizzle.empty()) {
    decline("the selector ." + swizzle);
  }
  return applySigns(slot, reinterpret(word, VectorType::get(2, element)));
}

Value Context::single(Slot slot, unsigned half) {
  StringRef swizzle = operand(slot).name;
  Value word = swizzle.starts_with("F32x2") ? rawWords(slot, 2)[half ^ swizzle.ends_with("LO_HI")]
                                            : rawWords(slot, 1).front();
  return applySigns(slot, reinterpret(word, getF32Type()));
}

Value Context::predicate(Slot slot, bool otherwise) {
  if (!has(slot))
    return constant(otherwise, 1);
  const isa::Operand &source = operand(slot);
  if (source.name == "SIGN")
    return compare(arith::CmpIPredicate::slt, rawWords(slot, 1).front(), constant(0));
  requirePlain(slot, true, false);
  if (source.reg.isZero())
    return constant(!source.invert, 1);
  Value value = rawWords(slot, 1).front();
  if (!value.getType().isInteger(1))
    decline("a register in place of a predicate");
  return source.invert ? invert(value) : value;
}

Value Context::address(Slot slot, thread::Space space) {
  const isa::Operand &source = operand(slot);
  bool isWide = space == thread::Space::Global || space == thread::Space::Generic;
  unsigned width = isWide ? 64 : 32, scale = 1;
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

// The decoder: finds a word's form and reads its fields.

#include "lifter/isa/Form.h"
#include "lifter/isa/Isa.h"

#include <algorithm>

namespace resass::isa {

static const Choice *choiceOf(const Field &field, Word word) {
  uint64_t value = field.bits.get(word);
  if (value >= field.choices->size() || !(*field.choices)[value].isValid)
    return nullptr;
  return &(*field.choices)[value];
}

/// With no register to add it to, an offset is the address itself and has no sign.
static bool isAbsoluteAddress(const Operand &operand) {
  return operand.reg.isZero() && !operand.uniform &&
         (!operand.descriptor || operand.kind == OperandKind::Constant);
}

static bool readOperandField(const Field &field, Word word, uint32_t address, Operand &operand) {
  using enum Field::Role;
  uint64_t value = field.bits.get(word);
  auto setIndex = [&](isa::Register &reg, uint64_t index) {
    bool isZero = reg.file == RegisterFile::UR && index >= field.bits.largest();
    reg.index = isZero ? zeroIndex(reg.file) : index;
  };
  switch (field.role) {
  case Register:
    setIndex(operand.reg, (value ^ field.flip) + field.bias);
    return (value ^ field.flip) + field.bias + field.excludesZero <= field.bits.largest();
  case Uniform:
    setIndex(operand.uniform, value);
    break;
  case Descriptor:
    setIndex(operand.descriptor, value + field.bias);
    break;
  case Signed:
  case Offset:
    if (field.role == Signed || !isAbsoluteAddress(operand))
      value = field.bits.getSigned(word);
    [[fallthrough]];
  case Unsigned:
    operand.value = static_cast<int64_t>(value << field.shift);
    break;
  case Target:
    operand.value = (field.bits.getSigned(word) << field.shift) + address + instructionBytes;
    break;
  case Bank:
    operand.bank = value;
    break;
  case Negate:
    operand.negate = value;
    break;
  case Absolute:
    operand.absolute = value;
    break;
  case Invert:
    operand.invert = value;
    break;
  case Reuse:
    operand.reuse = value;
    break;
  case Name: {
    const Choice *choice = choiceOf(field, word);
    if (!choice)
      return false;
    operand.name = choice->text;
    operand.isOmitted |= operand.kind == OperandKind::Name && choice->text.empty();
    break;
  }
  case Modifier:
  case Hidden:
    break;
  }
  return true;
}

bool decodeAs(const Form &form, Word word, uint32_t address, Instruction &result) {
  if ((word & form.mask) != form.pattern)
    return false;
  result.mnemonic = form.mnemonic;
  result.address = address;
  result.operands = form.operands;
  result.modifiers.clear();
  result.hidden.clear();
  for (const Field &field : form.fields) {
    if (field.role == Field::Role::Modifier) {
      const Choice *choice = choiceOf(field, word);
      if (!choice)
        return false;
      for (std::string_view token : choice->tokens)
        result.modifiers.push_back(token);
    } else if (field.role == Field::Role::Hidden) {
      if (auto value = static_cast<uint32_t>(field.bits.get(word)); value != field.usual)
        result.hidden.push_back({field.name, value});
    } else if (!readOperandField(field, word, address, result.operands[field.slot])) {
      return false;
    }
  }
  for (CountFactor factor : form.factors)
    result.operands[factor.slot].reg.count *= choiceOf(form.fields[factor.field], word)->weight;
  for (const Omission &omission : form.omissions) {
    Operand &operand = result.operands[omission.slot];
    int64_t value = operand.reg ? operand.reg.index : operand.value;
    if (operand.kind == OperandKind::Target)
      value -= address + instructionBytes;
    operand.isOmitted = value == omission.usual && !operand.invert && !operand.reuse;
  }
  applyCountRule(form.countRule, result);
  return true;
}

bool isValid(Control control) {
  // With bit 109 set, the stall count has a smaller range and no zero.
  constexpr unsigned longestYieldingStall = 11;
  auto isBarrier = [](unsigned n) { return n < bits::waitMask.width() || n == Control::noBarrier; };
  return control.stall <= (control.yield ? longestYieldingStall : bits::stall.largest()) &&
         (control.stall > 0 || !control.yield) && isBarrier(control.writeBarrier) &&
         isBarrier(control.readBarrier) && control.waitMask <= bits::waitMask.largest();
}

bool decode(Arch arch, Word word, uint32_t address, Instruction &result) {
  for (const Form &form : formsOf(arch, bits::operation.get(word))) {
    if ((word & form.mask) != form.pattern || !decodeAs(form, word, address, result))
      continue;
    result.guard = {form.guardFile, static_cast<uint8_t>(bits::guard.get(word))};
    result.guardInverted = bits::guardInverted.get(word);
    result.control.stall = bits::stall.get(word);
    result.control.yield = bits::yield.get(word);
    result.control.writeBarrier = bits::writeBarrier.get(word);
    result.control.readBarrier = bits::readBarrier.get(word);
    result.control.waitMask = bits::waitMask.get(word);
    return isValid(result.control) && !(result.control.yield && any(word & form.zeroIfYielding));
  }
  return false;
}

std::optional<Instruction> decode(Arch arch, Word word, uint32_t address) {
  Instruction result;
  if (!decode(arch, word, address, result))
    return std::nullopt;
  return result;
}

} // namespace resass::isa

// The encoder: writes an instruction into each form of its mnemonic until one reads back as the
// same instruction. Reading back is what catches a value that is out of range or misaligned, and
// a flag that the form has no bit for.

#include "lifter/isa/Form.h"
#include "lifter/isa/Isa.h"
#include "support/Error.h"

#include <algorithm>

namespace resass::isa {
namespace {

/// More than any instruction has, and few enough for a bit set.
constexpr size_t maxModifiers = 32;

/// Assigns an instruction's modifiers to a form's fields, by search, since fields share tokens.
class ModifierMatcher {
public:
  ModifierMatcher(const Form &form, std::span<const std::string_view> modifiers, bool inOrder)
      : form(form), modifiers(modifiers), inOrder(inOrder) {}

  /// `used` has a bit for each modifier that the fields before `next` took.
  bool match(Word &word, size_t next = 0, uint64_t used = 0) const {
    while (next < form.fields.size() && form.fields[next].role != Field::Role::Modifier)
      ++next;
    if (next == form.fields.size())
      return used + 1 == uint64_t{1} << modifiers.size();
    const Field &field = form.fields[next];
    for (size_t value = 0; value < field.choices->size(); ++value) {
      uint64_t nowUsed = used;
      if (take((*field.choices)[value], nowUsed) &&
          !any((field.bits.place(value) ^ form.pattern) & field.bits.mask() & form.mask) &&
          match(word, next + 1, nowUsed)) {
        field.bits.set(word, value);
        return true;
      }
    }
    return false;
  }

private:
  bool take(const Choice &choice, uint64_t &used) const {
    for (std::string_view token : choice.tokens) {
      size_t i = 0;
      while (i < modifiers.size() && ((used >> i & 1) || (!inOrder && modifiers[i] != token)))
        ++i;
      if (i == modifiers.size() || modifiers[i] != token)
        return false;
      used |= uint64_t{1} << i;
    }
    return choice.isValid;
  }

  const Form &form;
  std::span<const std::string_view> modifiers;
  bool inOrder;
};

/// An operand that the text can omit may also be left out of the instruction. For a name, that
/// depends on its field having an empty value.
bool isOptional(const Form &form, size_t slot) {
  return form.operands[slot].isOmitted || form.operands[slot].kind == OperandKind::Name ||
         std::ranges::find(form.omissions, slot, &Omission::slot) != form.omissions.end();
}

bool hasKindOf(const Operand &given, const Form &form, size_t slot) {
  const Operand &wanted = form.operands[slot];
  if (given.kind == OperandKind::None && wanted.kind != OperandKind::Target &&
      isOptional(form, slot))
    return true;
  return given.kind == wanted.kind && given.reg.file == wanted.reg.file &&
         given.uniform.file == wanted.uniform.file &&
         given.descriptor.file == wanted.descriptor.file &&
         (given.kind != OperandKind::Float || given.format == wanted.format);
}

/// A 32-bit immediate may be given with or without its sign.
bool isSameValue(const Operand &given, const Operand &read) {
  constexpr int64_t span = int64_t{1} << 32;
  if (given.kind == OperandKind::Predicates || given.value == read.value)
    return true;
  return given.kind == OperandKind::Integer &&
         ((given.value == read.value + span && read.value < 0 && read.value >= -span / 2) ||
          (given.value == read.value - span && given.value < 0 && given.value >= -span / 2));
}

bool readsBack(const Operand &given, const Operand &read) {
  return given.kind == OperandKind::None ||
         (given.reg.index == read.reg.index && given.uniform.index == read.uniform.index &&
          given.descriptor.index == read.descriptor.index && given.bank == read.bank &&
          given.negate == read.negate && given.absolute == read.absolute &&
          given.invert == read.invert && given.reuse == read.reuse && given.name == read.name &&
          isSameValue(given, read));
}

/// What to store in an operand's field. Nothing for a name that the field lacks.
std::optional<uint64_t> valueOf(const Field &field, const Operand &operand, uint32_t address) {
  using enum Field::Role;
  switch (field.role) {
  case Register:
    return (operand.reg.index - field.bias) ^ field.flip;
  case Uniform:
    return operand.uniform.index;
  case Descriptor:
    return operand.descriptor.index;
  case Signed:
  case Offset:
  case Unsigned:
    return operand.value >> field.shift;
  case Target:
    return (static_cast<uint64_t>(operand.value) - address - instructionBytes) >> field.shift;
  case Bank:
    return operand.bank;
  case Negate:
    return operand.negate;
  case Absolute:
    return operand.absolute;
  case Invert:
    return operand.invert;
  case Reuse:
    return operand.reuse;
  case Name:
    for (const Choice &choice : *field.choices)
      if (choice.isValid && choice.text == operand.name)
        return &choice - field.choices->data();
    break;
  case Modifier:
  case Hidden:
    break;
  }
  return std::nullopt;
}

class Encoder {
public:
  Encoder(Arch arch, const Instruction &instruction) : arch(arch), instruction(instruction) {}

  Word encode() {
    const Mnemonic &mnemonic = *instruction.mnemonic;
    if (instruction.operands.size() != mnemonic.slots.size())
      fail("takes " + std::to_string(mnemonic.slots.size()) + " operands, not " +
           std::to_string(instruction.operands.size()));
    if (instruction.modifiers.size() > maxModifiers)
      fail("has too many modifiers");
    if (!isValid(instruction.control))
      fail("has invalid control bits: a stall is 0 to 15, or 1 to 11 with bit 109 set, and the "
           "scoreboards are 0 to 5");
    for (bool inOrder : {true, false})
      for (unsigned operation : operationsOf(mnemonic))
        for (const Form &form : formsOf(arch, operation))
          if (form.mnemonic == &mnemonic && tryForm(form, inOrder))
            return withGuardAndControl(form);
    fail(explain());
  }

private:
  /// How far a form got. The error describes the form that got furthest.
  enum class Stage : uint8_t { Arch, Modifiers, Kinds, Registers, Values, Hidden };

  bool stop(Stage stage, size_t index = 0) {
    furthest = std::max(furthest, {stage, index});
    return false;
  }

  bool tryForm(const Form &form, bool inOrder) {
    size_t slot = 0;
    while (slot < form.operands.size() && hasKindOf(instruction.operands[slot], form, slot))
      ++slot;
    // The first pass is the one that nearly always succeeds, so it rejects forms the quick way.
    if (slot < form.operands.size() && inOrder)
      return false;
    word = form.pattern;
    if (!ModifierMatcher(form, instruction.modifiers, inOrder).match(word))
      return stop(Stage::Modifiers);
    if (slot < form.operands.size())
      return stop(Stage::Kinds, slot);
    if (!writeFields(form))
      return false;

    thread_local Instruction read;
    if (!decodeAs(form, word, instruction.address, read))
      return stop(Stage::Registers);
    for (slot = 0; slot < form.operands.size(); ++slot)
      if (!readsBack(instruction.operands[slot], read.operands[slot]))
        return stop(Stage::Values, slot);
    for (const HiddenField &hidden : instruction.hidden) {
      auto field = std::ranges::find_if(form.fields, [&](const Field &field) {
        return field.role == Field::Role::Hidden && field.name == hidden.name;
      });
      if (field == form.fields.end() || field->bits.get(word) != hidden.value)
        return stop(Stage::Hidden, &hidden - instruction.hidden.data());
    }
    return true;
  }

  bool writeFields(const Form &form) {
    for (const Field &field : form.fields) {
      if (field.role == Field::Role::Hidden) {
        auto given = std::ranges::find(instruction.hidden, field.name, &HiddenField::name);
        field.bits.set(word, given == instruction.hidden.end() ? field.usual : given->value);
      } else if (field.role != Field::Role::Modifier) {
        if (field.role == Field::Role::Descriptor && field.bias)
          continue; // It follows from the uniform register.
        Operand operand = instruction.operands[field.slot];
        auto omission = std::ranges::find(form.omissions, field.slot, &Omission::slot);
        if (operand.kind == OperandKind::None && omission != form.omissions.end())
          operand.reg.index = operand.value = omission->usual;
        std::optional<uint64_t> value = valueOf(field, operand, instruction.address);
        if (!value)
          return stop(Stage::Values, field.slot);
        field.bits.set(word, *value);
      }
    }
    // Fixed bits win over a field that overlaps them, and reading back then shows the difference.
    word = (word & ~form.mask) | form.pattern;
    return true;
  }

  Word withGuardAndControl(const Form &form) {
    Register guard = instruction.guard;
    bool isPredicate = guard.file == RegisterFile::P || guard.file == RegisterFile::UP;
    if (!isPredicate || guard.index > bits::guard.largest() ||
        (guard.file != form.guardFile && !guard.isZero()))
      fail(form.guardFile == RegisterFile::P ? "takes a guard from P0 to P6"
                                             : "takes a guard from UP0 to UP6");
    const Control &control = instruction.control;
    if (control.yield && any(word & form.zeroIfYielding))
      fail("can be in a batch only with the yield bit clear");
    return word | bits::guard.place(guard.index) |
           bits::guardInverted.place(instruction.guardInverted) | bits::stall.place(control.stall) |
           bits::yield.place(control.yield) | bits::writeBarrier.place(control.writeBarrier) |
           bits::readBarrier.place(control.readBarrier) | bits::waitMask.place(control.waitMask);
  }

  std::string explain() const {
    auto [stage, index] = furthest;
    if (stage == Stage::Arch)
      return "does not exist";
    if (stage == Stage::Modifiers)
      return explainModifiers();
    if (stage == Stage::Registers)
      return "needs a real register where it has RZ, URZ or PT";
    if (stage == Stage::Hidden)
      return "has no field '" + std::string(instruction.hidden[index].name) + "' that holds " +
             std::to_string(instruction.hidden[index].value);
    std::string slot = "operand '" + std::string(instruction.mnemonic->slots[index].name) + "'";
    const Operand &operand = instruction.operands[index];
    if (operand.kind == OperandKind::None)
      return "needs its " + slot;
    Instruction context = instruction;
    context.control.yield = true;
    std::string text;
    print(operand, context, text);
    return stage == Stage::Kinds ? "has no form with " + text + " as " + slot
                                 : "can't encode " + text + " as " + slot +
                                       ": it is out of range, misaligned or has a flag too many";
  }

  std::string explainModifiers() const {
    std::vector<std::string_view> known = modifiersOf(arch, *instruction.mnemonic);
    auto list = [](std::span<const std::string_view> names, std::string_view separator) {
      std::string text;
      for (std::string_view name : names)
        text.append(separator).append(name);
      return text;
    };
    for (std::string_view name : instruction.modifiers)
      if (!std::ranges::binary_search(known, name))
        return "has no modifier ." + std::string(name) +
               (known.empty() ? "" : "; it has" + list(known, " ."));
    if (instruction.modifiers.empty())
      return "needs some of the modifiers" + list(known, " .");
    return "has no form with just the modifiers " + list(instruction.modifiers, ".");
  }

  [[noreturn]] void fail(const std::string &problem) const {
    throw InputError(std::string(instruction.mnemonic->name) + " on " +
                     std::string(archName(arch)) + " " + problem);
  }

  Arch arch;
  const Instruction &instruction;
  Word word;
  std::pair<Stage, size_t> furthest{Stage::Arch, 0};
};

} // namespace

Word encode(Arch arch, const Instruction &instruction) {
  if (!instruction.mnemonic)
    throw InputError("the instruction has no mnemonic");
  return Encoder(arch, instruction).encode();
}

} // namespace resass::isa

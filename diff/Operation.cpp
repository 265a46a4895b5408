#include "diff/Operation.h"

#include "lifter/isa/Isa.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

Term diff::termOf(const Datum &datum) { return mixAll(datum.contents, "datum", datum.name); }

Term Reading::within(uint32_t block, uint32_t value) const {
  return terms.given(conditions[block], values[value]);
}

namespace {
class OperandReader {
public:
  OperandReader(const Reading &reading, uint32_t index)
      : reading(reading), terms(reading.terms), index(index),
        instruction(reading.program.code[index]), reference(reading.program.references.all[index]),
        inputs(reading.program.values.inputsOf(index)), guard(terms.constant(UINT32_MAX)) {
    guard = take(instruction.guard)[0];
    if (instruction.guardInverted)
      guard = terms.invert(guard);
  }

  Term guardTerm() const { return guard; }

  /// To be called for each slot in turn.
  Source read(size_t slot) {
    const isa::Operand &operand = instruction.operands[slot];
    Source source{{}, operand.negate, operand.absolute, operand.name};
    std::vector<Term> descriptor = take(operand.descriptor);
    uint32_t mask = operand.kind == isa::OperandKind::Predicates ? operand.value : UINT32_MAX;
    std::vector<Term> own = take(flow::readsReg(operand) ? operand.reg : isa::Register{}, mask);
    std::vector<Term> uniform = take(operand.uniform);
    using enum isa::OperandKind;
    if (operand.kind == Constant && descriptor.empty()) {
      source.words = constantWords(slot, own.empty() ? terms.constant(0) : own[0]);
    } else if (operand.kind == Address && descriptor.empty() && own.size() == 1 &&
               uniform.size() < 2 && (operand.name.empty() || operand.name[0] == 'X')) {
      uint32_t scale = operand.name == "X16"  ? 16
                       : operand.name.empty() ? 1
                                              : operand.name[1] - '0';
      Term base = terms.add(terms.scale(own[0], scale), numberIn(slot));
      return {{uniform.empty() ? base : terms.add(base, uniform[0])}};
    } else if (operand.kind == Address && own.size() == 2 && uniform.empty() &&
               reference.kind == Reference::Kind::None) {
      Term offset = terms.constant(operand.value);
      Term high = terms.add(own[1], terms.constant(operand.value >> 32));
      source.words = descriptor;
      source.words.push_back(terms.add(own[0], offset));
      source.words.push_back(terms.add(high, terms.carries({own[0], offset})));
    } else if (operand.kind == Float && operand.format == isa::FloatFormat::F64) {
      source.words = {terms.constant(0), terms.constant(operand.value >> 32)};
    } else if (operand.kind == Integer && isWide() && reference.kind == Reference::Kind::None) {
      source.words = {terms.constant(operand.value), terms.constant(operand.value >> 32)};
    } else if (operand.kind == Integer || operand.kind == Float) {
      source.words = {numberIn(slot)};
    } else if (operand.kind == Register || operand.kind == Predicates) {
      source.words = own;
    } else if (operand.kind != None) {
      Hash hash = mixAll(numberIn(slot), static_cast<uint8_t>(operand.kind));
      for (const std::vector<Term> *part : {&descriptor, &own, &uniform}) {
        hash = mix(hash, part->size());
        for (Term word : *part)
          hash = mix(hash, word);
      }
      source.words = {hash};
    }
    for (Term &word : source.words)
      word = operand.invert ? terms.invert(word) : word;
    return source;
  }

private:
  std::vector<Term> take(isa::Register reg, uint32_t mask = UINT32_MAX) {
    std::vector<Term> words;
    if (!reg)
      return words;
    words.reserve(reg.count);
    flow::forEachRegister(
        reg,
        [&](flow::RegisterId) {
          uint32_t value = inputs[taken++].value;
          words.push_back(
              value == none
                  ? mix(0, "undefined")
                  : terms.given(guard, reading.within(reading.program.blockOf[index], value)));
        },
        mask);
    bool isPredicate = reg.file == isa::RegisterFile::P || reg.file == isa::RegisterFile::UP;
    if (mask == UINT32_MAX)
      words.resize(reg.count, terms.constant(isPredicate ? UINT32_MAX : 0));
    return words;
  }

  /// Whether it copies or adds pairs of registers.
  bool isWide() const {
    std::string_view name = instruction.mnemonic->name;
    return (name.find("MOV") < 2 || name.find("IADD") < 2) && instruction.find("d") &&
           instruction.find("d")->reg.count == 2;
  }

  Term numberIn(size_t slot) const {
    const isa::Operand &operand = instruction.operands[slot];
    if (reference.kind == Reference::Kind::Relocation && reference.slot == slot)
      return mixAll(reference.contents, reference.name, operand.value);
    if (reference.kind == Reference::Kind::Code && reference.slot == slot)
      return mix(reference.contents, operand.kind == isa::OperandKind::Target ? 0 : labelName());
    bool fits = operand.value >= INT32_MIN && operand.value <= UINT32_MAX;
    return fits ? terms.constant(operand.value) : mixAll(0, "number", operand.value);
  }

  /// The address of a LEPC, or else the one behind a call. Targets are compared with the blocks.
  Hash labelName() const {
    bool isOwn = reading.program.flow.instructionAddresses.contains(index) || !reference.label;
    return mix(reading.names[reference.label - !isOwn], isOwn);
  }

  unsigned widthOfConstant(size_t slot) const {
    const isa::Mnemonic &mnemonic = *instruction.mnemonic;
    if (mnemonic.name == "IMAD")
      return mnemonic.slots[slot].name == "c" ? accessBytes(instruction) / 4 : 1;
    bool isNarrow = mnemonic.family == "integer" || mnemonic.name == "MUFU";
    return isNarrow ? 1 : (accessBytes(instruction) + 3) / 4;
  }

  /// ptxas also reads a fixed place through a register, as it does for the address of `vprintf`.
  std::vector<Term> constantWords(size_t slot, Term base) const {
    const isa::Operand &operand = instruction.operands[slot];
    Term address = terms.add(base, numberIn(slot));
    uint32_t offset = terms.offsetOf(address);
    std::optional<Term> varying;
    if (!terms.asConstant(address))
      varying = terms.add(address, terms.constant(-offset));
    std::vector<Term> words;
    for (unsigned n = 0; n < widthOfConstant(slot); ++n, offset += 4) {
      Datum datum = reading.program.constants.at(operand.bank, offset, 4, varying.has_value());
      Term word = datum.literal        ? terms.constant(*datum.literal)
                  : datum.name.empty() ? mixAll(0, "bank", operand.bank, offset)
                                       : termOf(datum);
      words.push_back(
          varying ? mixAll(word, *varying, operand.bank == variableBank ? reading.variables : 0)
                  : word);
    }
    return words;
  }

  const Reading &reading;
  Terms &terms;
  uint32_t index;
  const isa::Instruction &instruction;
  const Reference &reference;
  std::span<const Input> inputs;
  size_t taken = 0;
  Term guard;
};
} // namespace

Operation::Operation(const Reading &reading, uint32_t index)
    : instruction(reading.program.code[index]), terms(reading.terms),
      name(instruction.mnemonic->name), modifiers(instruction.modifiers),
      results(instruction.operands.size()) {
  sources.reserve(instruction.operands.size());
  if (name.starts_with('U') && !(instruction.mnemonic->reads & isa::MachineState) &&
      isa::findMnemonic(name.substr(1)))
    name.remove_prefix(1);
  if (name == "LDCU")
    name = "LDC";
  if (Run run = reading.program.values.results[index]; run.count == 1)
    liveBytes = reading.liveBytes[run.first];
  OperandReader reader(reading, index);
  guard = reader.guardTerm();
  for (size_t slot = 0; slot < instruction.operands.size(); ++slot)
    sources.push_back(reader.read(slot));
  // A branch on a uniform predicate is one under a guard that all lanes agree on.
  if (name == "BRA" && instruction.find("u")->reg.file == isa::RegisterFile::UP && !has("ANY")) {
    guard = terms.logic(Terms::andTable, guard, word("u"), terms.constant(0));
    sources[slotOf("u")] = {};
    std::erase(modifiers, "U");
  }
}

size_t Operation::slotOf(std::string_view slot) const {
  return instruction.find(slot) - instruction.operands.data();
}

Term Operation::word(std::string_view slot, size_t n) const {
  bool exists = instruction.find(slot) && n < source(slot).words.size();
  return exists ? source(slot).words[n] : terms.constant(0);
}

bool Operation::writes(std::string_view slot) const {
  const isa::Operand *operand = instruction.find(slot);
  return operand && operand->reg && !operand->reg.isZero();
}

Hash Source::hash() const {
  Hash hash = mixAll(0, negate, absolute, suffix);
  for (Term word : words)
    hash = mix(hash, word);
  return hash;
}

Hash Operation::hash() const {
  Hash hash = mix(0, name);
  for (std::string_view modifier : modifiers)
    hash = mix(hash, modifier);
  for (isa::HiddenField field : instruction.hidden)
    hash = mixAll(hash, field.name, field.value);
  for (const Source &each : sources)
    if (!each.words.empty() || !each.suffix.empty())
      hash = mixAll(hash, &each - sources.data(), each.hash());
  return hash;
}

void diff::writeComparison(Operation &operation, Term outcome) {
  Terms &terms = operation.terms;
  uint8_t table = operation.has("OR")    ? Terms::orTable
                  : operation.has("XOR") ? Terms::xorTable
                                         : Terms::andTable;
  for (auto [slot, own] : {std::pair("pu", outcome), std::pair("pv", terms.invert(outcome))})
    if (operation.writes(slot))
      operation.write(slot, {terms.logic(table, own, operation.word("pp"), terms.constant(0))});
}

// Compiles an expanded list of items into a form.

#include "lifter/isa/Description.h"
#include "lifter/isa/Text.h"

#include <algorithm>

namespace resass::isa {
namespace {

using Role = Field::Role;

constexpr Word wideSource = Bits(32, 32).mask();

/// What may follow "slot=".
struct KindName {
  OperandKind kind = OperandKind::None;
  /// What the bits after the @ are, and how many there are unless the item says.
  Role role = Role::Register;
  uint8_t width = 0;
  RegisterFile file = RegisterFile::None;
  FloatFormat format = FloatFormat::F32;
};

const KindName *findKind(std::string_view name) {
  using K = OperandKind;
  using F = RegisterFile;
  auto number = [](uint8_t width, FloatFormat format) {
    return KindName{K::Float, Role::Unsigned, width, F::None, format};
  };
  static const std::map<std::string_view, KindName> kinds = {
      {"R", {K::Register, Role::Register, 8, F::R}},
      {"UR", {K::Register, Role::Register, 0, F::UR}},
      {"P", {K::Register, Role::Register, 3, F::P}},
      {"UP", {K::Register, Role::Register, 3, F::UP}},
      {"B", {K::Register, Role::Register, 4, F::B}},
      {"PR", {K::Predicates, Role::Register, 0, F::P}},
      {"UPR", {K::Predicates, Role::Register, 0, F::UP}},
      {"unsigned", {K::Integer, Role::Unsigned, 32}},
      {"signed", {K::Integer, Role::Signed, 32}},
      {"f32", number(32, FloatFormat::F32)},
      {"f64", number(32, FloatFormat::F64)},
      {"f16", number(16, FloatFormat::F16)},
      {"bf16", number(16, FloatFormat::BF16)},
      {"f16x2", number(32, FloatFormat::F16x2)},
      {"bf16x2", number(32, FloatFormat::BF16x2)},
      {"target", {K::Target, Role::Target}},
      {"constant", {K::Constant}},
      {"memory", {K::Address}},
      {"gdesc", {K::MatrixDescriptor, Role::Register, 0, F::UR}},
      {"desc", {K::Descriptor, Role::Register, 0, F::UR}},
  };
  auto found = kinds.find(name);
  return found == kinds.end() ? nullptr : &found->second;
}

/// POSITION[:WIDTH][+POSITION[:WIDTH]...][<<SHIFT]
Field toField(Role role, std::string_view text, unsigned width) {
  auto [runs, shift] = cut(text, '<');
  Field field{.role = role};
  field.shift = shift.empty() ? 0 : toNumber(shift.substr(1));
  while (!runs.empty()) {
    auto [run, rest] = cut(runs, '+');
    auto [position, given] = cut(run, ':');
    field.bits.append(toNumber(position), given.empty() ? width : toNumber(given));
    runs = rest;
  }
  if (field.bits.width() > 64)
    badDescription("a field is too wide", text);
  return field;
}

class FormBuilder {
public:
  FormBuilder(Expander &expander, const Mnemonic &mnemonic) : expander(expander) {
    form.mnemonic = &mnemonic;
    form.operands.resize(mnemonic.slots.size());
  }

  std::optional<Form> build(unsigned opcode, const Expander::Items &items) {
    fix(bits::operation, opcode & bits::operation.largest());
    if (unsigned variant = opcode >> bits::operation.width())
      fix(bits::variant, variant);
    // Attributes come last, because an operand's kind decides which of them it has.
    std::vector<std::pair<uint8_t, std::string_view>> attributes;
    for (std::string_view item : items) {
      if (item[0] == '.') {
        add(enumerated(Role::Modifier, item.substr(1)), item);
      } else if (isDigit(item[0])) {
        auto [where, value] = cut(item, '=');
        fix(toField(Role::Hidden, where, 1).bits, toNumber(value));
      } else if (!addSetting(item)) {
        auto [head, list] = cut(item, '[');
        auto [name, kind] = cut(head, '=');
        uint8_t slot = findSlot(name);
        if (!kind.empty())
          addOperand(slot, kind);
        for (std::string_view attribute : split(list.substr(0, list.size() - 1), ' '))
          attributes.emplace_back(slot, attribute);
      }
      if (isContradictory)
        return std::nullopt;
    }
    for (auto [slot, attribute] : attributes)
      if (form.operands[slot].kind != OperandKind::None)
        addAttribute(slot, attribute);
    addBatch();
    form.mask = fixed | ~(variable | bits::guardAndControl);
    return std::move(form);
  }

private:
  unsigned widthOf(const KindName &kind) const {
    return kind.file == RegisterFile::UR ? expander.uniformBits() : kind.width;
  }

  void fix(Bits where, uint64_t value) {
    if (value > where.largest())
      badDescription("a fixed value is too large", form.mnemonic->name);
    isContradictory |= any((form.pattern ^ where.place(value)) & where.mask() & fixed);
    form.pattern = form.pattern | where.place(value);
    fixed = fixed | where.mask();
  }

  void add(const Field &field, std::string_view item, bool mayOverlap = false) {
    if (!mayOverlap && any(field.bits.mask() & (variable | bits::guardAndControl)))
      badDescription("fields overlap", std::string(form.mnemonic->name) + ' ' + std::string(item));
    variable = variable | field.bits.mask();
    form.fields.push_back(field);
  }

  /// The reuse bits that no operand has mark a batch of memory requests. In other instructions
  /// they can do so only while the yield bit is clear, which turns reuse off.
  void addBatch() {
    Field field{.role = Role::Hidden, .name = "batch"};
    for (unsigned bit = bits::firstReuse; bit < bits::firstReuse + bits::reuseCount; ++bit)
      if (!any(Bits(bit, 1).mask() & variable))
        field.bits.append(bit, 1);
    add(field, field.name);
    if (!((form.mnemonic->reads | form.mnemonic->writes) & GlobalSpace))
      form.zeroIfYielding = field.bits.mask();
  }

  /// NAME alone is always printed. NAME@BIT is a flag, and name@BITS or {A,B}@BITS a choice.
  Field enumerated(Role role, std::string_view item) {
    auto [name, where] = cut(item, '@');
    Field field = toField(role, where, 1);
    field.name = name;
    field.choices = &expander.enumeration(name, !where.empty());
    if (field.choices->size() > field.bits.largest() + 1)
      badDescription("more values than bits", item);
    return field;
  }

  bool addSetting(std::string_view item) {
    static const std::map<std::string_view, CountRule> rules = {
        {"matrix", CountRule::Matrix},
        {"texture", CountRule::Texture},
        {"rows", CountRule::Rows},
        {"sector", CountRule::Sector},
        {"predicates", CountRule::Predicates}};
    auto [key, value] = cut(item, '=');
    if (key == "variant") {
      fix(bits::variant, toNumber(value));
    } else if (key == "guard") {
      form.guardFile = findKind(value)->file;
    } else if (key == "counts") {
      form.countRule = rules.at(value);
    } else if (key.starts_with("hidden:")) {
      auto [name, where] = cut(cut(key, ':').second, '@');
      Field field = toField(Role::Hidden, where, 1);
      field.name = name;
      field.usual = toNumber(value);
      add(field, item);
    } else {
      return false;
    }
    return true;
  }

  uint8_t findSlot(std::string_view name) const {
    const std::vector<Slot> &slots = form.mnemonic->slots;
    auto found = std::ranges::find(slots, name, &Slot::name);
    if (found == slots.end())
      badDescription("unknown slot or part " + std::string(name), form.mnemonic->name);
    return found - slots.begin();
  }

  /// KIND[@BITS]. With @@, the bits are those of another operand too.
  void addOperand(uint8_t slot, std::string_view item) {
    Operand &operand = form.operands[slot];
    if (operand.kind != OperandKind::None)
      badDescription("a slot is filled twice", form.mnemonic->name);
    auto [name, where] = cut(item, '@');
    bool isShared = where.starts_with('@');
    const KindName *kind = findKind(name);
    Field field = kind ? toField(kind->role, where.substr(isShared), widthOf(*kind))
                       : enumerated(Role::Name, item);
    field.slot = slot;
    operand.kind = kind ? kind->kind : OperandKind::Name;
    operand.isRead = form.mnemonic->slots[slot].isRead;
    operand.isWritten = form.mnemonic->slots[slot].isWritten;
    if (kind) {
      operand.reg.file = kind->file;
      operand.format = kind->format;
      if (kind->format == FloatFormat::F64)
        field.shift = 32;
      if (kind->kind == OperandKind::Predicates)
        operand.reg.count = zeroIndex(kind->file);
    }
    if (!kind || !where.empty())
      add(field, item, isShared);
  }

  void addAttribute(uint8_t slot, std::string_view item) {
    Operand &operand = form.operands[slot];
    // An immediate fills the bits that hold other operands' flags.
    bool isImmediate = operand.kind == OperandKind::Integer || operand.kind == OperandKind::Float;
    auto [name, where] = cut(item, '@');
    auto addField = [&](Role role, unsigned width) {
      bool isShared = where.starts_with('@');
      Field field = role == Role::Name ? enumerated(role, item.substr(1))
                                       : toField(role, where.substr(isShared), width);
      field.slot = slot;
      add(field, item, isShared);
    };
    static const std::map<std::string_view, Role> flags = {
        {"neg", Role::Negate}, {"abs", Role::Absolute}, {"not", Role::Invert}};
    static const std::map<std::string_view, Role> offsets = {
        {"offset", Role::Offset}, {"signed", Role::Signed}, {"unsigned", Role::Unsigned}};

    if (flags.contains(name)) {
      if (!isImmediate)
        addField(flags.at(name), 1);
    } else if (name == "reuse") {
      if (operand.reg.file == RegisterFile::R)
        addField(Role::Reuse, 1);
    } else if (item[0] == '.') {
      if (!isImmediate || !any(toField(Role::Name, where, 1).bits.mask() & wideSource))
        addField(Role::Name, 1);
      if (operand.kind == OperandKind::Constant)
        operand.spelling |= SpacedSpelling;
    } else if (item[0] == '*') {
      addFactor(slot, item.substr(1));
    } else if (name == "R" || name == "UR") {
      operand.reg.file = findKind(name)->file;
      addField(Role::Register, widthOf(*findKind(name)));
    } else if (name == "uniform" || name == "uniform64") {
      operand.uniform = {RegisterFile::UR, 0, static_cast<uint8_t>(name == "uniform" ? 1 : 2)};
      addField(Role::Uniform, expander.uniformBits());
    } else if (name == "descriptor") {
      operand.descriptor = {RegisterFile::UR, 0, 2};
      addField(Role::Descriptor, expander.uniformBits());
    } else if (name == "nextDescriptor") {
      operand.descriptor = {RegisterFile::UR, 0, 1};
      Field field = toField(Role::Descriptor, where, expander.uniformBits());
      field.slot = slot;
      field.bias = 1;
      add(field, item, true);
    } else if (offsets.contains(name)) {
      addField(offsets.at(name), 24);
    } else if (name == "bank") {
      addField(Role::Bank, 5);
    } else {
      addTrait(slot, item);
    }
  }

  /// *NUMBER, or *name for the weights of an enumerated field.
  void addFactor(uint8_t slot, std::string_view factor) {
    Operand &operand = form.operands[slot];
    if (isDigit(factor[0])) {
      if (operand.reg && operand.kind != OperandKind::Constant)
        operand.reg.count *= toNumber(factor);
      return;
    }
    auto found = std::ranges::find(form.fields, factor, &Field::name);
    if (found == form.fields.end())
      badDescription("no field " + std::string(factor), form.mnemonic->name);
    if (operand.reg)
      form.factors.push_back({slot, static_cast<uint8_t>(found - form.fields.begin())});
  }

  /// The attributes that take no bits.
  void addTrait(uint8_t slot, std::string_view item) {
    static const std::map<std::string_view, Spelling> spellings = {
        {"joined", JoinedSpelling},
        {"noZeroBase", NoZeroBaseSpelling},
        {"noZeroUniform", NoZeroUniformSpelling},
        {"relative", RelativeSpelling},
        {"bitList", BitListSpelling},
        {"noSign", NoSignSpelling},
        {"outside", OutsideSpelling},
        {"tensor", TensorSpelling},
        {"noDescriptor", NoDescriptorSpelling}};
    Operand &operand = form.operands[slot];
    auto [key, value] = cut(item, '=');
    auto index = std::ranges::find_if(form.fields, [&](const Field &field) {
      return field.role == Role::Register && field.slot == slot;
    });
    if (spellings.contains(key))
      operand.spelling |= spellings.at(key);
    else if (key == "unprinted")
      operand.isOmitted = true;
    else if (key == "optional")
      form.omissions.push_back({slot, value.empty() ? zeroIndex(operand.reg.file)
                                                    : static_cast<int64_t>(toNumber(value))});
    else if (key == "flipped" && index != form.fields.end())
      index->flip = index->bits.largest();
    else if (key == "real" && index != form.fields.end())
      index->excludesZero = true;
    else if (key == "plus" && index != form.fields.end())
      index->bias = toNumber(value);
    else
      badDescription("unknown attribute " + std::string(item), form.mnemonic->name);
  }

  Expander &expander;
  Form form;
  Word fixed;
  Word variable;
  bool isContradictory = false;
};

} // namespace

std::optional<Form> buildForm(Expander &expander, const Mnemonic &mnemonic, unsigned opcode,
                              const Expander::Items &items) {
  return FormBuilder(expander, mnemonic).build(opcode, items);
}

} // namespace resass::isa

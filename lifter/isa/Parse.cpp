// The inverse of the printer. The text doesn't name slots, so each form of the mnemonic reads it in
// its own way, and the first reading that can be encoded wins.

#include "lifter/isa/Form.h"
#include "lifter/isa/Isa.h"
#include "lifter/isa/Text.h"
#include "support/Error.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace resass::isa {
namespace {

/// Each of its functions takes something off the front of the text, or returns false.
struct Cursor {
  bool take(std::string_view prefix) {
    rest = trim(rest);
    if (!rest.starts_with(prefix))
      return false;
    rest.remove_prefix(prefix.size());
    return true;
  }

  std::string_view word(std::string_view ends = " ,[]|+") {
    rest = trim(rest);
    std::string_view found = rest.substr(0, rest.find_first_of(ends));
    rest.remove_prefix(found.size());
    return found;
  }

  bool integer(int64_t &value) {
    Cursor before = *this;
    bool isNegative = take("-");
    int base = take("0x") ? 16 : 10;
    uint64_t size = 0;
    auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), size, base);
    if (error != std::errc()) {
      *this = before;
      return false;
    }
    rest.remove_prefix(end - rest.data());
    value = static_cast<int64_t>(isNegative ? 0 - size : size);
    return true;
  }

  /// A register of the file that `reg` has.
  bool reg(Register &reg) {
    Cursor after = *this;
    std::string_view name = after.word(" ,[]|+.");
    for (unsigned index = 0; reg && index <= zeroIndex(reg.file); ++index) {
      std::string text;
      print(Register{reg.file, static_cast<uint8_t>(index)}, text);
      if (text == name) {
        reg.index = index;
        *this = after;
        return true;
      }
    }
    return false;
  }

  bool bracketed(Register &inner) { return take("[") && reg(inner) && take("]"); }

  bool suffix(Operand &operand) {
    operand.reuse |= take(".reuse");
    if (take("."))
      operand.name = word();
    return true;
  }

  bool sum(Operand &operand) {
    for (Register *part : {&operand.reg, &operand.uniform})
      part->index = zeroIndex(part->file);
    if (!take("["))
      return false;
    if (reg(operand.reg))
      suffix(operand);
    take("+");
    reg(operand.uniform);
    take("+");
    integer(operand.value);
    return take("]");
  }

  /// An f32 is rounded. The other formats have so few digits that a number must be exact.
  bool number(FloatFormat format, int64_t &bits) {
    std::string text(Cursor(*this).word(" ,"));
    text.resize(std::min(text.size(), text.find(".H")));
    take(text);
    if (text.ends_with("QNAN"))
      text.erase(text.size() - 4, 1);
    char *end = nullptr;
    double value = std::strtod(text.c_str(), &end);
    auto single = std::bit_cast<uint32_t>(static_cast<float>(value));
    if (text.empty() || *end)
      return false;
    if (format == FloatFormat::F64)
      bits = std::bit_cast<int64_t>(value);
    else if (format == FloatFormat::F32)
      bits = single;
    else if (format == FloatFormat::BF16)
      bits = single % 0x10000 ? -1 : int64_t{single >> 16};
    else
      bits = toHalf(value);
    return format == FloatFormat::F64 || bits >= 0;
  }

  static int64_t toHalf(double value) {
    int64_t sign = std::signbit(value) ? 0x8000 : 0;
    if (!std::isfinite(value))
      return sign | (std::isnan(value) ? 0x7e00 : 0x7c00);
    int exponent = std::max(std::ilogb(value), -14);
    double units = std::ldexp(std::abs(value), 10 - exponent);
    return exponent > 15 || units != std::floor(units)
               ? -1
               : sign | (((exponent + 14) << 10) + static_cast<int>(units));
  }

  bool source(Operand &operand) {
    operand.invert = take("!") || take("~");
    operand.negate = take("-");
    operand.absolute = take("|");
    int64_t bank = 0;
    if (operand.kind == OperandKind::Register ? !reg(operand.reg)
        : operand.descriptor ? !(take("cx") && bracketed(operand.descriptor) && sum(operand))
                             : !(take("c[") && integer(bank) && take("]") && sum(operand)))
      return false;
    operand.bank = std::clamp<int64_t>(bank, 0, UINT8_MAX);
    return suffix(operand) && (!operand.absolute || (take("|") && suffix(operand)));
  }

  /// `operand` comes with its kind and its registers' files.
  bool read(Operand &operand, uint32_t address) {
    switch (operand.kind) {
    case OperandKind::None:
      return false;
    case OperandKind::Register:
    case OperandKind::Constant:
      return source(operand);
    case OperandKind::Predicates:
      return take(operand.reg.file == RegisterFile::UP ? "UPR" : "PR");
    case OperandKind::Integer:
      if (!(operand.spelling & BitListSpelling))
        return integer(operand.value);
      for (int64_t bit = 0; (take("{") || take(",")) && integer(bit) && bit >= 0 && bit < 32;)
        operand.value |= int64_t{1} << bit;
      return take("}");
    case OperandKind::Float: {
      if (operand.format != FloatFormat::F16x2 && operand.format != FloatFormat::BF16x2)
        return number(operand.format, operand.value) && suffix(operand);
      FloatFormat half =
          operand.format == FloatFormat::F16x2 ? FloatFormat::F16 : FloatFormat::BF16;
      int64_t high = 0;
      bool isPair = number(half, high) && take(",") && number(half, operand.value);
      operand.value |= isPair ? high << 16 : 0;
      return isPair;
    }
    case OperandKind::Address:
      if (operand.spelling & TensorSpelling)
        return take("tmem") && sum(operand) && suffix(operand);
      if (operand.descriptor && !(operand.spelling & NoDescriptorSpelling) &&
          !(take("desc") && bracketed(operand.descriptor)))
        return false;
      return sum(operand);
    case OperandKind::MatrixDescriptor:
      return take("gdesc") && bracketed(operand.reg) && suffix(operand);
    case OperandKind::Descriptor:
      return (take("desc") || take("idesc")) && bracketed(operand.reg);
    case OperandKind::Target:
      if (!integer(operand.value))
        return false;
      if (operand.spelling & RelativeSpelling)
        operand.value = static_cast<int64_t>(uint64_t(operand.value) + address + instructionBytes);
      return true;
    case OperandKind::Name:
      operand.name = word(" ,");
      return !operand.name.empty();
    }
    return false;
  }

  std::string_view rest;
};

class Parser {
public:
  Parser(Arch arch, const Instruction &before) : arch(arch), before(before) {}

  Word parse(Cursor text) {
    if (text.take("@")) {
      result.guardInverted = text.take("!");
      result.guard.file = text.rest.starts_with('U') ? RegisterFile::UP : RegisterFile::P;
      if (!text.reg(result.guard))
        throw InputError("expected a predicate after the @");
    }
    auto [name, modifiers] = cut(text.word(" "), '.');
    result.mnemonic = findMnemonic(name);
    if (!result.mnemonic)
      throw InputError("there is no instruction '" + std::string(name) + "'");
    for (std::string_view modifier; !modifiers.empty();) {
      std::tie(modifier, modifiers) = cut(modifiers, '.');
      if (name != "IMAD" || (modifier != "MOV" && modifier != "SHL" && modifier != "IADD"))
        result.modifiers.push_back(modifier);
    }
    result.address = before.address;
    result.control = before.control;
    if (before.mnemonic == result.mnemonic)
      result.hidden = before.hidden;
    result.operands.resize(result.mnemonic->slots.size());
    problem = std::string(name) + " on " + std::string(archName(arch)) +
              " has no form with these operands";
    // The form that was there goes first, since some differ only in what the text hides.
    if (before.mnemonic == result.mnemonic && readFrom(0, before.operands, text))
      return word;
    for (unsigned operation : operationsOf(*result.mnemonic))
      for (const Form &form : formsOf(arch, operation))
        if (form.mnemonic == result.mnemonic && readFrom(0, form.operands, text))
          return word;
    throw InputError(problem);
  }

private:
  bool readFrom(size_t slot, std::span<const Operand> shapes, Cursor text) {
    if (slot == shapes.size())
      return trim(text.rest).empty() && tryToEncode();
    const Operand &shape = shapes[slot];
    Operand &operand = result.operands[slot];
    Cursor after = text;
    after.take(",");
    if (readOperand(slot, shape, after) && readFrom(slot + 1, shapes, after))
      return true;
    operand = {};
    if (shape.kind == OperandKind::Target)
      operand = {.kind = shape.kind, .value = result.address + instructionBytes};
    bool mayBeOmitted = shape.kind != OperandKind::Target || shape.spelling & RelativeSpelling;
    return mayBeOmitted && readFrom(slot + 1, shapes, text);
  }

  bool readOperand(size_t slot, const Operand &shape, Cursor &text) {
    Operand &operand = result.operands[slot];
    // The text of a NaN doesn't have its bits.
    if (&shape == before.operands.data() + std::min(slot, before.operands.size()) &&
        shape.kind == OperandKind::Float) {
      std::string old;
      print(shape, before, old);
      if (old.find("NAN") != std::string::npos && text.take(trim(old))) {
        operand = shape;
        return true;
      }
    }
    operand = {.kind = shape.kind,
               .format = shape.format,
               .spelling = shape.spelling,
               .reg = {shape.reg.file},
               .uniform = {shape.uniform.file},
               .descriptor = {shape.descriptor.file}};
    if (shape.descriptor && shape.spelling & NoDescriptorSpelling) {
      auto old = std::ranges::find_if(before.operands, [](const Operand &it) {
        return it.kind == OperandKind::Address && it.descriptor;
      });
      if (old == before.operands.end()) {
        problem =
            "the text doesn't show this access's descriptor, and the old instruction had none";
        return false;
      }
      operand.descriptor = old->descriptor;
    }
    if (!text.read(operand, result.address))
      return false;
    // A base that the text leaves out takes its suffix with it.
    if (shape.spelling & NoZeroBaseSpelling && operand.reg.isZero() && operand.name.empty())
      operand.name = shape.name;
    return true;
  }

  bool tryToEncode() try {
    word = encode(arch, result);
    return true;
  } catch (const InputError &error) {
    if (!std::exchange(hasEncoded, true))
      problem = error.what();
    return false;
  }

  Arch arch;
  const Instruction &before;
  Instruction result;
  Word word;
  std::string problem;
  bool hasEncoded = false;
};

} // namespace

Word assemble(Arch arch, std::string_view text, const Instruction &before) {
  text = trim(text);
  if (!text.ends_with(';'))
    throw InputError("expected an instruction that ends in a semicolon");
  return Parser(arch, before).parse({text.substr(0, text.size() - 1)});
}

Control parseControl(std::string_view text) {
  auto digit = [&](size_t at) -> uint8_t { return text[at] - '0'; };
  auto barrier = [&](size_t at) { return text[at] == '-' ? Control::noBarrier : digit(at); };
  std::string printed;
  print(Control(), printed);
  if (text.size() == printed.size()) {
    Control control{.stall = static_cast<uint8_t>(10 * digit(18) + digit(19)),
                    .yield = text[15] != 'Y',
                    .writeBarrier = barrier(13),
                    .readBarrier = barrier(10)};
    for (unsigned i = 0; i < bits::waitMask.width(); ++i)
      control.waitMask |= (text[2 + i] != '-') << i;
    printed.clear();
    print(control, printed);
    if (printed == text)
      return control;
  }
  throw InputError("expected scheduling bits such as [B0-2---:R-:W1:Y:S04]");
}

} // namespace resass::isa

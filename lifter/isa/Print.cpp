// The printer. It follows the vendor's spelling to the last space.

#include "lifter/isa/Form.h"
#include "lifter/isa/Isa.h"

#include <bit>
#include <charconv>
#include <cmath>

namespace resass::isa {
namespace {

void printDigits(uint64_t value, int base, std::string &out) {
  char digits[20];
  out.append(digits, std::to_chars(digits, std::end(digits), value, base).ptr);
}

void printHex(int64_t value, std::string &out) {
  out += value < 0 ? "-0x" : "0x";
  printDigits(value < 0 ? 0 - static_cast<uint64_t>(value) : value, 16, out);
}

void printNumber(double value, std::string &out, bool isSignaling = false) {
  if (!std::isfinite(value)) {
    out += std::signbit(value) ? '-' : '+';
    out += std::isinf(value) ? "INF " : isSignaling ? "SNAN " : "QNAN ";
  } else if (value == 0) {
    out += std::signbit(value) ? "-0.0 " : "0";
  } else {
    auto format =
        std::abs(value) < 1e9 ? std::chars_format::general : std::chars_format::scientific;
    char digits[40];
    out.append(digits, std::to_chars(digits, std::end(digits), value, format, 20).ptr);
  }
}

double fromHalf(uint16_t half) {
  int exponent = half >> 10 & 31, fraction = half & 1023;
  double magnitude = exponent == 0   ? std::ldexp(fraction, -24)
                     : exponent < 31 ? std::ldexp(1024 + fraction, exponent - 25)
                     : fraction == 0 ? INFINITY
                                     : NAN;
  return std::copysign(magnitude, half >> 15 ? -1 : 1);
}

void printFloat(uint64_t value, FloatFormat format, std::string &out) {
  switch (format) {
  case FloatFormat::F64:
    return printNumber(std::bit_cast<double>(value), out, !(value >> 51 & 1));
  case FloatFormat::F32:
    return printNumber(std::bit_cast<float>(static_cast<uint32_t>(value)), out);
  case FloatFormat::BF16:
    return printFloat(value << 16, FloatFormat::F32, out);
  case FloatFormat::F16:
    return printNumber(fromHalf(value), out);
  case FloatFormat::F16x2:
  case FloatFormat::BF16x2:
    format = format == FloatFormat::F16x2 ? FloatFormat::F16 : FloatFormat::BF16;
    printFloat(value >> 16, format, out);
    out += ", ";
    return printFloat(value, format, out);
  }
}

void printSuffix(std::string_view name, std::string &out) {
  if (!name.empty())
    (out += '.') += name;
}

/// [R2.64+UR4+0x10]. A zero offset is left out, and so is a bare RZ beside anything else.
void printSum(const Operand &operand, std::string_view suffix, std::string &out) {
  out += '[';
  size_t start = out.size();
  bool showsUniform =
      operand.uniform && !(operand.uniform.isZero() && (operand.spelling & NoZeroUniformSpelling));
  bool isDescribed = operand.descriptor && operand.kind == OperandKind::Address;
  bool isBareZero = operand.reg.isZero() &&
                    ((operand.spelling & NoZeroBaseSpelling) ||
                     (operand.reg.file == RegisterFile::R && suffix.empty() && !isDescribed));
  if (operand.reg && !isBareZero) {
    print(operand.reg, out);
    printSuffix(suffix, out);
  } else if (isBareZero && !showsUniform && operand.value == 0 &&
             (operand.reg.file == RegisterFile::R ? !operand.descriptor
                                                  : operand.kind == OperandKind::Constant)) {
    print(operand.reg, out);
  }
  if (showsUniform) {
    out.append(out.size() > start, '+');
    print(operand.uniform, out);
  }
  if (operand.value != 0 || out.size() == start) {
    out.append(out.size() > start, '+');
    printHex(operand.value, out);
  }
  out += ']';
}

void printBracketed(std::string_view prefix, Register reg, std::string &out) {
  (out += prefix) += '[';
  print(reg, out);
  out += ']';
}

void printConstant(const Operand &operand, std::string &out) {
  if (operand.descriptor) {
    printBracketed("cx", operand.descriptor, out);
  } else {
    out += "c[";
    printHex(operand.bank, out);
    out += ']';
  }
  if (operand.spelling & SpacedSpelling)
    out += ' ';
  printSum(operand, {}, out);
}

void printBitList(uint64_t value, std::string &out) {
  out += '{';
  for (; value; value ^= std::bit_floor(value)) {
    printDigits(std::bit_width(value) - 1, 10, out);
    out.append(!std::has_single_bit(value), ',');
  }
  out += '}';
}

/// A register or a constant, with its flags and suffix.
void printSource(const Operand &operand, bool showsReuse, std::string &out) {
  bool isPredicate = operand.reg.file == RegisterFile::P || operand.reg.file == RegisterFile::UP;
  if (operand.invert)
    out += isPredicate ? '!' : '~';
  if (operand.negate)
    out += '-';
  if (operand.absolute)
    out += '|';
  if (operand.kind == OperandKind::Constant)
    printConstant(operand, out);
  else
    print(operand.reg, out);
  bool isSuffixInside =
      operand.reg.file != RegisterFile::R ||
      (operand.absolute && operand.name == "H1" && !(operand.spelling & OutsideSpelling));
  if (isSuffixInside)
    printSuffix(operand.name, out);
  if (operand.absolute)
    out += '|';
  if (operand.reuse && showsReuse)
    out += ".reuse";
  if (!isSuffixInside)
    printSuffix(operand.name, out);
}

/// The vendor names an IMAD after the simpler operation that its operands make of it.
std::string_view aliasOf(const Instruction &instruction) {
  static const Mnemonic *const imad = findMnemonic("IMAD");
  if (instruction.mnemonic != imad || instruction.operands.size() != imad->slots.size() ||
      instruction.has("X") || instruction.has("WIDE") || instruction.has("HI"))
    return {};
  const Operand &a = *instruction.find("a"), &b = *instruction.find("b"),
                &c = *instruction.find("c");
  auto isUniform = [](const Operand &x) { return x.reg.file == RegisterFile::UR || x.descriptor; };
  if (isUniform(b) || isUniform(c))
    return {};
  if (a.reg.isZero() || b.reg.isZero())
    return "MOV";
  if (b.kind != OperandKind::Integer)
    return {};
  if (b.value == 0 || (b.value == 1 && c.reg.isZero()))
    return "MOV";
  if (b.value == 1)
    return "IADD";
  bool isShift = b.value > 0 && b.value != 0x10000 && std::has_single_bit<uint64_t>(b.value);
  return isShift && c.reg.isZero() ? "SHL" : "";
}

} // namespace

void print(Register reg, std::string &out) {
  static constexpr std::string_view prefixes[] = {"?", "R", "UR", "P", "UP", "B"};
  out += prefixes[static_cast<size_t>(reg.file)];
  if (!reg.isZero() || reg.file == RegisterFile::B)
    printDigits(reg.index, 10, out);
  else
    out += reg.file == RegisterFile::R || reg.file == RegisterFile::UR ? 'Z' : 'T';
}

void print(const Operand &operand, const Instruction &instruction, std::string &out) {
  switch (operand.kind) {
  case OperandKind::None:
    return;
  case OperandKind::Register:
  case OperandKind::Constant:
    // Registers are kept for reuse only while the warp keeps the scheduler.
    return printSource(operand, instruction.control.yield, out);
  case OperandKind::Predicates:
    out += operand.reg.file == RegisterFile::UP ? "UPR" : "PR";
    return;
  case OperandKind::Integer:
    if (operand.spelling & NoSignSpelling)
      return printDigits(operand.value, 16, out += "0x");
    return operand.spelling & BitListSpelling ? printBitList(operand.value, out)
                                              : printHex(operand.value, out);
  case OperandKind::Float:
    printFloat(operand.value, operand.format, out);
    return printSuffix(operand.name, out);
  case OperandKind::Address:
    if (operand.spelling & TensorSpelling) {
      printSum(operand, {}, out += "tmem");
      return printSuffix(operand.name, out);
    }
    if (operand.descriptor && !(operand.spelling & NoDescriptorSpelling))
      printBracketed("desc", operand.descriptor, out);
    return printSum(operand, operand.name, out);
  case OperandKind::MatrixDescriptor:
    printBracketed("gdesc", operand.reg, out);
    return printSuffix(operand.name, out);
  case OperandKind::Descriptor:
    return printBracketed(operand.spelling & TensorSpelling ? "idesc" : "desc", operand.reg, out);
  case OperandKind::Target:
    if (operand.spelling & RelativeSpelling)
      return printHex(uint64_t(operand.value) - instruction.address - instructionBytes, out);
    return printHex(operand.value, out);
  case OperandKind::Name:
    out += operand.name;
    return;
  }
}

void print(Arch, const Instruction &instruction, std::string &out) {
  if (instruction.isGuarded()) {
    out += instruction.guardInverted ? "@!" : "@";
    print(instruction.guard, out);
    out += ' ';
  }
  out += instruction.mnemonic->name;
  printSuffix(aliasOf(instruction), out);
  for (std::string_view modifier : instruction.modifiers)
    (out += '.') += modifier;
  bool isFirst = true;
  for (const Operand &operand : instruction.operands) {
    if (operand.kind == OperandKind::None || operand.isOmitted)
      continue;
    if (!isFirst && !(operand.spelling & JoinedSpelling))
      out += ',';
    out += ' ';
    print(operand, instruction, out);
    isFirst = false;
  }
  // The space is where the vendor would put the scheduling annotations, if there are any.
  if (instruction.control != Control())
    out += ' ';
  out += ';';
}

std::string toString(Arch arch, const Instruction &instruction) {
  std::string text;
  print(arch, instruction, text);
  return text;
}

void print(Control control, std::string &out) {
  auto digit = [](unsigned n) { return static_cast<char>('0' + n); };
  auto barrier = [&](unsigned n) { return n == Control::noBarrier ? '-' : digit(n); };
  out += "[B";
  for (unsigned i = 0; i < bits::waitMask.width(); ++i)
    out += control.waitMask >> i & 1 ? digit(i) : '-';
  (out += ":R") += barrier(control.readBarrier);
  (out += ":W") += barrier(control.writeBarrier);
  out += control.yield ? ":-:S" : ":Y:S";
  (out += digit(control.stall / 10)) += digit(control.stall % 10);
  out += ']';
}

} // namespace resass::isa

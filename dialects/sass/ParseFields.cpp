// The textual form of an instruction's fields, read.

#include "dialects/sass/Syntax.h"
#include "lifter/isa/Isa.h"
#include "support/Error.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;
using namespace resass;
using namespace resass::sass;
using isa::OperandKind;
using isa::RegisterFile;

std::optional<isa::Register> sass::findRegister(StringRef name) {
  static const llvm::StringMap<isa::Register> registers = [] {
    llvm::StringMap<isa::Register> map;
    for (flow::RegisterId id = 0; id < flow::registerCount; ++id)
      map[registerName(flow::registerOf(id))] = flow::registerOf(id);
    for (auto file : {RegisterFile::R, RegisterFile::UR, RegisterFile::P, RegisterFile::UP})
      map[registerName({file, isa::zeroIndex(file)})] = {file, isa::zeroIndex(file)};
    return map;
  }();
  auto found = registers.find(name);
  return found == registers.end() ? std::nullopt : std::optional(found->second);
}

FieldReader::FieldReader(AsmParser &parser, const isa::Mnemonic &mnemonic, OpAsmParser *opParser)
    : slotValues(mnemonic.slots.size()), parser(parser), opParser(opParser) {
  instruction.mnemonic = &mnemonic;
  instruction.address = noAddress;
  instruction.operands.resize(mnemonic.slots.size());
  instruction.control.yield = true;
}

std::string_view FieldReader::keep(std::string text) {
  return strings.emplace_back(std::move(text));
}

ParseResult FieldReader::parseValues(Values &values) {
  return opParser ? opParser->parseOperandList(values, AsmParser::Delimiter::OptionalParen)
                  : success();
}

ParseResult FieldReader::parseRegister(isa::Register &reg, std::string_view *suffix) {
  SMLoc location = parser.getCurrentLocation();
  StringRef word;
  if (parser.parseKeyword(&word))
    return failure();
  auto [name, rest] = suffix ? word.split('.') : std::pair(word, StringRef());
  std::optional<isa::Register> found = findRegister(name);
  if (!found)
    return parser.emitError(location) << "'" << name << "' is not a register";
  reg = *found;
  if (!rest.empty())
    *suffix = rest;
  return success();
}

ParseResult FieldReader::parseBracketedRegister(isa::Register &reg, Values &values) {
  return failure(parser.parseLSquare() || parseRegister(reg) || parseValues(values) ||
                 parser.parseRSquare());
}

/// What follows the `[` of an address or constant.
ParseResult FieldReader::parseSum(isa::Operand &operand, Values &values) {
  do {
    if (OptionalParseResult offset = parser.parseOptionalInteger(operand.value); offset.has_value())
      return failure(*offset || parser.parseRSquare());
    SMLoc location = parser.getCurrentLocation();
    isa::Register reg;
    if (parseRegister(reg, &operand.name) || parseValues(values))
      return failure();
    if (operand.uniform)
      return parser.emitError(location, "expected register + uniform register + offset");
    (operand.reg ? operand.uniform : operand.reg) = reg;
  } while (succeeded(parser.parseOptionalPlus()));
  return parser.parseRSquare();
}

ParseResult FieldReader::parseFloat(const FloatSyntax &syntax, int64_t &bits) {
  APFloat low(syntax.semantics()), high(syntax.semantics());
  if (syntax.isPair ? parser.parseLParen() || parser.parseFloat(syntax.semantics(), low) ||
                          parser.parseComma() || parser.parseFloat(syntax.semantics(), high) ||
                          parser.parseRParen()
                    : failed(parser.parseFloat(syntax.semantics(), low)))
    return failure();
  bits = low.bitcastToAPInt().getZExtValue() | high.bitcastToAPInt().getZExtValue() << 16;
  return success();
}

ParseResult FieldReader::parseCore(isa::Operand &operand, Values &values) {
  auto takes = [&](StringRef keyword, OperandKind kind) {
    operand.kind = kind;
    return succeeded(parser.parseOptionalKeyword(keyword));
  };
  if (OptionalParseResult number = parser.parseOptionalInteger(operand.value); number.has_value()) {
    operand.kind = OperandKind::Integer;
    if (std::exchange(operand.negate, false))
      operand.value = static_cast<int64_t>(-static_cast<uint64_t>(operand.value));
    return *number;
  }
  if (std::string name; succeeded(parser.parseOptionalString(&name))) {
    operand.kind = OperandKind::Name;
    operand.name = keep(name);
    return success();
  }
  if (takes("label", OperandKind::Target))
    return parser.parseInteger(operand.value);
  if (takes("c", OperandKind::Constant))
    return failure(parser.parseLSquare() || parseBounded(operand.bank, 31, "a bank") ||
                   parser.parseRSquare() || parser.parseLSquare() || parseSum(operand, values));
  if (takes("cx", OperandKind::Constant))
    return failure(parseBracketedRegister(operand.descriptor, values) || parser.parseLSquare() ||
                   parseSum(operand, values));
  if (takes("gdesc", OperandKind::MatrixDescriptor))
    return parseBracketedRegister(operand.reg, values);
  bool hasDescriptor = takes("desc", OperandKind::Descriptor);
  if (hasDescriptor && parseBracketedRegister(operand.reg, values))
    return failure();
  if (succeeded(parser.parseOptionalLSquare())) {
    operand.kind = OperandKind::Address;
    std::swap(operand.reg, operand.descriptor);
    return parseSum(operand, values);
  }
  if (hasDescriptor)
    return success();
  for (auto [keyword, file] : {std::pair{"PR", RegisterFile::P}, {"UPR", RegisterFile::UP}})
    if (takes(keyword, OperandKind::Predicates)) {
      operand.reg = {file, 0, 7};
      return failure(parser.parseLSquare() || parser.parseInteger(operand.value) ||
                     parser.parseRSquare() || parseValues(values));
    }
  for (auto [index, syntax] : llvm::enumerate(floatSyntax))
    if (takes(syntax.keyword, OperandKind::Float)) {
      operand.format = static_cast<isa::FloatFormat>(index);
      return parseFloat(syntax, operand.value);
    }
  operand.kind = OperandKind::Register;
  return failure(parseRegister(operand.reg, &operand.name) || parseValues(values));
}

ParseResult FieldReader::parseOperand(isa::Operand &operand, Values &values) {
  operand.invert = succeeded(parser.parseOptionalKeyword("not"));
  operand.negate = succeeded(parser.parseOptionalMinus());
  operand.absolute = succeeded(parser.parseOptionalKeyword("abs"));
  if (parseCore(operand, values))
    return failure();
  if (std::string suffix; succeeded(parser.parseOptionalString(&suffix)))
    operand.name = keep(suffix);
  operand.reuse = succeeded(parser.parseOptionalKeyword("reuse"));
  return success();
}

ParseResult FieldReader::parseHead() {
  if (std::string text; succeeded(parser.parseOptionalString(&text)) && !text.empty())
    for (StringRef modifier : llvm::split(keep(text), '.'))
      instruction.modifiers.push_back(modifier);

  SmallVector<StringRef, 12> names;
  for (const isa::Slot &slot : instruction.mnemonic->slots)
    names.push_back(slot.name);
  for (bool first = true; first || succeeded(parser.parseOptionalComma()); first = false) {
    SMLoc location = parser.getCurrentLocation();
    StringRef name;
    if (parser.parseOptionalKeyword(&name, names)) {
      if (first)
        break;
      return parser.emitError(location) << "expected one of the operands " << names;
    }
    size_t slot = llvm::find(names, name) - names.begin();
    if (instruction.operands[slot].kind != OperandKind::None)
      return parser.emitError(location) << "operand '" << name << "' is given twice";
    if (parser.parseEqual() || parseOperand(instruction.operands[slot], slotValues[slot]))
      return failure();
  }

  if (parser.parseOptionalKeyword("if"))
    return success();
  instruction.guardInverted = succeeded(parser.parseOptionalKeyword("not"));
  return failure(parseRegister(instruction.guard) || parseValues(guardValues));
}

ParseResult FieldReader::parseBounded(uint8_t &value, unsigned limit, const char *what) {
  SMLoc location = parser.getCurrentLocation();
  uint64_t number = 0;
  if (parser.parseInteger(number))
    return failure();
  if (number > limit)
    return parser.emitError(location) << what << " is at most " << limit;
  value = number;
  return success();
}

ParseResult FieldReader::parseControlItem() {
  constexpr unsigned scoreboards = 6;
  isa::Control &control = instruction.control;
  SMLoc location = parser.getCurrentLocation();
  StringRef item;
  if (parser.parseKeyword(&item))
    return failure();
  if (item == "stall")
    return parseBounded(control.stall, 15, "a stall");
  if (item == "read" || item == "write")
    return parseBounded(item == "read" ? control.readBarrier : control.writeBarrier,
                        scoreboards - 1, "a scoreboard");
  if (item == "yield") {
    control.yield = false;
    return success();
  }
  if (item == "wait") {
    for (uint64_t board = 0; parser.parseOptionalInteger(board).has_value();) {
      if (board >= scoreboards)
        return parser.emitError(location) << "a scoreboard is at most " << scoreboards - 1;
      control.waitMask |= 1 << board;
    }
    return success();
  }
  if (item != "field")
    return parser.emitError(location, "expected stall, yield, wait, read, write or field");
  std::string name;
  uint32_t value = 0;
  if (parser.parseString(&name) || parser.parseInteger(value))
    return failure();
  instruction.hidden.push_back({keep(name), value});
  return success();
}

ParseResult FieldReader::parseTail() {
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     [&] { return parseControlItem(); }))
    return failure();
  return parser.parseOptionalKeyword("at") ? success() : parser.parseInteger(instruction.address);
}

InstructionAttr FieldReader::finish(isa::Arch arch, SMLoc location) {
  uint32_t address = instruction.address;
  instruction.address = address == noAddress ? 0 : address;
  isa::Instruction decoded;
  try {
    if (!isa::decode(arch, isa::encode(arch, instruction), instruction.address, decoded))
      throw InputError("these fields make no valid instruction");
  } catch (const InputError &error) {
    parser.emitError(location, error.what());
    return {};
  }
  decoded.address = address;
  return InstructionAttr::get(parser.getContext(), arch, decoded);
}

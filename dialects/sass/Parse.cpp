// The textual form of the dialect, read.

#include "dialects/sass/Syntax.h"
#include "dialects/support/Witness.h"
#include "lifter/isa/Isa.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace resass;
using namespace resass::sass;

/// The architecture of the function being parsed. An instruction's register counts depend on it,
/// and MLIR gives the parser of an op no way to reach the op around it.
static thread_local std::optional<isa::Arch> enclosingArch;

namespace {
/// Values, and the registers that they are expected in.
struct RegisterValues {
  FieldReader::Values values;
  SmallVector<Type, 8> types;
};
} // namespace

static ParseResult parseValueRegister(AsmParser &parser, isa::Register &reg) {
  SMLoc location = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  std::optional<isa::Register> found = findRegister(name);
  if (!found || found->isZero())
    return parser.emitError(location) << "'" << name << "' is not a register that holds a value";
  reg = *found;
  return success();
}

/// `[R4(%0, %1), P0(%2)]`, if that comes next.
static ParseResult parseRegisterList(OpAsmParser &parser, RegisterValues &list) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalSquare, [&]() -> ParseResult {
    SMLoc location = parser.getCurrentLocation();
    isa::Register reg;
    if (parseValueRegister(parser, reg) ||
        parser.parseOperandList(list.values, AsmParser::Delimiter::Paren))
      return failure();
    for (; list.types.size() < list.values.size(); ++reg.index) {
      if (reg.isZero())
        return parser.emitError(location, "the values run past the last register");
      list.types.push_back(RegisterType::get(parser.getContext(), flow::idOf(reg)));
    }
    return success();
  });
}

static ParseResult parseEdge(OpAsmParser &parser, OperationState &state, RegisterValues &list) {
  return failure(parser.parseSuccessor(state.successors.emplace_back()) ||
                 parseRegisterList(parser, list));
}

static ParseResult resolve(OpAsmParser &parser, const RegisterValues &list, OperationState &state) {
  return parser.resolveOperands(list.values, list.types, parser.getNameLoc(), state.operands);
}

/// Gives the op its own operands, in the order that SassBase.td states.
static ParseResult resolveInputs(OpAsmParser &parser, const isa::Instruction &instruction,
                                 const FieldReader &fields, const FieldReader::Values &oldValues,
                                 OperationState &state) {
  RegisterValues inputs;
  auto expect = [&](flow::RegisterId id) {
    inputs.types.push_back(RegisterType::get(parser.getContext(), id));
  };
  auto supply = [&](const FieldReader::Values &values, const Twine &what) -> ParseResult {
    if (size_t wanted = inputs.types.size() - inputs.values.size(); values.size() != wanted)
      return parser.emitError(parser.getNameLoc())
             << what << " takes " << wanted << " values, not " << values.size();
    inputs.values.append(values);
    return success();
  };
  flow::forEachRegister(instruction.guard, expect);
  if (supply(fields.guardValues, "the guard"))
    return failure();
  for (auto [slot, operand] : llvm::enumerate(instruction.operands)) {
    flow::forEachRead(operand, expect);
    if (supply(fields.slotValues[slot],
               Twine("operand '") + instruction.mnemonic->slots[slot].name + "'"))
      return failure();
  }
  if (instruction.isGuarded())
    flow::forEachWritten(instruction, expect);
  return failure(supply(oldValues, "'else'") || resolve(parser, inputs, state));
}

static ParseResult parseInstruction(OpAsmParser &parser, OperationState &state) {
  if (!enclosingArch)
    return parser.emitError(parser.getNameLoc(), "must stand in a sass.function");
  MLIRContext *context = parser.getContext();
  FieldReader fields(parser, *mnemonicOf(state.name.getStringRef()), &parser);
  auto takes = [&](StringRef keyword) { return succeeded(parser.parseOptionalKeyword(keyword)); };

  FieldReader::Values oldValues;
  RegisterValues implicit, forwarded;
  SmallVector<Type> implicitResults;
  auto parseResult = [&]() -> ParseResult {
    isa::Register reg;
    if (parseValueRegister(parser, reg))
      return failure();
    implicitResults.push_back(RegisterType::get(context, flow::idOf(reg)));
    return success();
  };
  SmallVector<int32_t> segments{0};
  auto parseSuccessor = [&] {
    size_t before = forwarded.values.size();
    ParseResult result = parseEdge(parser, state, forwarded);
    segments.push_back(forwarded.values.size() - before);
    return result;
  };
  if (fields.parseHead() || (takes("else") && fields.parseValues(oldValues)) ||
      (takes("reads") && parseRegisterList(parser, implicit)) ||
      (takes("writes") &&
       parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseResult)) ||
      (takes("to") && parser.parseCommaSeparatedList(parseSuccessor)))
    return failure();
  size_t takenEdges = state.successors.size();
  if ((takes("next") && parseSuccessor()) || fields.parseTail() ||
      parser.parseOptionalAttrDict(state.attributes))
    return failure();

  if (isa::Operand *target = fields.instruction.find("target");
      target && branchesToBlock(fields.instruction, takenEdges))
    *target = {.kind = isa::OperandKind::Target};
  InstructionAttr attribute = fields.finish(*enclosingArch, parser.getNameLoc());
  if (!attribute)
    return failure();
  const isa::Instruction &instruction = attribute.getValue();
  if (resolveInputs(parser, instruction, fields, oldValues, state) ||
      resolve(parser, implicit, state))
    return failure();
  segments[0] = state.operands.size();
  if (resolve(parser, forwarded, state))
    return failure();

  buildInstruction(state, attribute, {});
  state.addTypes(implicitResults);
  if (!state.successors.empty())
    state.attributes.set(attribute::segments, DenseI32ArrayAttr::get(context, segments));
  // Diagnostics show the line of text, and passes find the witness.
  if (instruction.address != noAddress)
    state.location = FusedLoc::get(context, {state.location, witness(context, instruction.address)},
                                   Attribute());
  return success();
}

std::optional<Dialect::ParseOpHook> SassDialect::getParseOperationHook(StringRef name) const {
  if (mnemonicOf(name))
    return ParseOpHook(parseInstruction);
  return std::nullopt;
}

Type SassDialect::parseType(DialectAsmParser &parser) const {
  isa::Register reg;
  return parseValueRegister(parser, reg) ? Type()
                                         : RegisterType::get(getContext(), flow::idOf(reg));
}

static ParseResult parseArch(AsmParser &parser, std::optional<isa::Arch> &arch, StringRef &name) {
  SMLoc location = parser.getCurrentLocation();
  if (parser.parseKeyword(&name))
    return failure();
  arch = isa::findArch(name);
  if (!arch)
    return parser.emitError(location) << "'" << name << "' is not a supported architecture";
  return success();
}

Attribute InstructionAttr::parse(AsmParser &parser, Type) {
  SMLoc location = parser.getCurrentLocation();
  std::optional<isa::Arch> arch;
  StringRef name;
  if (StringRef architecture;
      parser.parseLess() || parseArch(parser, arch, architecture) || parser.parseKeyword(&name))
    return {};
  const isa::Mnemonic *mnemonic = isa::findMnemonic(name);
  if (!mnemonic) {
    parser.emitError(location) << "'" << name << "' is not a mnemonic";
    return {};
  }
  FieldReader fields(parser, *mnemonic);
  if (fields.parseHead() || fields.parseTail() || parser.parseGreater())
    return {};
  return fields.finish(*arch, location);
}

ParseResult FallthroughOp::parse(OpAsmParser &parser, OperationState &state) {
  RegisterValues list;
  return failure(parseEdge(parser, state, list) || resolve(parser, list, state) ||
                 parser.parseOptionalAttrDict(state.attributes));
}

ParseResult FunctionOp::parse(OpAsmParser &parser, OperationState &state) {
  StringAttr symbol;
  std::optional<isa::Arch> arch;
  StringRef architecture;
  if (parser.parseSymbolName(symbol) || parseArch(parser, arch, architecture) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes))
    return failure();
  state.attributes.set(getSymbolAttrName(state.name), symbol);
  state.attributes.set(getArchitectureAttrName(state.name),
                       StringAttr::get(parser.getContext(), architecture));
  // Before the body, whose syntax may be another version's.
  auto version = dyn_cast_or_null<IntegerAttr>(state.attributes.get("version"));
  if (version && version.getValue() != formatVersion)
    return parser.emitError(parser.getNameLoc())
           << "is in another version of the format; this resass reads version " << formatVersion;
  llvm::SaveAndRestore scope(enclosingArch, arch);
  return parser.parseRegion(*state.addRegion());
}

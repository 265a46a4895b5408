// The textual form of the dialect, written.

#include "dialects/sass/Syntax.h"
#include "lifter/isa/Isa.h"
#include "mlir/IR/DialectImplementation.h"

using namespace mlir;
using namespace resass;
using namespace resass::sass;
using isa::OperandKind;

std::string sass::registerName(isa::Register reg) {
  std::string name;
  isa::print(reg, name);
  return name;
}

static flow::RegisterId registerIdOf(Type type) { return cast<RegisterType>(type).getId(); }

/// `[R4(%0, %1), P0(%2)]`, where consecutive registers share an entry.
static void printRegisterList(OpAsmPrinter &printer, ValueRange values) {
  printer << '[';
  std::optional<isa::Register> previous;
  for (Value value : values) {
    isa::Register reg = flow::registerOf(registerIdOf(value.getType()));
    if (previous && previous->file == reg.file && previous->index + 1 == reg.index)
      printer << ", ";
    else
      printer << (previous ? "), " : "") << registerName(reg) << '(';
    printer << value;
    previous = reg;
  }
  printer << (previous ? ")]" : "]");
}

static void printEdge(OpAsmPrinter &printer, const Edge &edge) {
  printer << edge.block;
  if (!edge.arguments.empty())
    printRegisterList(printer, edge.arguments);
}

namespace {
/// Prints an instruction's fields and, for an op, the values beside their registers.
class FieldPrinter {
public:
  FieldPrinter(AsmPrinter &printer, const isa::Instruction &instruction)
      : printer(printer), out(printer.getStream()), instruction(instruction) {}

  FieldPrinter(OpAsmPrinter &printer, InstructionOp op)
      : FieldPrinter(printer, op.getInstruction()) {
    opPrinter = &printer;
    this->op = op;
    nextValue = !instruction.guard.isZero();
  }

  void printHead(bool withTarget) {
    if (!instruction.modifiers.empty()) {
      out << " \"";
      llvm::interleave(instruction.modifiers, out, ".");
      out << '"';
    }
    const char *separator = " ";
    for (auto [slot, operand] : llvm::zip(instruction.mnemonic->slots, instruction.operands)) {
      if (isImplied(operand) || (operand.kind == OperandKind::Target && !withTarget))
        continue;
      out << std::exchange(separator, ", ") << slot.name << " = ";
      printOperand(operand);
    }
    if (!instruction.isGuarded())
      return;
    out << (instruction.guardInverted ? " if not " : " if ") << registerName(instruction.guard);
    if (op && !instruction.guard.isZero())
      *opPrinter << '(' << op->getOperand(0) << ')';
    unsigned written = 0;
    flow::forEachWritten(instruction, [&](flow::RegisterId) { ++written; });
    if (op && written) {
      out << " else";
      printValues(written);
    }
  }

  void printTail() {
    const isa::Control &control = instruction.control;
    out << " <stall " << unsigned{control.stall} << (control.yield ? "" : ", yield");
    if (control.waitMask)
      out << ", wait";
    for (unsigned board = 0; control.waitMask >> board; ++board)
      if (control.waitMask >> board & 1)
        out << ' ' << board;
    if (control.readBarrier != isa::Control::noBarrier)
      out << ", read " << unsigned{control.readBarrier};
    if (control.writeBarrier != isa::Control::noBarrier)
      out << ", write " << unsigned{control.writeBarrier};
    for (const isa::HiddenField &field : instruction.hidden)
      out << ", field \"" << field.name << "\" " << field.value;
    out << '>';
    if (instruction.address != noAddress) {
      out << " at ";
      printNumber(instruction.address);
    }
  }

private:
  /// Whether the encoder supplies the operand by itself.
  static bool isImplied(const isa::Operand &operand) {
    return operand.kind == OperandKind::None ||
           (operand.isOmitted && operand.kind != OperandKind::Target &&
            (!operand.reg || operand.reg.isZero()) && !operand.descriptor && !operand.reuse);
  }

  void printNumber(int64_t value) {
    out << (value < 0 ? "-0x" : "0x");
    out.write_hex(value < 0 ? -static_cast<uint64_t>(value) : value);
  }

  void printFloat(const FloatSyntax &syntax, uint64_t bits) {
    unsigned width = APFloat::getSizeInBits(syntax.semantics());
    out << syntax.keyword << (syntax.isPair ? '(' : ' ');
    printer.printFloat(APFloat(syntax.semantics(), APInt(64, bits).trunc(width)));
    if (!syntax.isPair)
      return;
    out << ", ";
    printer.printFloat(APFloat(syntax.semantics(), APInt(64, bits >> width).trunc(width)));
    out << ')';
  }

  void printValues(unsigned count) {
    if (!op || !count)
      return;
    out << '(';
    opPrinter->printOperands(op->getOperands().slice(nextValue, count));
    out << ')';
    nextValue += count;
  }

  template <typename Registers>
  void printValuesOf(const Registers &registers) {
    unsigned count = 0;
    flow::forEachRegister(registers, [&](flow::RegisterId) { ++count; });
    printValues(count);
  }

  void printRegister(isa::Register reg, bool isRead, std::string_view suffix = {}) {
    out << registerName(reg) << (suffix.empty() ? "" : ".") << suffix;
    if (isRead)
      printValuesOf(reg);
  }

  void printBracketed(const char *keyword, isa::Register reg) {
    out << keyword << '[';
    printRegister(reg, true);
    out << ']';
  }

  void printSum(const isa::Operand &operand, std::string_view suffix) {
    out << '[';
    if (operand.reg)
      printRegister(operand.reg, true, suffix);
    if (operand.uniform) {
      out << (operand.reg ? " + " : "");
      printRegister(operand.uniform, true);
    }
    if (bool hasRegister = operand.reg || operand.uniform; operand.value || !hasRegister) {
      out << (hasRegister ? " + " : "");
      printNumber(operand.value);
    }
    out << ']';
  }

  void printOperand(const isa::Operand &operand) {
    out << (operand.invert ? "not " : "") << (operand.negate ? "-" : "")
        << (operand.absolute ? "abs " : "");
    std::string_view suffix = operand.name;
    switch (operand.kind) {
    case OperandKind::Register:
      printRegister(operand.reg, operand.isRead, std::exchange(suffix, {}));
      break;
    case OperandKind::Predicates:
      out << (operand.reg.file == isa::RegisterFile::UP ? "UPR[" : "PR[");
      printNumber(operand.value);
      out << ']';
      if (operand.isRead)
        printValuesOf(operand);
      break;
    case OperandKind::Target:
      out << "label ";
      [[fallthrough]];
    case OperandKind::Integer:
      printNumber(operand.value);
      break;
    case OperandKind::Float:
      printFloat(floatSyntax[static_cast<int>(operand.format)], operand.value);
      break;
    case OperandKind::Constant:
      if (operand.descriptor)
        printBracketed("cx", operand.descriptor);
      else
        out << "c[" << unsigned{operand.bank} << ']';
      printSum(operand, {});
      break;
    case OperandKind::Address:
      if (operand.descriptor)
        printBracketed("desc", operand.descriptor);
      printSum(operand, operand.reg.file == isa::RegisterFile::R ? std::exchange(suffix, {}) : "");
      break;
    case OperandKind::MatrixDescriptor:
      printBracketed("gdesc", operand.reg);
      break;
    case OperandKind::Descriptor:
      printBracketed("desc", operand.reg);
      break;
    case OperandKind::Name:
      out << '"' << std::exchange(suffix, {}) << '"';
      break;
    case OperandKind::None:
      break;
    }
    if (!suffix.empty())
      out << " \"" << suffix << '"';
    if (operand.reuse)
      out << " reuse";
  }

  AsmPrinter &printer;
  llvm::raw_ostream &out;
  const isa::Instruction &instruction;
  OpAsmPrinter *opPrinter = nullptr;
  InstructionOp op;
  unsigned nextValue = 0;
};
} // namespace

static void printInstruction(Operation *operation, OpAsmPrinter &printer) {
  auto op = cast<InstructionOp>(operation);
  SmallVector<Edge, 1> taken = op.getTakenEdges();
  FieldPrinter fields(printer, op);
  fields.printHead(!branchesToBlock(op.getInstruction(), taken.size()));
  if (op.getInstruction().mnemonic->flow != isa::Flow::Next) {
    if (OperandRange sources = op.getImplicitSources(); !sources.empty())
      printRegisterList(printer << " reads", sources);
    if (ResultRange results = op.getImplicitResults(); !results.empty()) {
      printer << " writes[";
      llvm::interleaveComma(results.getTypes(), printer, [&](Type type) {
        printer << registerName(flow::registerOf(registerIdOf(type)));
      });
      printer << ']';
    }
    for (const Edge &edge : taken)
      printEdge(printer << (&edge == taken.begin() ? " to " : ", "), edge);
    if (std::optional<Edge> next = op.getNextEdge())
      printEdge(printer << " next ", *next);
  }
  fields.printTail();
  if (op->getAttrs().size() > 1)
    printer.printOptionalAttrDict(op->getAttrs(), {attribute::instruction, attribute::segments});
}

llvm::unique_function<void(Operation *, OpAsmPrinter &)>
SassDialect::getOperationPrinter(Operation *op) const {
  if (llvm::isa<InstructionOp>(op))
    return printInstruction;
  return nullptr;
}

void SassDialect::printType(Type type, DialectAsmPrinter &printer) const {
  printer << registerName(flow::registerOf(registerIdOf(type)));
}

void InstructionAttr::print(AsmPrinter &printer) const {
  printer << '<' << isa::archName(getArch()) << ' ' << getValue().mnemonic->name;
  FieldPrinter fields(printer, getValue());
  fields.printHead(true);
  fields.printTail();
  printer << '>';
}

void FallthroughOp::print(OpAsmPrinter &printer) {
  printEdge(printer << ' ', {getNext(), getArguments()});
  printer.printOptionalAttrDict((*this)->getAttrs());
}

void FunctionOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printSymbolName(getSymbol());
  printer << ' ' << getArchitecture();
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(),
                                           {getSymbolAttrName(), getArchitectureAttrName()});
  printer << ' ';
  printer.printRegion(getBody());
}

// What the printer and the parser of instructions share. docs/reference/sass-syntax.md has the
// grammar.
#pragma once

#include "dialects/sass/Sass.h"

#include <list>

namespace resass::sass {

/// How an immediate of one isa::FloatFormat is written.
struct FloatSyntax {
  llvm::StringLiteral keyword;
  const llvm::fltSemantics &(*semantics)();
  /// Pairs are written `f16x2(H0, H1)`.
  bool isPair = false;
};
inline constexpr FloatSyntax floatSyntax[] = {
    {"f32", llvm::APFloat::IEEEsingle},       {"f64", llvm::APFloat::IEEEdouble},
    {"f16", llvm::APFloat::IEEEhalf},         {"bf16", llvm::APFloat::BFloat},
    {"f16x2", llvm::APFloat::IEEEhalf, true}, {"bf16x2", llvm::APFloat::BFloat, true}};

/// `R4`, `URZ`, `PT`, `B0`.
std::string registerName(isa::Register reg);
std::optional<isa::Register> findRegister(llvm::StringRef name);

/// Whether the op's first successor stands in for its Target operand.
inline bool branchesToBlock(const isa::Instruction &instruction, size_t takenEdges) {
  return takenEdges && instruction.mnemonic->flow != isa::Flow::IndirectBranch;
}

/// Reads an instruction's fields from text and keeps the values named between them.
class FieldReader {
public:
  using Values = llvm::SmallVector<mlir::OpAsmParser::UnresolvedOperand, 4>;

  /// With `opParser`, which is then the same object, a register may be followed by values.
  FieldReader(mlir::AsmParser &parser, const isa::Mnemonic &mnemonic,
              mlir::OpAsmParser *opParser = nullptr);

  /// The modifiers, operands and guard.
  mlir::ParseResult parseHead();
  /// The scheduling bits and the address.
  mlir::ParseResult parseTail();
  /// `(%a, %b)`, if that comes next.
  mlir::ParseResult parseValues(Values &values);
  mlir::ParseResult parseRegister(isa::Register &reg, std::string_view *suffix = nullptr);

  /// Checks the fields by encoding them, and completes them by decoding the result. Null on error.
  InstructionAttr finish(isa::Arch arch, llvm::SMLoc location);

  isa::Instruction instruction;
  llvm::SmallVector<Values, 8> slotValues;
  Values guardValues;

private:
  mlir::ParseResult parseOperand(isa::Operand &operand, Values &values);
  mlir::ParseResult parseCore(isa::Operand &operand, Values &values);
  mlir::ParseResult parseBracketedRegister(isa::Register &reg, Values &values);
  mlir::ParseResult parseSum(isa::Operand &operand, Values &values);
  mlir::ParseResult parseFloat(const FloatSyntax &syntax, int64_t &bits);
  mlir::ParseResult parseControlItem();
  mlir::ParseResult parseBounded(uint8_t &value, unsigned limit, const char *what);
  std::string_view keep(std::string text);

  mlir::AsmParser &parser;
  mlir::OpAsmParser *opParser;
  std::list<std::string> strings;
};

} // namespace resass::sass

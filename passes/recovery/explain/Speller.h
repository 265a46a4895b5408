// Values of the IR as formulas.
#pragma once

#include "dialects/tile/Tile.h"

namespace resass::recovery {

class Speller {
protected:
  enum Binding : uint8_t { Choice, Logic, Both, Relation, Shift, Sum, Product, Atom };

  struct Formula {
    std::string text;
    Binding binding = Atom;

    std::string within(unsigned least) const { return binding < least ? "(" + text + ")" : text; }
  };

  static Formula infix(const Formula &a, llvm::StringRef sign, const Formula &b, Binding binding);
  static std::string spell(mlir::Type type);
  static std::string axisName(unsigned axis) { return {static_cast<char>('x' + axis)}; }
  std::string blockName(unsigned axis) const {
    return hasOwnGrid ? "b" + std::to_string(axis) : axisName(axis);
  }

  Formula name(mlir::Value value, std::string text) { return formulas[value] = {std::move(text)}; }
  /// Long or shared scalars get a name, and a line among the `definitions`.
  Formula of(mlir::Value value);

  std::string definitions;
  bool hasOwnGrid = false;

private:
  static Formula call(llvm::StringRef name, llvm::ArrayRef<Formula> operands);
  Formula summarize(mlir::Value value);
  Formula formulaOf(mlir::Operation *op);

  llvm::DenseMap<mlir::Value, Formula> formulas;
  unsigned temporaries = 0;
};

} // namespace resass::recovery

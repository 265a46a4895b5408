// From terms back to scalar ops.
#pragma once

#include "mlir/IR/Builders.h"
#include "passes/recovery/prove/Program.h"

namespace resass::recovery {

/// Emits each term once. What depends on no Argument goes to the kernel's preamble, and the rest
/// to the region being built.
class ScalarEmitter {
public:
  /// `preamble` inserts ahead of every op that is not scalar.
  ScalarEmitter(Algebra &algebra, mlir::OpBuilder preamble, llvm::ArrayRef<GridAxis> grid)
      : algebra(algebra), terms(algebra.terms), grid(grid), preamble(preamble), region(preamble) {}

  /// The value of `term` as `type`, or else as an integer.
  mlir::Value emit(Expr term, mlir::Type type = {});
  mlir::Value emit(const Poly &poly, unsigned width) { return emit(algebra.toTerm(poly, width)); }

  /// Until the next call, `arguments` are those of `block`, and what uses them goes to its end.
  void enter(mlir::Block *block, llvm::ArrayRef<Argument> arguments);

  mlir::Type typeOf(Element type);

  /// Whether memory may be read at addresses that depend on an Argument.
  bool readsElements = false;
  /// As in the program.
  Expr blocksAlongX = nullptr;

private:
  mlir::Value convert(Expr term, mlir::Type type);
  mlir::Value valueOf(Expr term);
  mlir::Value build(Expr term);
  mlir::Value buildLoad(Expr term);
  mlir::Value buildInteger(Expr term);
  mlir::Value buildFloat(Expr term);
  mlir::Value buildSubnormalPower(Expr term);
  Expr spellUpperWord(Expr term);
  template <typename Created, typename... Args>
  mlir::Value create(Expr term, Args &&...args);

  Algebra &algebra;
  Terms &terms;
  /// Empty if it is the original's.
  llvm::ArrayRef<GridAxis> grid;
  mlir::OpBuilder preamble, region;
  /// By term and type. A null type stands for the one that the op gives.
  llvm::DenseMap<std::pair<Expr, mlir::Type>, mlir::Value> uniform, local;
};

} // namespace resass::recovery

// Translates kernels and the routines that they call, each into a `func.func`.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "passes/meaning/Context.h"
#include "passes/meaning/Meaning.h"

namespace resass::meaning {

/// The code that an entry block reaches without following calls.
struct Routine {
  mlir::func::FuncOp function;
  /// The registers that it takes and gives, as types of the sass dialect.
  llvm::SmallVector<mlir::Type> arguments, results;
};

class Routines {
public:
  Routines(mlir::ModuleOp module, ImageData *image, const Options &options)
      : module(module), image(image), options(options) {}

  /// Translates a kernel. Separately compiled functions read its constants, so it has its own.
  mlir::func::FuncOp translateKernel(sass::FunctionOp kernel);

  /// The routine that begins at `entry`. It is translated when it is first asked for.
  const Routine &get(mlir::Block *entry);

  /// The meaning of a CALL.
  void call(Context &context);

  mlir::ModuleOp module;
  ImageData *image;
  Options options;

private:
  void callRoutine(Context &context, mlir::Block *entry);
  void callSeparate(Context &context, sass::FunctionOp callee);
  void callThroughRegister(Context &context);
  void callThroughPointer(Context &context);
  void callDriver(Context &context, llvm::StringRef name);

  std::map<mlir::Block *, Routine> routines;
};

/// By the calling convention.
inline constexpr unsigned stackRegister = 1, linkRegister = 20;
bool isGeneralRegister(mlir::Type sassType, unsigned index);

/// i1 for a predicate and i32 for the rest.
mlir::Type typeOfRegister(mlir::Type sassType);

/// Fills in the body of `routine`.
void translateBody(Routines &routines, mlir::Block *entry, const Routine &routine);

} // namespace resass::meaning

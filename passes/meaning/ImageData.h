// What a cubin holds besides code, as the meanings need it: variables, banks and relocations.
#pragma once

#include "dialects/sass/Sass.h"
#include "lifter/container/Cubin.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringSet.h"

#include <map>

namespace resass::meaning {

class Context;

/// The device functions whose address the cubin takes for anything but a call or a return.
std::vector<const elf::Symbol *> findPointedFunctions(const Cubin &cubin);

class ImageData {
public:
  /// The constant bank of `__constant__` variables.
  static constexpr unsigned variableBank = 3;

  /// Adds a `thread.data` to `module` for each variable.
  ImageData(sass::ImageOp image, mlir::ModuleOp module);

  /// What the cubin records about `function`. Its code is not there.
  const Function &describe(sass::FunctionOp function) const;

  /// A word of one of the compiler's banks.
  mlir::Value bankWord(Context &context, unsigned bank, int64_t offset);
  /// The address of a copy of such a bank in global memory.
  mlir::Value bankAddress(Context &context, unsigned bank);
  /// The immediate that the loader puts into the context's instruction.
  mlir::Value relocatedWord(Context &context);

  /// The function whose address `word` is the low half of, or nothing.
  llvm::StringRef functionAt(mlir::Value word) const { return functionWords.lookup(word); }
  std::vector<const elf::Symbol *> pointedFunctions() const { return findPointedFunctions(cubin); }
  /// A number that stands for its address, in all kernels of the cubin alike.
  int32_t addressOfFunction(const elf::Symbol &symbol) const;

  /// The kernel that is being translated, whose banks its device functions read too.
  std::optional<uint32_t> kernelSection;

private:
  void addVariable(const elf::Symbol &symbol);
  /// Returns false, and adds nothing, if the data points to something that has no `thread.data`.
  bool addData(llvm::StringRef name, uint32_t section, uint64_t offset, uint64_t bytes,
               bool isConstant);
  bool isVariable(const elf::Symbol &symbol) const;
  uint32_t findBank(Context &context, unsigned bank) const;
  mlir::Value wordOfSymbol(Context &context, uint32_t symbol, int64_t addend, bool isUpper);

  std::vector<uint8_t> file;
  Cubin cubin;
  mlir::ModuleOp module;
  /// By the section that they apply to, and then by offset.
  std::map<uint32_t, std::map<uint64_t, elf::Relocation>> relocations;
  llvm::StringSet<> added;
  llvm::DenseMap<mlir::Value, llvm::StringRef> functionWords;
};

} // namespace resass::meaning

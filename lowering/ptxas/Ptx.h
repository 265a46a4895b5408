// From the LLVM and NVVM dialects to PTX.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace resass::lowering {

/// A module in LLVM's own IR.
class PtxModule {
public:
  /// `target` is like "sm_90a", and `features` like "+ptx80".
  PtxModule(mlir::ModuleOp source, llvm::StringRef target, llvm::StringRef features);
  ~PtxModule();

  static bool knowsTarget(llvm::StringRef target);

  llvm::Module &get() { return *module; }
  /// `pipeline` is as `opt -passes` takes it.
  void optimize(llvm::StringRef pipeline);
  std::string print();

private:
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> module;
  std::unique_ptr<llvm::TargetMachine> machine;
};

/// Optimizes `module` with LLVM and prints it as PTX for sm_90a.
std::string emitPtx(mlir::ModuleOp module);

} // namespace resass::lowering

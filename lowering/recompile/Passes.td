// The passes from per-thread IR to the LLVM dialect. See docs/reference/recompile.md.

include "mlir/Pass/PassBase.td"

class RecompilePass<string name, string text> : Pass<name, "::mlir::ModuleOp"> {
  let summary = text;
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
                           "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect",
                           "::mlir::math::MathDialect", "::resass::thread::ThreadDialect"];
}

def InlineCalls : RecompilePass<"inline-calls", "Put each device function in its callers' place">;

def SimplifyThread : RecompilePass<"simplify-thread",
    "Undo the cutting of values into registers, and drop the code for diverged warps">;

def PromoteStack : RecompilePass<"promote-stack", "Turn fixed places on the stack into values">;

def SubstituteMissing : RecompilePass<"substitute-missing",
    "Spell out the ops that an older target has no instruction for"> {
  let options = [Option<"architecture", "architecture", "unsigned", "75", "The target, as 75">];
}

def LowerKernels : RecompilePass<"lower-kernels",
    "Turn kernels, variables, and the ops on memory and warps into the LLVM dialect"> {
  let options = [Option<"architecture", "architecture", "unsigned", "90", "The target, as 90">];
}

// The passes from a Hopper program to the LLVM and NVVM dialects. See docs/design/passes.md.

include "mlir/Pass/PassBase.td"

class LoweringPass<string name, string text> : Pass<name, "::mlir::ModuleOp"> {
  let summary = text;
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
                           "::mlir::scf::SCFDialect", "::mlir::LLVM::LLVMDialect",
                           "::mlir::NVVM::NVVMDialect", "::resass::thread::ThreadDialect"];
}

def DistributeTiles : LoweringPass<"distribute-tiles",
    "Turn a hopper.kernel into a function for one thread, which holds its share of each tile">;

def LowerThread : LoweringPass<"lower-thread", "Turn scalar thread ops into NVVM intrinsics">;

def LowerScalars : LoweringPass<"lower-scalars", "Turn upstream dialects into the LLVM dialect">;

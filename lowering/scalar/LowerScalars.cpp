// The upstream conversions that take per-thread code the rest of the way to the LLVM dialect.

#include "dialects/support/Witness.h"
#include "lowering/Passes.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Transforms/DialectConversion.h"

namespace resass::lowering {
#define GEN_PASS_DEF_LOWERSCALARS
#define GEN_PASS_REGISTRATION
#include "lowering/Passes.h.inc"

void registerPasses() { registerLoweringPasses(); }
} // namespace resass::lowering

using namespace mlir;
using namespace resass;

namespace {
struct LowerScalarsPass : lowering::impl::LowerScalarsBase<LowerScalarsPass> {
  void runOnOperation() override {
    LLVMTypeConverter types(&getContext());
    RewritePatternSet patterns(&getContext());
    populateSCFToControlFlowConversionPatterns(patterns);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(types, patterns);
    populateMathToLLVMConversionPatterns(types, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
    populateNVVMToLLVMConversionPatterns(patterns);

    ConversionTarget target(getContext());
    target.addLegalDialect<LLVM::LLVMDialect>();
    // Those NVVM ops for which LLVM has no intrinsic become inline assembly.
    target.addDynamicallyLegalDialect<NVVM::NVVMDialect>([](Operation *op) {
      auto builder = dyn_cast<NVVM::BasicPtxBuilderInterface>(op);
      return !builder || builder.hasIntrinsic();
    });
    if (failed(applyPartialConversion(getOperation(), target, std::move(patterns))))
      return signalPassFailure();

    WalkResult result = getOperation().walk([](Operation *op) -> WalkResult {
      if (isa<ModuleOp>(op) || isa<LLVM::LLVMDialect, NVVM::NVVMDialect>(op->getDialect()))
        return WalkResult::advance();
      return emitDecline(op->getLoc(), "no-lowering",
                         "there is no Hopper code for " + op->getName().getStringRef());
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace

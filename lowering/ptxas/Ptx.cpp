#include "lowering/ptxas/Ptx.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>
#include <stdexcept>

using resass::lowering::PtxModule;

/// Clean-up only. The schedule is already chosen: unrolling or threading jumps would undo it.
static constexpr llvm::StringLiteral cleanUpPipeline =
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
    "loop-mssa(loop-rotate,licm),gvn,simplifycfg,instcombine<no-verify-fixpoint>,adce)";

static std::unique_ptr<llvm::TargetMachine> createMachine(llvm::StringRef name,
                                                          llvm::StringRef features) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target)
    throw std::logic_error(error);
  llvm::TargetOptions options;
  // The original's roundings are kept: only what it fused is fused.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, name, features, options, std::nullopt));
}

bool PtxModule::knowsTarget(llvm::StringRef target) {
  return createMachine("sm_80", "")->getMCSubtargetInfo()->isCPUStringValid(target);
}

void PtxModule::optimize(llvm::StringRef pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(machine.get());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline))
    throw std::logic_error(llvm::toString(std::move(error)));
  passes.run(*module, modules);
}

PtxModule::PtxModule(mlir::ModuleOp source, llvm::StringRef target, llvm::StringRef features)
    : context(std::make_unique<llvm::LLVMContext>()), machine(createMachine(target, features)) {
  mlir::registerBuiltinDialectTranslation(*source.getContext());
  mlir::registerLLVMDialectTranslation(*source.getContext());
  mlir::registerNVVMDialectTranslation(*source.getContext());
  module = mlir::translateModuleToLLVMIR(source, *context);
  if (!module)
    throw std::logic_error("the lowered program is not valid LLVM IR");
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
}

PtxModule::~PtxModule() = default;

/// LLVM takes a value's upper word with `mov.b64 {_, word}, value`. If the value is a product with
/// a loop-invariant factor, ptxas 12.9 and 13.0 can move a later multiplication of the word into
/// that factor, which is wrong. They compile a shift correctly.
static std::string withShiftsForUpperWords(llvm::StringRef ptx) {
  std::string result;
  for (llvm::StringRef line : llvm::split(ptx.rtrim('\n'), '\n')) {
    llvm::StringRef rest = line.ltrim();
    bool isMove = rest.consume_front("mov.b64");
    rest = rest.ltrim();
    if (isMove && rest.consume_front("{_, ") && rest.consume_back(";")) {
      auto [word, value] = rest.split("}, ");
      result += ("\t{ .reg .b64 upper; shr.u64 upper, " + value + ", 32; cvt.u32.u64 " + word +
                 ", upper; }")
                    .str();
    } else {
      result += line;
    }
    result += '\n';
  }
  return result;
}

std::string PtxModule::print() {
  llvm::SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  {
    llvm::legacy::PassManager printer;
    if (machine->addPassesToEmitFile(printer, stream, nullptr, llvm::CodeGenFileType::AssemblyFile))
      throw std::logic_error("LLVM can't print PTX");
    printer.run(*module);
  }
  return withShiftsForUpperWords(ptx);
}

std::string resass::lowering::emitPtx(mlir::ModuleOp module) {
  PtxModule translated(module, "sm_90a", "+ptx81");
  translated.optimize(cleanUpPipeline);
  return translated.print();
}

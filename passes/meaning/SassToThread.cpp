// The pass: translates each kernel, and records what its launch needs.

#include "dialects/sass/Lift.h"
#include "dialects/support/Witness.h"
#include "lifter/flow/Code.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Pass/PassManager.h"
#include "passes/meaning/Routines.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

/// Whether some instruction moves the stack pointer, R1, by another register.
static bool hasDynamicStack(sass::FunctionOp source) {
  auto isStackPointer = [](Type type) { return isGeneralRegister(type, stackRegister); };
  return source
      .walk([&](sass::InstructionOp op) {
        bool moves =
            op.getInstruction().mnemonic->flow == isa::Flow::Next &&
            llvm::any_of(op->getResultTypes(), isStackPointer) &&
            llvm::any_of(op->getOperandTypes(), [&](Type type) {
              return !isStackPointer(type) && !cast<sass::RegisterType>(type).isPredicate();
            });
        return moves ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

static void describeLaunch(sass::FunctionOp source, func::FuncOp target, const ImageData *image) {
  Builder builder(source.getContext());
  auto set = [&](StringRef name, uint32_t value) {
    target->setAttr(name, builder.getI32IntegerAttr(static_cast<int32_t>(value)));
  };
  uint32_t sharedBegin = isa::factsOf(source.getArch()).sharedBegin;
  set(paramBytesName, source.getParameterBytes());
  set(sharedBeginName, sharedBegin);
  set(sharedEndName, std::max(sharedBegin, source.getSharedBytes()));
  set(stackBytesName, source.getStackBytes());
  if (hasDynamicStack(source))
    target->setAttr(dynamicStackName, builder.getUnitAttr());
  if (DenseI32ArrayAttr most = source.getMaxThreadsAttr())
    target->setAttr(maxThreadsName, most);
  if (DenseI32ArrayAttr required = source.getRequiredThreadsAttr())
    target->setAttr(requiredThreadsName, required);
  auto threads = source.getRequiredThreads() ? source.getRequiredThreads() : source.getMaxThreads();
  if (threads && threads->size() == 3 && (*threads)[1] == 1 && (*threads)[2] == 1)
    set(threadsName, threads->front());
  if (!image)
    return;
  SmallVector<int32_t> parameters;
  for (Function::Parameter parameter : image->describe(source).parameters)
    parameters.append(
        {static_cast<int32_t>(parameter.offset), static_cast<int32_t>(parameter.size)});
  target->setAttr(parametersName, builder.getDenseI32ArrayAttr(parameters));
}

static void translateModule(ModuleOp module, const Options &options) {
  auto sources = llvm::to_vector(module.getOps<sass::FunctionOp>());
  if (!sources.empty() && llvm::none_of(sources, [](auto source) { return source.getKernel(); }))
    throw Decline("not-a-kernel", "This is a device function, which can't be launched.");
  std::optional<ImageData> image;
  if (auto images = module.getOps<sass::ImageOp>(); !images.empty())
    image.emplace(*images.begin(), module);
  Routines routines(module, image ? &*image : nullptr, options);
  for (sass::FunctionOp source : sources)
    if (source.getKernel())
      describeLaunch(source, routines.translateKernel(source), routines.image);
  for (Operation &op : llvm::make_early_inc_range(*module.getBody()))
    if (llvm::isa<sass::SassDialect>(op.getDialect()))
      op.erase();
}

namespace {
struct SassToThread : PassWrapper<SassToThread, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SassToThread)

  explicit SassToThread(const Options &options) { wholeValues = options.wholeValues; }
  SassToThread(const SassToThread &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "sass-to-thread"; }
  StringRef getDescription() const override { return "Give machine instructions their meaning"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect,
                    math::MathDialect, NVVM::NVVMDialect, thread::ThreadDialect>();
  }

  void runOnOperation() override {
    try {
      translateModule(getOperation(), {wholeValues});
    } catch (const Decline &decline) {
      (void)emitDecline(getOperation(), decline);
      signalPassFailure();
    } catch (const InputError &error) {
      (void)emitDecline(getOperation().getLoc(), "damaged-image", error.what());
      signalPassFailure();
    }
  }

  Option<bool> wholeValues{*this, "whole-values",
                           llvm::cl::desc("Keep 64-bit sums and the like whole, for a back end")};
};
} // namespace

std::unique_ptr<Pass> meaning::createSassToThread(const Options &options) {
  return std::make_unique<SassToThread>(options);
}

static bool callsThroughPointer(const Cubin &cubin, const Function &function) {
  return llvm::any_of(flow::decodeFunction(flow::archOf(cubin.architecture), function),
                      [](const isa::Instruction &instruction) {
                        return instruction.mnemonic->flow == isa::Flow::Call &&
                               instruction.has("ABS") && instruction.find("a")->reg;
                      });
}

OwningOpRef<ModuleOp> meaning::translateKernels(MLIRContext *context, const Cubin &cubin,
                                                ArrayRef<const Function *> kernels,
                                                const Options &options) {
  SmallVector<const Function *> functions(kernels);
  auto include = [&](const elf::Symbol &symbol) {
    for (const Function &callee : cubin.functions)
      if (!callee.isKernel && symbol.section == callee.section &&
          !llvm::is_contained(functions, &callee))
        functions.push_back(&callee);
  };
  std::vector<const elf::Symbol *> pointed = findPointedFunctions(cubin);
  for (size_t i = 0; i < functions.size(); ++i) {
    for (const elf::Relocation &relocation : functions[i]->relocations)
      if (relocation.symbol < cubin.symbols.size())
        include(cubin.symbols[relocation.symbol]);
    if (!pointed.empty() && callsThroughPointer(cubin, *functions[i]))
      for (const elf::Symbol *symbol : std::exchange(pointed, {}))
        include(*symbol);
  }
  OwningOpRef<ModuleOp> module = sass::liftWithData(context, cubin, functions);
  PassManager manager(context);
  manager.addPass(createSassToThread(options));
  runOrThrow(context, [&] { return manager.run(*module); });
  return module;
}

#include "passes/recovery/Recover.h"

#include "dialects/sass/Lift.h"
#include "dialects/support/Witness.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "passes/meaning/Inline.h"
#include "passes/meaning/Meaning.h"
#include "passes/recovery/Bypass.h"
#include "passes/recovery/Triage.h"
#include "passes/recovery/emit/Kernel.h"
#include "passes/recovery/prove/Prove.h"

using namespace mlir;
using namespace resass;
using namespace resass::recovery;

bool resass::isBlockSize(unsigned threads) {
  return threads && threads <= 1024 && threads % warpSize == 0;
}

static void recoverWith(func::FuncOp function, unsigned threads) {
  if (!isBlockSize(threads))
    throw Decline("not-attention", "The block is not made of whole warps.");
  auto paramBytes = function->getAttrOfType<IntegerAttr>(meaning::paramBytesName);
  // An unsigned comparison may be meant to take a negative number for a large one. So a parameter
  // is guarded as a plain size only once recovery has failed without that.
  for (PlainSizes sizes;;) {
    Terms terms;
    Algebra algebra(terms, sizes);
    Solver solver(algebra);
    try {
      Execution execution = explore(Program(function.getBody(), threads), algebra, solver);
      TileProgram program = prove(algebra, solver, std::move(execution));
      OpBuilder builder(function);
      return emitKernel(builder, algebra, program, threads, paramBytes ? paramBytes.getInt() : 0);
    } catch (const Decline &decline) {
      if (decline.cause == "block-size" || algebra.wantedSizes == sizes)
        throw;
      sizes = algebra.wantedSizes;
    }
  }
}

/// The block is the smallest that loads its tiles whole. A smaller one fails early and cheaply.
static void recoverInferringThreads(func::FuncOp function) {
  for (unsigned threads = warpSize;; threads *= 2) {
    try {
      return recoverWith(function, threads);
    } catch (const Decline &decline) {
      if (decline.cause != "block-size" || !isBlockSize(2 * threads))
        throw;
    }
  }
}

namespace {
struct RecoverTiles : PassWrapper<RecoverTiles, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RecoverTiles)

  explicit RecoverTiles(const RecoverOptions &options) { threads = options.threads.value_or(0); }
  RecoverTiles(const RecoverTiles &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "recover-tiles"; }
  StringRef getDescription() const override { return "Recover a tile program from per-thread IR"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, thread::ThreadDialect, tile::TileDialect>();
  }

  void runOnOperation() override {
    for (auto function : llvm::make_early_inc_range(getOperation().getOps<func::FuncOp>())) {
      if (!function.isPublic())
        continue;
      auto recorded = function->getAttrOfType<IntegerAttr>(meaning::threadsName);
      try {
        triage(function);
        if (failed(meaning::inlineCalls(function)))
          return signalPassFailure();
        bypassSlowPaths(function.getBody());
        if (threads || recorded)
          recoverWith(function, threads ? threads : recorded.getInt());
        else
          recoverInferringThreads(function);
      } catch (const Decline &decline) {
        (void)emitDecline(function, decline);
        return signalPassFailure();
      }
      function.erase();
    }
    for (Operation &rest : llvm::make_early_inc_range(*getOperation().getBody()))
      if (llvm::isa<func::FuncOp, thread::DataOp>(rest))
        rest.erase();
  }

  Option<unsigned> threads{*this, "threads", llvm::cl::desc("The size of the original's block")};
};
} // namespace

std::unique_ptr<Pass> resass::createRecoverTiles(const RecoverOptions &options) {
  return std::make_unique<RecoverTiles>(options);
}

OwningOpRef<ModuleOp> resass::liftForRecovery(MLIRContext *context, const Cubin &cubin,
                                              const Function &kernel) {
  return cubin.elf.find(".nv.constant2." + kernel.name)
             ? sass::liftWithData(context, cubin, &kernel)
             : sass::liftFunction(context, cubin, kernel);
}

void resass::checkOptions(const RecoverOptions &options) {
  if (options.threads && !isBlockSize(*options.threads))
    throw InputError("the number of threads must be a multiple of 32, from 32 to 1024");
}

void resass::recoverTileProgram(ModuleOp module, const RecoverOptions &options,
                                const StageCallback &onStage) {
  checkOptions(options);
  auto run = [&](StringRef stage, std::unique_ptr<Pass> pass) {
    PassManager manager(module.getContext());
    manager.addPass(std::move(pass));
    runOrThrow(module.getContext(), [&] { return manager.run(module); });
    if (onStage)
      onStage(stage, module);
  };
  for (auto function : module.getOps<sass::FunctionOp>())
    if (auto built = Architecture::parse(function.getArchitecture());
        built && !built->isConvertible())
      built->decline();
  run("thread", meaning::createSassToThread());
  run("tile", createRecoverTiles(options));
}

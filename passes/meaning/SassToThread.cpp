// Translates control flow, and hands each other instruction to its meaning.

#include "dialects/support/Witness.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "passes/meaning/Context.h"
#include "passes/meaning/Meaning.h"
#include "llvm/ADT/PostOrderIterator.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

static void applyMeaning(Context &context) {
  static const Meanings meanings = [] {
    Meanings all;
    for (auto add : {addIntegerMeanings, addLogicMeanings, addFloatMeanings, addMemoryMeanings,
                     addWarpMeanings})
      add(all);
    return all;
  }();
  StringRef name = context.instruction.mnemonic->name;
  auto meaning = meanings.lookup(name);
  if (!meaning && name.starts_with("U"))
    meaning = meanings.lookup(name.drop_front());
  if (!meaning)
    throw Decline("unsupported-instruction", "resass has no meaning for " + name.str() + ".",
                  context.instruction.address);
  meaning(context);
}

namespace {

class FunctionTranslator {
public:
  FunctionTranslator(sass::FunctionOp source, func::FuncOp target)
      : translation(source), target(target), builder(source.getContext()) {}

  void translate() {
    translation.source.walk([&](sass::InstructionOp op) {
      if (op.getInstruction().mnemonic->name == "LDGDEPBAR")
        translation.copyScoreboards |= 1U << op.getInstruction().control.writeBarrier;
    });
    Block &entry = translation.source.getBody().front();
    auto order = llvm::to_vector(llvm::ReversePostOrderTraversal<Block *>(&entry));
    for (Block *block : order)
      createBlock(*block);
    for (Block *block : order) {
      builder.setInsertionPointToEnd(blocks.at(block));
      for (Operation &op : *block)
        translateOp(&op);
    }
    for (Block &block : llvm::reverse(target.getBody()))
      for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
        if (isOpTriviallyDead(&op))
          op.erase();
  }

private:
  void createBlock(Block &source) {
    Block *block = blocks[&source] = builder.createBlock(&target.getBody(), target.getBody().end());
    Location location = source.front().getLoc();
    for (Value argument : source.getArguments()) {
      Type type = builder.getIntegerType(
          cast<sass::RegisterType>(argument.getType()).isPredicate() ? 1 : 32);
      Operation *reader = argument.use_empty() ? &source.front() : *argument.user_begin();
      translation.values[argument] =
          source.isEntryBlock()
              ? builder.create<thread::UndefinedOp>(reader->getLoc(), type).getResult()
              : Value(block->addArgument(type, location));
    }
  }

  SmallVector<Value> translated(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return translation.values.at(value); });
  }

  void translateOp(Operation *op) {
    if (auto next = dyn_cast<sass::FallthroughOp>(op)) {
      builder.create<cf::BranchOp>(op->getLoc(), blocks.at(next.getNext()),
                                   translated(next.getArguments()));
      return;
    }
    auto instruction = dyn_cast<sass::InstructionOp>(op);
    if (!instruction)
      throw Decline("unsupported-instruction", "Control runs past the end of the function.",
                    op->getPrevNode()
                        ? std::optional(witnessAddresses(op->getPrevNode()->getLoc()).front())
                        : std::nullopt);
    Context context(translation, instruction, builder);
    if (op->hasTrait<OpTrait::IsTerminator>()) {
      translateTerminator(context, instruction);
    } else if (instruction.getGuard() || !context.instruction.guardInverted) {
      applyMeaning(context);
    } else {
      // Guarded by !PT, so never executed.
      for (unsigned slot = 0; slot < context.instruction.operands.size(); ++slot)
        for (auto [result, old] :
             llvm::zip(instruction.getWritten(slot), instruction.getOldValues(slot)))
          translation.values[result] = translation.values.lookup(old);
      return;
    }
    context.finish();
  }

  void translateTerminator(Context &context, sass::InstructionOp op) {
    isa::Flow flow = context.instruction.mnemonic->flow;
    bool isJump = llvm::isa<sass::JumpOp>(op.getOperation());
    if (isJump)
      context.takeAll({"REL", "NOINC"});
    else if ((flow != isa::Flow::Branch && flow != isa::Flow::Exit) || context.has("u"))
      context.decline("this kind of target");
    Block *taken = nullptr;
    SmallVector<Value> arguments;
    if (flow == isa::Flow::Exit) {
      OpBuilder::InsertionGuard keep(builder);
      taken = builder.createBlock(&target.getBody(), target.getBody().end());
      builder.create<func::ReturnOp>(op.getLoc());
    } else {
      sass::Edge edge = op.getTakenEdges().front();
      taken = blocks.at(edge.block);
      arguments = translated(edge.arguments);
    }
    std::optional<sass::Edge> next = op.getNextEdge();
    if (!next) {
      context.create<cf::BranchOp>(taken, arguments);
      return;
    }
    Value condition = context.createOrFold<arith::AndIOp>(context.guard(), context.predicate("pp"));
    context.create<cf::CondBranchOp>(condition, taken, arguments, blocks.at(next->block),
                                     translated(next->arguments));
  }

  Translation translation;
  func::FuncOp target;
  OpBuilder builder;
  DenseMap<Block *, Block *> blocks;
};

struct SassToThread : PassWrapper<SassToThread, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SassToThread)

  StringRef getArgument() const override { return "sass-to-thread"; }
  StringRef getDescription() const override { return "Give machine instructions their meaning"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect,
                    math::MathDialect, NVVM::NVVMDialect, thread::ThreadDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<sass::FunctionOp> sources;
    module.walk([&](sass::FunctionOp source) { sources.push_back(source); });
    for (sass::FunctionOp source : sources) {
      try {
        translate(source, module);
      } catch (const Decline &decline) {
        (void)emitDecline(source, decline);
        return signalPassFailure();
      }
    }
    for (Operation &op : llvm::make_early_inc_range(*module.getBody()))
      if (llvm::isa<sass::SassDialect>(op.getDialect()))
        op.erase();
  }

  static void translate(sass::FunctionOp source, ModuleOp module) {
    if (!source.getKernel())
      throw Decline("not-a-kernel", "This is a device function, which can't be launched.");
    auto builder = OpBuilder::atBlockEnd(module.getBody());
    auto target = builder.create<func::FuncOp>(source.getLoc(), source.getSymbol(),
                                               builder.getFunctionType({}, {}));
    target->setAttr(paramBytesName, builder.getI32IntegerAttr(source.getParameterBytes()));
    auto threads =
        source.getRequiredThreads() ? source.getRequiredThreads() : source.getMaxThreads();
    if (threads && threads->size() == 3 && (*threads)[1] == 1 && (*threads)[2] == 1)
      target->setAttr(threadsName, builder.getI32IntegerAttr(threads->front()));
    FunctionTranslator(source, target).translate();
  }
};

} // namespace

std::unique_ptr<Pass> meaning::createSassToThread() { return std::make_unique<SassToThread>(); }

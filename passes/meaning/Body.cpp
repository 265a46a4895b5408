// Translates a routine's control flow, and hands each other instruction to its meaning.

#include "dialects/support/Witness.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "passes/meaning/Async.h"
#include "passes/meaning/Routines.h"
#include "llvm/ADT/PostOrderIterator.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

static void applyMeaning(Context &context) {
  static const Meanings meanings = [] {
    Meanings all;
    for (auto add :
         {addIntegerMeanings, addLogicMeanings, addBitMeanings, addFloatMeanings, addHalfMeanings,
          addConversionMeanings, addMatrixMeanings, addMemoryMeanings, addAtomicMeanings,
          addTextureMeanings, addWarpMeanings, addSynchronizationMeanings, addAsyncBarrierMeanings,
          addAsyncCopyMeanings, addAsyncProductMeanings})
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

/// .U needs the condition in all active lanes, and .U.ANY in one. .DIV and .CONV ask whether the
/// lanes of a mask are together.
static Value branchCondition(Context &c) {
  Value condition = c.both(c.guard(), c.predicate("pp"));
  if (std::optional<unsigned> test = c.takeOneOf({"DIV", "CONV"})) {
    Value diverged =
        c.create<thread::DivergedOp>(c.has("u") ? c.integer("u") : c.constant(-1), condition);
    return *test ? c.invert(diverged) : diverged;
  }
  if (!c.take("U"))
    return condition;
  condition = c.both(condition, c.predicate("u"));
  bool any = c.take("ANY");
  return c.compare(any ? arith::CmpIPredicate::ne : arith::CmpIPredicate::eq,
                   c.create<thread::BallotOp>(any ? condition : c.invert(condition)),
                   c.constant(0));
}

namespace {
class BodyTranslator {
public:
  BodyTranslator(Routines &routines, Block *entry, const Routine &routine)
      : routines(routines), entry(entry), routine(routine),
        body(func::FuncOp(routine.function).getBody()),
        translation{cast<sass::FunctionOp>(entry->getParentOp()), routines.image,
                    routines.options.wholeValues},
        builder(body.getContext()) {}

  void translate() {
    translation.source.walk([&](sass::InstructionOp op) {
      const isa::Instruction &instruction = op.getInstruction();
      if (instruction.mnemonic->name == "LDGDEPBAR")
        translation.copyScoreboards |= 1U << instruction.control.writeBarrier;
      if (instruction.mnemonic->name == "UTMACMDFLUSH")
        translation.bulkStoreScoreboards |= 1U << instruction.control.readBarrier;
      translation.electsLanes |= instruction.mnemonic->name == "ELECT";
      const isa::Operand *special = instruction.find("sr");
      translation.readsClusterChoice |= special && special->name == "SR_CgaSize";
    });
    auto order = llvm::to_vector(llvm::ReversePostOrderTraversal<Block *>(entry));
    for (Block *block : order)
      createBlock(*block);
    for (Block *block : order) {
      builder.setInsertionPointToEnd(blocks.at(block));
      for (Operation &op : *block)
        translateOp(&op);
    }
    if (!body.front().hasNoPredecessors())
      prependEntry();
    useBetterValues();
    for (Block &block : llvm::reverse(body))
      for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
        if (isOpTriviallyDead(&op))
          op.erase();
  }

private:
  bool isKernel() { return entry->isEntryBlock() && translation.source.getKernel(); }

  void createBlock(Block &source) {
    Block *block = blocks[&source] = builder.createBlock(&body, body.end());
    Location location = source.front().getLoc();
    for (Value argument : source.getArguments()) {
      Type type = typeOfRegister(argument.getType());
      Operation *reader = argument.use_empty() ? &source.front() : *argument.user_begin();
      translation.values[argument] =
          &source == entry && isKernel()
              ? builder.create<thread::UndefinedOp>(reader->getLoc(), type).getResult()
              : Value(block->addArgument(type, location));
    }
  }

  /// For a subroutine that begins with a loop.
  void prependEntry() {
    Block *head = &body.front();
    Location location = head->front().getLoc();
    Block *first = builder.createBlock(head, head->getArgumentTypes(),
                                       SmallVector<Location>(head->getNumArguments(), location));
    builder.create<cf::BranchOp>(location, head, first->getArguments());
  }

  void useBetterValues() {
    for (auto [value, better] : translation.betterValues) {
      Operation *definition = better.getDefiningOp();
      if (value.getParentBlock() == definition->getBlock())
        value.replaceUsesWithIf(better, [&](OpOperand &use) {
          return use.getOwner()->getBlock() != definition->getBlock() ||
                 definition->isBeforeInBlock(use.getOwner());
        });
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
      return translateEnd(op);
    Context context(translation, instruction, builder);
    if (op->hasTrait<OpTrait::IsTerminator>()) {
      translateTerminator(context);
    } else if (!instruction.getGuard() && context.instruction.guardInverted) {
      // Guarded by !PT, so never executed.
      for (unsigned slot = 0; slot < context.instruction.operands.size(); ++slot)
        for (auto [result, old] :
             llvm::zip(instruction.getWritten(slot), instruction.getOldValues(slot)))
          translation.values[result] = translation.values.lookup(old);
      return;
    } else if (context.instruction.mnemonic->flow == isa::Flow::Call) {
      routines.call(context);
    } else {
      applyMeaning(context);
    }
    context.finish();
    if (translation.wholeValues && context.instruction.mnemonic->flow == isa::Flow::Next)
      for (Value result : op->getResults())
        if (isGeneralRegister(result.getType(), stackRegister))
          context.create<thread::ReserveStackOp>(translation.values.at(result));
    builder.setInsertionPointToEnd(context.getInsertionBlock());
  }

  /// Code may end after a trap, or after a call that never returns.
  void translateEnd(Operation *end) {
    auto last = dyn_cast_or_null<sass::InstructionOp>(end->getPrevNode());
    if (!last || (last.getInstruction().mnemonic->name != "BPT" &&
                  last.getInstruction().mnemonic->flow != isa::Flow::Call))
      throw Decline("unsupported-instruction", "Control runs past the end of the function.",
                    last ? std::optional(last.getInstruction().address) : std::nullopt);
    Context context(translation, last, builder);
    context.create<thread::TrapOp>(context.constant(1, 1));
    createReturn(context, {});
  }

  void createReturn(Context &c, ValueRange handed) {
    c.create<func::ReturnOp>(llvm::map_to_vector(routine.results, [&](Type reg) -> Value {
      auto found = llvm::find_if(handed, [&](Value value) { return value.getType() == reg; });
      return found != handed.end() ? translation.values.at(*found)
                                   : c.create<thread::UndefinedOp>(typeOfRegister(reg));
    }));
  }

  /// A block for what a terminator does when it is taken, unless that is just to branch.
  Block *createTakenBlock(Context &c) {
    OpBuilder::InsertionGuard keep(c);
    Block *block = c.createBlock(&body, body.end());
    isa::Flow flow = c.instruction.mnemonic->flow;
    if (flow == isa::Flow::IndirectBranch) {
      createSwitch(c);
    } else if (flow == isa::Flow::Return && !isKernel()) {
      c.takeAll({"REL", "ABS", "NODEC"});
      createReturn(c, c.op.getImplicitSources());
    } else if (c.instruction.mnemonic->name == "EXIT") {
      if (!isKernel())
        c.create<thread::ExitOp>();
      createReturn(c, {});
    } else {
      c.decline("this kind of target");
    }
    return block;
  }

  void createSwitch(Context &c) {
    SmallVector<sass::Edge, 1> edges = c.op.getTakenEdges();
    if (edges.empty() || !StringRef(c.instruction.mnemonic->name).starts_with("BRX"))
      c.decline("no table of its targets");
    Value target = c.add(c.rawWords("a", 2).front(), c.constant(c.operand("target").value));
    SmallVector<int32_t> addresses;
    SmallVector<Block *> successors;
    SmallVector<SmallVector<Value>> arguments;
    for (const sass::Edge &edge : edges) {
      if (llvm::is_contained(successors, blocks.at(edge.block)))
        continue;
      addresses.push_back(
          static_cast<int32_t>(witnessAddresses(edge.block->front().getLoc()).at(0)));
      successors.push_back(blocks.at(edge.block));
      arguments.push_back(translated(edge.arguments));
    }
    // The table lists every target, so the last one needs no test.
    SmallVector<ValueRange> ranges(arguments.begin(), arguments.end());
    c.create<cf::SwitchOp>(target, successors.back(), ranges.back(),
                           ArrayRef(addresses).drop_back(), ArrayRef(successors).drop_back(),
                           ArrayRef(ranges).drop_back());
  }

  void translateTerminator(Context &c) {
    bool isJump = llvm::isa<sass::JumpOp>(c.op.getOperation());
    if (isJump)
      c.takeAll({"REL", "NOINC"});
    Block *taken = nullptr;
    SmallVector<Value> arguments;
    if (isJump ||
        (c.instruction.mnemonic->flow == isa::Flow::Branch && !c.op.getTakenEdges().empty())) {
      sass::Edge edge = c.op.getTakenEdges().front();
      taken = blocks.at(edge.block);
      arguments = translated(edge.arguments);
    } else {
      taken = createTakenBlock(c);
    }
    Value condition = branchCondition(c);
    if (std::optional<sass::Edge> next = c.op.getNextEdge())
      c.create<cf::CondBranchOp>(condition, taken, arguments, blocks.at(next->block),
                                 translated(next->arguments));
    else
      c.create<cf::BranchOp>(taken, arguments);
  }

  Routines &routines;
  Block *entry;
  const Routine &routine;
  Region &body;
  Translation translation;
  OpBuilder builder;
  DenseMap<Block *, Block *> blocks;
};
} // namespace

void meaning::translateBody(Routines &routines, Block *entry, const Routine &routine) {
  BodyTranslator(routines, entry, routine).translate();
}

#include "dialects/sass/Lift.h"

#include "dialects/sass/Image.h"
#include "dialects/sass/Verify.h"
#include "dialects/support/Witness.h"
#include "lifter/flow/Code.h"
#include "lifter/flow/Ssa.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace resass;
using namespace resass::sass;

namespace {
/// Fills a function's body, walking the dominator tree with the value that each register holds.
class BodyLifter {
public:
  BodyLifter(FunctionOp op, const Cubin &cubin, const Function &function,
             const flow::RegisterSet &foreign)
      : builder(op.getContext()), arch(op.getArch()), code(flow::decodeFunction(arch, function)),
        control(flow::analyzeControlFlow(function, code, foreign)),
        plan(flow::planSsa(code, control)), opNames(isa::allMnemonics().size()) {
    for (flow::RegisterId id = 0; id < flow::registerCount; ++id)
      types[id] = builder.getType<RegisterType>(id);
    for (const elf::Relocation &relocation : function.relocations)
      relocations[relocation.offset / instructionBytes] =
          relocation.symbol < cubin.symbols.size() ? cubin.symbols[relocation.symbol].name : "";
    for (auto [block, arguments] : llvm::zip(control.blocks, plan.arguments)) {
      blocks.push_back(&op.getBody().emplaceBlock());
      Location location = locationOf(block.begin);
      flow::forEachRegister(
          arguments, [&](flow::RegisterId id) { blocks.back()->addArgument(types[id], location); });
    }
  }

  void run() {
    // Each entry is a block, and how much of the history holds at the end of its parent.
    std::vector<std::pair<uint32_t, size_t>> pending;
    for (uint32_t root : plan.roots)
      pending.emplace_back(root, 0);
    while (!pending.empty()) {
      auto [block, depth] = pending.back();
      pending.pop_back();
      for (; history.size() > depth; history.pop_back())
        holds[history.back().first] = history.back().second;
      liftBlock(block);
      for (uint32_t child : plan.children[block])
        pending.emplace_back(child, history.size());
    }
  }

private:
  Location locationOf(uint32_t index) {
    return witness(builder.getContext(), index * instructionBytes);
  }

  void define(ValueRange values) {
    for (Value value : values) {
      flow::RegisterId id = cast<RegisterType>(value.getType()).getId();
      history.emplace_back(id, std::exchange(holds[id], value));
    }
  }

  /// Appends the values that `successor` takes, and returns their number.
  int32_t forward(uint32_t successor, SmallVectorImpl<Value> &operands) {
    for (Type type : blocks[successor]->getArgumentTypes())
      operands.push_back(holds[cast<RegisterType>(type).getId()]);
    return blocks[successor]->getNumArguments();
  }

  void liftBlock(uint32_t number) {
    const flow::Block &block = control.blocks[number];
    builder.setInsertionPointToEnd(blocks[number]);
    define(blocks[number]->getArguments());
    bool isTerminated = block.ending == flow::Block::Ending::Terminator;
    for (uint32_t i = block.begin; i < block.end; ++i)
      liftInstruction(i, isTerminated && i + 1 == block.end ? &block : nullptr);
    if (isTerminated)
      return;
    Location location = locationOf(block.end ? block.end - 1 : 0);
    if (block.ending == flow::Block::Ending::End) {
      builder.create<EndOp>(location);
      return;
    }
    SmallVector<Value> arguments;
    forward(number + 1, arguments);
    builder.create<FallthroughOp>(location, arguments, blocks[number + 1]);
  }

  OperationName nameOf(const isa::Mnemonic &mnemonic, bool isTerminator) {
    if (isTerminator && mnemonic.flow == isa::Flow::Call)
      return {JumpOp::getOperationName(), builder.getContext()};
    std::optional<OperationName> &name = opNames[mnemonic.index];
    if (!name)
      name.emplace(opNameOf(mnemonic), builder.getContext());
    return *name;
  }

  /// `ended` is the block whose terminator this is, if any.
  void liftInstruction(uint32_t index, const flow::Block *ended) {
    const isa::Instruction &instruction = code[index];
    OperationState state(locationOf(index), nameOf(*instruction.mnemonic, ended));
    auto read = [&](flow::RegisterId id) { state.operands.push_back(holds[id]); };
    auto write = [&](flow::RegisterId id) { state.types.push_back(types[id]); };
    flow::forEachInput(instruction, read);
    flow::forEachWritten(instruction, write);
    if (auto handover = control.handovers.find(index); handover != control.handovers.end()) {
      flow::forEachRegister(handover->second.reads, read);
      flow::forEachRegister(handover->second.writes, write);
    }
    state.addAttribute(instructionName, builder.getAttr<InstructionAttr>(arch, instruction));
    if (auto relocation = relocations.find(index); relocation != relocations.end())
      state.addAttribute(attribute::relocation, builder.getStringAttr(relocation->second));
    else if (control.returnAddresses.contains(index))
      state.addAttribute(attribute::returnAddress, builder.getUnitAttr());
    else if (control.instructionAddresses.contains(index))
      state.addAttribute(attribute::instructionAddress, builder.getUnitAttr());
    if (ended && !ended->successors.empty()) {
      SmallVector<int32_t> segments{static_cast<int32_t>(state.operands.size())};
      for (uint32_t successor : ended->successors) {
        state.addSuccessors(blocks[successor]);
        segments.push_back(forward(successor, state.operands));
      }
      state.addAttribute(attribute::segments, builder.getDenseI32ArrayAttr(segments));
    }
    define(builder.create(state)->getResults());
  }

  OpBuilder builder;
  isa::Arch arch;
  std::vector<isa::Instruction> code;
  flow::ControlFlow control;
  flow::SsaPlan plan;
  std::map<uint64_t, std::string_view> relocations;

  StringAttr instructionName = builder.getStringAttr(attribute::instruction);
  std::vector<std::optional<OperationName>> opNames;
  std::array<Type, flow::registerCount> types;
  std::vector<Block *> blocks;
  std::array<Value, flow::registerCount> holds;
  /// What each definition replaced.
  std::vector<std::pair<flow::RegisterId, Value>> history;
};
} // namespace

static FunctionOp appendFunction(ModuleOp module, const Cubin &cubin, const Function &function,
                                 const flow::RegisterSet &foreign = {}) {
  OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
  auto dimensions = [&](const std::optional<Function::Dimensions> &sizes) {
    return sizes ? builder.getDenseI32ArrayAttr(SmallVector<int32_t>(sizes->begin(), sizes->end()))
                 : nullptr;
  };
  auto op = builder.create<FunctionOp>(
      witness(module.getContext(), 0), function.name, cubin.architecture.name(), formatVersion,
      function.isKernel, function.registers, function.parameterBase, function.parameterBytes,
      function.sharedBytes, function.stackBytes, dimensions(function.requiredThreads),
      dimensions(function.maxThreads), builder.getI32IntegerAttr(function.section));
  BodyLifter(op, cubin, function, foreign).run();
  // The compiler may know more about its hardware than the verifier does.
  forEachHazard(op, [&](InstructionOp reader, const flow::Hazard &) {
    reader->setAttr(attribute::unchecked, builder.getUnitAttr());
  });
  return op;
}

static OwningOpRef<ModuleOp> createModule(MLIRContext *context, const Cubin &cubin) {
  flow::archOf(cubin.architecture);
  context->loadDialect<SassDialect>();
  return ModuleOp::create(UnknownLoc::get(context));
}

OwningOpRef<ModuleOp> sass::liftFunction(MLIRContext *context, const Cubin &cubin,
                                         const Function &function) {
  OwningOpRef<ModuleOp> module = createModule(context, cubin);
  appendFunction(*module, cubin, function);
  return module;
}

OwningOpRef<ModuleOp> sass::liftImage(MLIRContext *context, const Cubin &cubin,
                                      const Function *only) {
  OwningOpRef<ModuleOp> module = createModule(context, cubin);
  elf::Layout layout(cubin.elf);
  for (const Function &function : cubin.functions)
    if (!only || &function == only) {
      appendFunction(*module, cubin, function);
      layout.sections[function.section].contents.clear();
    }
  appendImage(*module, layout);
  return module;
}

/// A function may pass on an argument or a result without mentioning its register.
static flow::RegisterSet registersOfCallees(const Cubin &cubin,
                                            ArrayRef<const Function *> functions) {
  constexpr unsigned firstArgument = 4, driverArguments = 10;
  flow::RegisterSet registers;
  auto add = [&](flow::RegisterId id) { registers.set(id); };
  for (const Function *function : functions) {
    if (function->isKernel)
      continue;
    flow::forEachRegister(isa::Register{isa::RegisterFile::R, firstArgument, driverArguments}, add);
    for (const isa::Instruction &instruction :
         flow::decodeFunction(flow::archOf(cubin.architecture), *function)) {
      flow::forEachRead(instruction, add);
      flow::forEachWritten(instruction, add);
    }
  }
  return registers;
}

OwningOpRef<ModuleOp> sass::liftWithData(MLIRContext *context, const Cubin &cubin,
                                         ArrayRef<const Function *> functions) {
  OwningOpRef<ModuleOp> module = createModule(context, cubin);
  flow::RegisterSet foreign = registersOfCallees(cubin, functions);
  for (const Function *function : functions)
    appendFunction(*module, cubin, *function, foreign);
  elf::Layout layout(cubin.elf);
  for (const Function &function : cubin.functions)
    layout.sections[function.section].contents.clear();
  appendImage(*module, layout);
  return module;
}

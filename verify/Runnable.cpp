#include "verify/Runnable.h"

#include "lifter/flow/Code.h"
#include "lifter/flow/GroupProducts.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "passes/meaning/Meaning.h"
#include "support/Error.h"

#include <format>

using namespace resass;
using namespace resass::verify;

static std::optional<machine::Dimensions> requiredCluster(const Cubin &cubin,
                                                          const Function &function) {
  for (const elf::Section &section : cubin.elf.sections)
    if (section.title == ".nv.info." + function.name)
      for (const info::Record &record : info::readRecords(section.contents))
        if (record.attribute == info::ClusterSize)
          return machine::Dimensions{record.word(0), record.word(1), record.word(2)};
  return std::nullopt;
}

Runnable::Runnable(mlir::MLIRContext *context, const Cubin &cubin, const Function &function)
    : cubin(cubin), function(function), cluster(requiredCluster(cubin, function)) {
  try {
    module = meaning::translateKernels(context, cubin, &function);
    auto kernel = module->lookupSymbol<mlir::func::FuncOp>(function.name);
    program.emplace(kernel);
    staticSharedBytes = kernel->getAttrOfType<mlir::IntegerAttr>(meaning::sharedEndName).getInt();
    // Per-thread IR has no registers, so running it can't show this fault.
    if (flow::archOf(cubin.architecture) == isa::Arch::Sm90a) {
      std::vector<isa::Instruction> code = flow::decodeFunction(isa::Arch::Sm90a, function);
      if (auto use = flow::findEarlyUse(flow::analyzeControlFlow(function, code), code))
        registerFault = {machine::Fault::Kind::Unawaited, use->message, use->address,
                         use->productAddress};
    }
  } catch (Decline &decline) {
    flow::addInstructionText(cubin, function, decline);
    throw;
  }
}

static void checkLaunch(const machine::Launch &launch, uint32_t staticSharedBytes,
                        const Function &function) {
  constexpr uint64_t maxThreads = 1024, maxBlocks = 16;
  auto volume = [](machine::Dimensions size) { return __uint128_t{size[0]} * size[1] * size[2]; };
  machine::Dimensions cluster = launch.cluster.value_or(machine::Dimensions{1, 1, 1});
  if (volume(launch.block) > (function.maxThreads ? volume(*function.maxThreads) : maxThreads) ||
      volume(launch.block) > maxThreads ||
      launch.block != function.requiredThreads.value_or(launch.block))
    throw InputError(function.name + " can't be launched with a block of this size");
  if (uint64_t{staticSharedBytes} + launch.dynamicSharedBytes > Runnable::maxSharedEnd)
    throw InputError(function.name + " can't be launched with this much shared memory");
  for (unsigned axis = 0; axis < 3; ++axis)
    if (!cluster[axis] || launch.grid[axis] % cluster[axis] || volume(cluster) > maxBlocks)
      throw InputError(function.name + " needs a grid of whole clusters");
}

machine::Outcome Runnable::run(machine::Launch launch, machine::GlobalMemory &memory) const {
  if (registerFault)
    return {{*registerFault}};
  if (cluster)
    launch.cluster = cluster;
  checkLaunch(launch, staticSharedBytes, function);
  // ptxas counts on the unit of allocation, and widens loads past a variable's end.
  launch.sharedBytes = llvm::alignTo(staticSharedBytes + launch.dynamicSharedBytes, 128);
  launch.registers = llvm::alignTo(function.registers, 8);
  return machine::run(*program, launch, memory);
}

std::string Runnable::instruction(uint32_t address) const {
  if (address >= function.code.size())
    return "an instruction of another function";
  return std::format("/*{:04x}*/ {}", address,
                     flow::instructionText(flow::archOf(cubin.architecture), function, address));
}

std::string Runnable::describe(const machine::Fault &fault) const {
  std::string text = std::format("[{}]", fault.name());
  if (auto place = fault.place)
    text += std::format(" in warp {} of block ({}, {}, {})", place->warp, place->block[0],
                        place->block[1], place->block[2]);
  text += ": " + fault.sentence;
  for (uint32_t address : {fault.instruction, fault.otherInstruction})
    if (address != machine::noInstruction)
      text += "\n  " + instruction(address);
  return text;
}

machine::GlobalMemory verify::memoryOf(const cases::Case &launch) {
  machine::GlobalMemory memory;
  for (const cases::Buffer &buffer : launch.buffers)
    memory.add(buffer.name, buffer.initialContents(), buffer.variable);
  return memory;
}

cases::Results verify::resultsOf(const cases::Case &launch, const machine::GlobalMemory &memory) {
  cases::Results results;
  for (size_t i = 0; i < launch.buffers.size(); ++i)
    results.push_back(memory.buffers[i].bytes);
  return results;
}

machine::Launch verify::launchOf(const cases::Case &launch, const Function &kernel) {
  auto addresses =
      llvm::map_to_vector(llvm::seq(launch.buffers.size()), machine::GlobalMemory::addressOf);
  return {.grid = launch.grid,
          .block = launch.block,
          .params = cases::packParameters(launch, kernel, addresses),
          .dynamicSharedBytes = launch.dynamicSharedBytes};
}

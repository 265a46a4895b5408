#include "tests/models/Evaluate.h"

#include "dialects/sass/Lift.h"
#include "dialects/support/Witness.h"
#include "passes/meaning/Meaning.h"
#include "tests/models/Commands.h"
#include "verify/machine/Machine.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"

namespace resass::probe {

template <typename Range>
static std::vector<uint8_t> bytesOf(const Range &range) {
  auto *first = reinterpret_cast<const uint8_t *>(range.data());
  return {first, first + range.size() * sizeof(range[0])};
}

static std::vector<uint32_t> execute(mlir::ModuleOp lifted, const meaning::Options &options,
                                     const Probe &probe, unsigned blocks,
                                     std::span<const uint32_t> inputs) {
  mlir::OwningOpRef<mlir::ModuleOp> module = lifted.clone();
  mlir::PassManager passes(lifted.getContext());
  passes.addPass(meaning::createSassToThread(options));
  runOrThrow(lifted.getContext(), [&] { return passes.run(*module); });

  std::vector<uint32_t> results(size_t{blocks} * blockThreads * probe.resultWords());
  machine::GlobalMemory memory;
  std::array parameters = {memory.add("inputs", bytesOf(inputs)),
                           memory.add("results", bytesOf(results)), makeConstant(probe)};
  machine::Launch launch = {.grid = {blocks, 1, 1},
                            .block = {blockThreads, 1, 1},
                            .params = bytesOf(parameters),
                            .sharedBytes = sharedBase + 4 * sharedWords * blockThreads};
  machine::Program program(*module->getOps<mlir::func::FuncOp>().begin());
  for (const machine::Fault &fault : machine::run(program, launch, memory).faults) {
    if (!fault.isVerdict())
      throw Decline("unsupported-instruction", fault.sentence);
    throw std::logic_error(fault.sentence);
  }
  llvm::copy(memory.buffers[1].bytes, reinterpret_cast<uint8_t *>(results.data()));
  return results;
}

std::vector<uint32_t> evaluate(const Probe &probe, unsigned blocks) {
  static mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  std::vector<uint8_t> bytes = buildCubin(probe);
  Cubin cubin(bytes);
  // What is left of the host's code is never reached, and lifting it would take most of the time.
  Function function = cubin.functions.front();
  function.code = function.code.first(buildKernel(probe).size() * instructionBytes);
  mlir::OwningOpRef<mlir::ModuleOp> lifted = sass::liftFunction(&context, cubin, function);
  std::vector<uint32_t> inputs = makeInputs(probe, blocks);
  std::vector<uint32_t> results = execute(*lifted, {}, probe, blocks, inputs);
  if (execute(*lifted, {.wholeValues = true}, probe, blocks, inputs) != results)
    throw std::logic_error("Its meanings for recovery and for recompiling differ.");
  return results;
}

} // namespace resass::probe

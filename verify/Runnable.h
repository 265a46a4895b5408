// A kernel of a cubin, lifted and ready to run on the CPU.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "verify/cases/Compare.h"
#include "verify/machine/Machine.h"

namespace resass::verify {

class Runnable {
public:
  /// Of a Hopper block, with the part that the system reserves.
  static constexpr uint32_t maxSharedEnd = 228 << 10;

  /// Throws Decline, with the instruction's text. The cubin must outlive this.
  Runnable(mlir::MLIRContext *context, const Cubin &cubin, const Function &function);

  /// Fills in what the cubin records about the launch: shared memory, registers and clusters.
  /// Throws InputError for a launch that the driver would reject.
  machine::Outcome run(machine::Launch launch, machine::GlobalMemory &memory) const;

  /// The dynamic shared memory that reaches up to the address `end`.
  uint32_t dynamicBytesUpTo(uint32_t end) const { return end - std::min(end, staticSharedBytes); }

  /// Such as "/*0150*/ @P0 EXIT ;".
  std::string instruction(uint32_t address) const;
  /// A few lines: the kind, the place, the sentence and the instructions.
  std::string describe(const machine::Fault &fault) const;

  const Cubin &cubin;
  const Function &function;

private:
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::optional<machine::Program> program;
  std::optional<machine::Fault> registerFault;
  uint32_t staticSharedBytes = 0;
  std::optional<machine::Dimensions> cluster;
};

/// One buffer for each of the case's, in order, with its initial contents.
machine::GlobalMemory memoryOf(const cases::Case &launch);
cases::Results resultsOf(const cases::Case &launch, const machine::GlobalMemory &memory);
/// The case's own launch of `kernel`, for that memory. Throws InputError.
machine::Launch launchOf(const cases::Case &launch, const Function &kernel);

} // namespace resass::verify

#include "dialects/thread/Machine.h"

#include "mlir/IR/Builders.h"

#include "dialects/thread/MachineEnums.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/thread/MachineOps.cpp.inc"

/// Reading a clock counts as a write, so that two readings never merge.
void resass::thread::SpecialOp::getEffects(
    llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance> &effects) {
  effects.emplace_back(mlir::MemoryEffects::Read::get());
  if (getName().starts_with("clock") || getName().starts_with("globaltimer"))
    effects.emplace_back(mlir::MemoryEffects::Write::get());
}

void resass::thread::ThreadDialect::registerMachineOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/thread/MachineOps.cpp.inc"
      >();
}

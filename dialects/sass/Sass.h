// The sass dialect. Instructions are handled through the interface `InstructionOp`, which
// SassBase.td documents, so the classes of the single ops are not declared here.
#pragma once

#include "lifter/flow/Registers.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace resass::sass {

/// The version of the textual format, stated by every function and image.
inline constexpr uint32_t formatVersion = 1;

/// The address of an instruction that was added after lifting.
inline constexpr uint32_t noAddress = UINT32_MAX;

/// The names of an instruction op's attributes.
namespace attribute {
inline constexpr llvm::StringLiteral instruction = "instruction";
inline constexpr llvm::StringLiteral segments = "segments";
/// The symbol whose address the linker or loader puts into the instruction.
inline constexpr llvm::StringLiteral relocation = "relocation";
/// The immediate is the address at which a subroutine returns.
inline constexpr llvm::StringLiteral returnAddress = "return_address";
/// The immediate is the address of an instruction, from which the code computes another.
inline constexpr llvm::StringLiteral instructionAddress = "instruction_address";
/// The verifier doesn't ask that this instruction wait for its sources.
inline constexpr llvm::StringLiteral unchecked = "unchecked";
} // namespace attribute

class InstructionAttr;

/// A successor, and the values for its arguments.
struct Edge {
  mlir::Block *block;
  mlir::OperandRange arguments;
};

struct GlobalMemory : mlir::SideEffects::Resource::Base<GlobalMemory> {
  llvm::StringRef getName() final { return "global"; }
};
struct SharedMemory : mlir::SideEffects::Resource::Base<SharedMemory> {
  llvm::StringRef getName() final { return "shared"; }
};
struct LocalMemory : mlir::SideEffects::Resource::Base<LocalMemory> {
  llvm::StringRef getName() final { return "local"; }
};
struct ConstantMemory : mlir::SideEffects::Resource::Base<ConstantMemory> {
  llvm::StringRef getName() final { return "constant"; }
};
struct MachineState : mlir::SideEffects::Resource::Base<MachineState> {
  llvm::StringRef getName() final { return "state"; }
};

/// `sass.iadd3` for IADD3.
std::string opNameOf(const isa::Mnemonic &mnemonic);

/// The mnemonic of the op called `name`, or null if it is no instruction.
const isa::Mnemonic *mnemonicOf(llvm::StringRef name);

/// Shared by the generated ops.
void buildInstruction(mlir::OperationState &state, InstructionAttr instruction,
                      mlir::ValueRange inputs);
mlir::LogicalResult verifyInstruction(mlir::Operation *op);
mlir::SuccessorOperands successorOperandsOf(mlir::Operation *op, unsigned index);

namespace detail {
struct InstructionAttrStorage;
} // namespace detail

} // namespace resass::sass

#include "dialects/sass/SassDialect.h.inc"
#include "dialects/sass/SassInterfaces.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/sass/SassTypes.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/sass/SassAttributes.h.inc"

#define GET_OP_CLASSES
#include "dialects/sass/SassOps.h.inc"

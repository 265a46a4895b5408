// The sass dialect's type, attribute and op families. See docs/design/sass-dialect.md.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Sass_Dialect : Dialect {
  let name = "sass";
  let cppNamespace = "::resass::sass";
  let summary = "NVIDIA machine instructions in SSA form";
  // A struct of properties for each of some hundred ops would multiply the build time.
  let usePropertiesForAttributes = 0;
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    ::mlir::Type parseType(::mlir::DialectAsmParser &parser) const override;
    void printType(::mlir::Type type, ::mlir::DialectAsmPrinter &printer) const override;

    /// All instruction ops share one syntax.
    std::optional<ParseOpHook> getParseOperationHook(::llvm::StringRef name) const override;
    ::llvm::unique_function<void(::mlir::Operation *, ::mlir::OpAsmPrinter &)>
    getOperationPrinter(::mlir::Operation *op) const override;

  private:
    void registerInstructions();
  }];
}

def Sass_Register : TypeDef<Sass_Dialect, "Register"> {
  let typeName = "sass.register";
  let summary = "a value held in one 32-bit register, predicate or convergence barrier";
  let description = "It prints as the register: `!sass.R4`, `!sass.UP0`.";
  let parameters = (ins "::resass::flow::RegisterId":$id);
  let extraClassDeclaration = [{
    isa::Register getRegister() const { return flow::registerOf(getId()); }
    bool isPredicate() const {
      isa::RegisterFile file = getRegister().file;
      return file == isa::RegisterFile::P || file == isa::RegisterFile::UP;
    }
  }];
}

def Sass_InstructionAttr : AttrDef<Sass_Dialect, "Instruction"> {
  let mnemonic = "instruction";
  let summary = "the fields of a machine instruction";
  let parameters = (ins "::resass::isa::Arch":$arch,
                        "const ::resass::isa::Instruction &":$value);
  let genStorageClass = 0;
  let genAccessors = 0;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    isa::Arch getArch() const;
    const isa::Instruction &getValue() const;
  }];
}

def Sass_InstructionOp : OpInterface<"InstructionOp"> {
  let cppNamespace = "::resass::sass";
  let description = [{
    One machine instruction. A `slot` is an index into `getInstruction().operands`.

    Every range holds one value for each register, lowest first. RZ, URZ, PT and UPT have no value,
    so their ranges are empty. An operand of kind Predicates has one value for each bit of its mask.
  }];
  let verify = "return verifyInstruction($_op);";
  let extraClassDeclaration = [{
    isa::Arch getArch();
    const isa::Instruction &getInstruction();
    /// The index of the slot called `name`, which the mnemonic must have.
    unsigned getSlot(::llvm::StringRef name);

    /// The values in the operand's `reg`, if the instruction reads it.
    ::mlir::OperandRange getSources(unsigned slot);
    /// The values in an address's or constant's `uniform` and `descriptor` registers.
    ::mlir::OperandRange getUniformSources(unsigned slot);
    ::mlir::OperandRange getDescriptorSources(unsigned slot);
    /// The values that the operand's `reg` holds afterwards, if the instruction writes it.
    ::mlir::ResultRange getWritten(unsigned slot);
    /// What `getWritten(slot)` equals when the guard fails. Empty without a guard.
    ::mlir::OperandRange getOldValues(unsigned slot);

    /// The guard's predicate; `getInstruction().guardInverted` is its polarity. Null for PT, which
    /// is no guard or, inverted, one that always fails.
    ::mlir::Value getGuard();

    /// The registers that a call or return hands over, and those that a callee may write.
    ::mlir::OperandRange getImplicitSources();
    ::mlir::ResultRange getImplicitResults();

    /// Whether the linker or loader fills in a field, so that its value here means nothing.
    bool isRelocated();

    /// Where a terminator goes when it is taken: one block for a branch, one for each entry of a
    /// jump table, and none for an exit or return.
    ::llvm::SmallVector<Edge, 1> getTakenEdges();
    /// Where a terminator goes when it isn't taken. Nothing if it always is.
    std::optional<Edge> getNextEdge();
  }];
}

class Sass_Op<string mnemonic, list<Trait> traits = []> : Op<Sass_Dialect, mnemonic, traits>;

def GlobalMemory : Resource<"::resass::sass::GlobalMemory">;
def SharedMemory : Resource<"::resass::sass::SharedMemory">;
def LocalMemory : Resource<"::resass::sass::LocalMemory">;
def ConstantMemory : Resource<"::resass::sass::ConstantMemory">;
def MachineState : Resource<"::resass::sass::MachineState">;

// The operands are the guard, the registers read in slot order, the old values of a guarded
// instruction's results, and the implicit sources.
class Sass_Instruction<string mnemonic, string text, list<Trait> traits>
    : Sass_Op<mnemonic, !listconcat([Sass_InstructionOp], traits)> {
  let summary = text;
  let arguments = (ins Variadic<Sass_Register>, Sass_InstructionAttr:$instruction);
  let results = (outs Variadic<Sass_Register>);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "InstructionAttr":$instruction, "::mlir::ValueRange":$inputs),
                            "buildInstruction($_state, instruction, inputs);">];
}

class Sass_Plain<string mnemonic, string text, list<MemoryEffect> effects>
    : Sass_Instruction<mnemonic, text, [MemoryEffects<effects>]>;

// Its effects are unknown.
class Sass_Call<string mnemonic, string text> : Sass_Instruction<mnemonic, text, []>;

// The block operands come last. The attribute `segments` counts the instruction's own operands,
// and then those of each successor.
class Sass_Terminator<string mnemonic, string text>
    : Sass_Instruction<mnemonic, text, [Terminator, BranchOpInterface]> {
  let successors = (successor VariadicSuccessor<AnySuccessor>:$destinations);
  let extraClassDeclaration = [{
    ::mlir::SuccessorOperands getSuccessorOperands(unsigned index) {
      return successorOperandsOf(*this, index);
    }
  }];
}

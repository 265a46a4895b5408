#include "dialects/sass/Assemble.h"

#include "dialects/sass/Image.h"
#include "dialects/sass/Syntax.h"
#include "lifter/container/CodeMotion.h"
#include "lifter/container/Limits.h"
#include "lifter/flow/Code.h"
#include "lifter/flow/ControlFlow.h"

using namespace mlir;
using namespace resass;
using namespace resass::sass;

[[noreturn]] static void rejectOp(Operation *op, const Twine &message) {
  auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
  throw InputError((place ? "line " + std::to_string(place.getLine()) + ": " : "") + message.str());
}

namespace {
/// Lays one function out, and encodes it with every code address updated.
class FunctionAssembler {
public:
  FunctionAssembler(FunctionOp function, uint64_t oldSize)
      : function(function), arch(function.getArch()) {
    limits::check(oldSize, limits::functionBytes, "the size of a function");
    oldOps.resize(oldSize / instructionBytes);
    motion.instructions.resize(oldOps.size());
    placeInstructions();
    moved = size != oldSize;
    for (auto [index, address] : llvm::enumerate(motion.instructions))
      moved |= address != index * instructionBytes;
    // The hardware fetches code in lines of 128 bytes.
    size = moved ? llvm::alignTo(size, 128) : size;
    placeLabels();
    if (moved)
      requireKnownAddresses();
  }

  std::vector<uint8_t> encode() {
    std::vector<uint8_t> code(size);
    uint32_t address = 0;
    for (InstructionOp op : ops) {
      isa::Instruction instruction = op.getInstruction();
      followAddresses(op, instruction, address);
      instruction.address = address;
      try {
        store(code, address, isa::encode(arch, instruction), "an instruction");
      } catch (const InputError &error) {
        rejectOp(op, error.what());
      }
      address += instructionBytes;
    }
    isa::Instruction padding{.mnemonic = isa::findMnemonic("NOP")};
    for (; address < size; address += instructionBytes)
      store(code, address, isa::encode(arch, padding), "an instruction");
    return code;
  }

  /// What the cubin has to state for the registers in use, or 0 if that doesn't follow from them.
  uint32_t neededRegisters() {
    // The hardware keeps the last two registers of an allocation to itself.
    constexpr uint32_t reserved = 2, most = 255;
    uint32_t count = 0;
    for (InstructionOp op : ops) {
      if (op.getInstruction().mnemonic->name == "USETMAXREG")
        return 0;
      flow::forEachWritten(op.getInstruction(), [&](flow::RegisterId id) {
        if (id < most)
          count = std::max(count, id + 1 + reserved);
      });
    }
    return std::min(count, most);
  }

  CodeMotion motion;

private:
  void placeInstructions() {
    for (Block &block : function.getBody()) {
      blockStarts[&block] = size;
      for (InstructionOp op : block.getOps<InstructionOp>()) {
        uint32_t old = op.getInstruction().address;
        if (old != noAddress) {
          if (old % instructionBytes || old / instructionBytes >= oldOps.size())
            rejectOp(op, "the lifted function had no instruction at this address; leave 'at' off "
                         "an added instruction");
          oldOps[old / instructionBytes] = op;
          motion.instructions[old / instructionBytes] = size;
        } else if (op.isRelocated()) {
          rejectOp(op, "an added instruction can't have a relocation");
        }
        ops.push_back(op);
        size += instructionBytes;
      }
    }
  }

  /// A label within a block follows the instruction before it, and any other is a block's start.
  /// Either way, control runs through what was added at that place.
  void placeLabels() {
    motion.labels.assign(oldOps.size() + 1, size);
    std::optional<size_t> previous;
    for (size_t i = 0; i < oldOps.size(); ++i) {
      if (!oldOps[i])
        continue;
      Block *block = oldOps[i]->getBlock();
      Block *before = previous ? oldOps[*previous]->getBlock() : nullptr;
      uint32_t behind = previous ? *motion.instructions[*previous] + instructionBytes : 0;
      motion.labels[i] = block == before ? behind : blockStarts[block];
      // The instructions deleted in between may have been all of a block.
      Block *next = before ? before->getNextNode() : nullptr;
      for (size_t deleted = previous ? *previous + 1 : 0; deleted < i; ++deleted)
        motion.labels[deleted] = next && block != before ? blockStarts[next] : motion.labels[i];
      if (oldOps[i].getInstruction().mnemonic->flow == isa::Flow::Call)
        motion.returnSites[(i + 1) * instructionBytes] = *motion.instructions[i] + instructionBytes;
      previous = i;
    }
    if (!oldOps.empty())
      motion.labels[0] = 0;
  }

  /// Code can move only if every number that stands for an address in it has been recognized.
  void requireKnownAddresses() {
    std::set<int64_t> returnAddresses;
    bool returns = false;
    for (InstructionOp op : ops) {
      returns |= op.getInstruction().mnemonic->flow == isa::Flow::Return;
      if (op->hasAttr(attribute::returnAddress))
        for (const isa::Operand &operand : op.getInstruction().operands)
          returnAddresses.insert(operand.value);
    }
    for (InstructionOp op : ops) {
      const isa::Instruction &instruction = op.getInstruction();
      isa::Flow kind = instruction.mnemonic->flow;
      const char *unknown = nullptr;
      if (kind == isa::Flow::IndirectBranch && op.getTakenEdges().empty())
        unknown = "the cubin doesn't list this branch's targets";
      if (kind == isa::Flow::Call && returns && !op->hasSuccessors() && !op.isRelocated() &&
          flow::findTarget(instruction) &&
          !returnAddresses.contains(int64_t{instruction.address} + instructionBytes))
        unknown = "no instruction is marked as this call's return_address";
      if (!unknown || instruction.address == noAddress)
        continue;
      Decline decline("immovable-code",
                      std::string("The code can't be rearranged, because ") + unknown + ".",
                      instruction.address);
      decline.instruction = isa::toString(arch, instruction);
      throw Decline(decline);
    }
  }

  /// Updates the addresses in `instruction`, which goes to `address`, and notes what the rest of
  /// the cubin has to know of it.
  void followAddresses(InstructionOp op, isa::Instruction &instruction, uint32_t address) {
    isa::Flow kind = instruction.mnemonic->flow;
    SmallVector<Edge, 1> taken = op.getTakenEdges();
    bool isReturnAddress = op->hasAttr(attribute::returnAddress);
    bool isOwnAddress = op->hasAttr(attribute::instructionAddress);
    for (isa::Operand &operand : instruction.operands) {
      if (operand.kind == isa::OperandKind::Target && op.isRelocated())
        operand.value += int64_t{address} - instruction.address;
      else if (operand.kind == isa::OperandKind::Target)
        operand.value = branchesToBlock(instruction, taken.size()) ? blockStarts[taken[0].block]
                        : instruction.mnemonic->name.ends_with("LEPC")
                            ? motion.returnSite(operand.value)
                            : motion.label(operand.value);
      else if (operand.kind != isa::OperandKind::Integer || operand.isOmitted)
        continue;
      else if (isReturnAddress)
        operand.value = motion.returnSite(operand.value);
      else if (isOwnAddress)
        operand.value = motion.instruction(operand.value).value_or(operand.value);
    }

    if (kind == isa::Flow::Exit && instruction.address == noAddress)
      motion.addedExits.push_back(address);
    if (kind == isa::Flow::Call && flow::findTarget(instruction) &&
        !flow::isDirectCall(instruction))
      motion.hasSubroutinePointers = true;
    if (kind == isa::Flow::Call && instruction.address == noAddress && !op->hasSuccessors())
      rejectOp(op, "a call can't be added, because its return address has no label");
    if (kind != isa::Flow::IndirectBranch)
      return;
    if (instruction.address == noAddress)
      rejectOp(op, "an added indirect branch has no jump table");
    for (const Edge &edge : taken)
      motion.jumpTables[instruction.address].push_back(blockStarts[edge.block]);
  }

  FunctionOp function;
  isa::Arch arch;
  std::vector<InstructionOp> ops;
  /// By their index in the lifted function. Null where one was deleted.
  std::vector<InstructionOp> oldOps;
  DenseMap<Block *, uint32_t> blockStarts;
  uint32_t size = 0;
  bool moved = false;
};
} // namespace

/// Returns the function's number of registers if the edit has raised it, and otherwise 0.
static uint32_t assembleFunction(FunctionOp function, elf::Layout &layout) {
  uint32_t index = function.getSection().value_or(0), stated = function.getRegisters();
  if (index >= layout.sections.size() || !(layout.sections[index].flags & elf::executableFlag) ||
      !layout.sections[index].contents.empty())
    rejectOp(function, "the function's 'section' must name a code section that has no other code");
  if (stated > 255)
    rejectOp(function, "a function has at most 255 registers");
  FunctionAssembler assembler(function, layout.sections[index].size);
  layout.sections[index].contents = assembler.encode();
  followCode(layout, index, assembler.motion);
  if (!stated)
    return 0;
  uint32_t needed = assembler.neededRegisters();
  setRegisterCount(layout, index, std::max(stated, needed));
  return needed > stated ? needed : 0;
}

/// These attributes only report what the image says, so an edit of one must not pass unnoticed.
static void checkAttributes(FunctionOp op, const Cubin &cubin) {
  auto function =
      std::ranges::lower_bound(cubin.functions, *op.getSection(), {}, &Function::section);
  auto same = [](std::optional<ArrayRef<int32_t>> a, const std::optional<Function::Dimensions> &b) {
    return a && b ? std::ranges::equal(*a, *b, {}, [](int32_t n) -> uint32_t { return n; })
                  : !a && !b;
  };
  if (function == cubin.functions.end() || function->section != op.getSection() ||
      op.getArchitecture() != cubin.architecture.name() || op.getSymbol() != function->name ||
      op.getKernel() != function->isKernel || op.getParameterBase() != function->parameterBase ||
      op.getParameterBytes() != function->parameterBytes ||
      op.getSharedBytes() != function->sharedBytes || op.getStackBytes() != function->stackBytes ||
      !same(op.getRequiredThreads(), function->requiredThreads) ||
      !same(op.getMaxThreads(), function->maxThreads))
    rejectOp(op, "the function's name, architecture or attributes differ from what sass.image "
                 "says; of those, only 'registers' can be edited");
}

std::vector<uint8_t> sass::assemble(ModuleOp module) {
  auto images = module.getOps<ImageOp>();
  if (!llvm::hasSingleElement(images))
    throw InputError("expected one sass.image, as `resass lift` writes it without --no-image");
  for (Operation &op : module.getOps())
    if (!llvm::isa<ImageOp, FunctionOp>(op))
      rejectOp(&op, "expected sass.function or sass.image");
  elf::Layout layout = readImage(*images.begin());
  uint32_t calleeRegisters = 0;
  for (FunctionOp function : module.getOps<FunctionOp>())
    if (uint32_t raised = assembleFunction(function, layout); !function.getKernel())
      calleeRegisters = std::max(calleeRegisters, raised);
  for (const elf::Layout::Section &section : layout.sections)
    if (section.flags & elf::executableFlag && section.size && section.contents.empty())
      throw InputError("no function is given for the section " + section.title.substr(0, 80));

  std::vector<uint8_t> bytes = layout.write();
  Cubin cubin(bytes);
  for (FunctionOp function : module.getOps<FunctionOp>())
    checkAttributes(function, cubin);
  if (!calleeRegisters)
    return bytes;
  // Registers are allocated at launch, and any kernel may call the device function that grew.
  for (const Function &function : cubin.functions)
    if (function.isKernel && function.registers < calleeRegisters)
      setRegisterCount(layout, function.section, calleeRegisters);
  return layout.write();
}

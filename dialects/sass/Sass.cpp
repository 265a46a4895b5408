// The dialect, its type and its attribute.

#include "dialects/sass/Sass.h"
#include "mlir/IR/Builders.h"

#include "dialects/sass/Syntax.h"
#include "lifter/isa/Isa.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace resass;
using namespace resass::sass;

struct sass::detail::InstructionAttrStorage : AttributeStorage {
  using KeyTy = std::pair<isa::Arch, const isa::Instruction &>;

  explicit InstructionAttrStorage(const KeyTy &key) : arch(key.first), value(key.second) {}

  bool operator==(const KeyTy &key) const { return arch == key.first && value == key.second; }

  static llvm::hash_code hashKey(const KeyTy &key) {
    uint64_t operands = 0;
    for (const isa::Operand &operand : key.second.operands)
      operands = operands * 0x9e3779b97f4a7c15 + (operand.reg.index ^ uint64_t(operand.value) << 8);
    return llvm::hash_combine(key.second.address, key.second.mnemonic->index, operands);
  }

  static InstructionAttrStorage *construct(AttributeStorageAllocator &allocator, const KeyTy &key) {
    return new (allocator.allocate<InstructionAttrStorage>()) InstructionAttrStorage(key);
  }

  isa::Arch arch;
  isa::Instruction value;
};

#include "dialects/sass/SassDialect.cpp.inc"
#include "dialects/sass/SassInterfaces.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/sass/SassTypes.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/sass/SassAttributes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/sass/SassOps.cpp.inc"

void SassDialect::initialize() {
  addTypes<RegisterType>();
  addAttributes<InstructionAttr>();
  addOperations<
#define GET_OP_LIST
#include "dialects/sass/SassOps.cpp.inc"
      >();
  registerInstructions();
}

isa::Arch InstructionAttr::getArch() const { return getImpl()->arch; }
const isa::Instruction &InstructionAttr::getValue() const { return getImpl()->value; }

isa::Arch FunctionOp::getArch() { return *isa::findArch(getArchitecture()); }

SuccessorOperands FallthroughOp::getSuccessorOperands(unsigned index) {
  return SuccessorOperands(getArgumentsMutable());
}

std::string sass::opNameOf(const isa::Mnemonic &mnemonic) {
  return "sass." + StringRef(mnemonic.name).lower();
}

const isa::Mnemonic *sass::mnemonicOf(StringRef name) {
  static const llvm::StringMap<const isa::Mnemonic *> mnemonics = [] {
    llvm::StringMap<const isa::Mnemonic *> map;
    for (const isa::Mnemonic &mnemonic : isa::allMnemonics())
      map[opNameOf(mnemonic)] = &mnemonic;
    map[JumpOp::getOperationName()] = isa::findMnemonic("CALL");
    return map;
  }();
  return mnemonics.lookup(name);
}

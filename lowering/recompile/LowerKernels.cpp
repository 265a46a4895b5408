// Gives each kernel the original's parameters, and each variable its name and contents.

#include "dialects/support/Witness.h"
#include "lowering/recompile/KernelLowering.h"
#include "lowering/recompile/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "passes/meaning/Meaning.h"
#include "llvm/ADT/PostOrderIterator.h"

namespace resass::recompile {
#define GEN_PASS_DEF_LOWERKERNELS
#define GEN_PASS_REGISTRATION
#include "lowering/recompile/Passes.h.inc"

void registerPasses() { registerRecompilePasses(); }
} // namespace resass::recompile

using namespace mlir;
using namespace resass;
using namespace resass::recompile;

/// The largest alignment up to 16 that `offset` has, or more if only that skips the gap from `end`.
static uint64_t alignmentAt(uint64_t offset, uint64_t end) {
  uint64_t alignment = llvm::MinAlign(offset, 16);
  while (llvm::alignTo(end, alignment) < offset && offset % (2 * alignment) == 0)
    alignment *= 2;
  return alignment;
}

/// Each parameter is an array of bytes, which fixes its size and place whatever its type was.
static LLVM::LLVMFuncOp createKernel(func::FuncOp source) {
  auto parameters = source->getAttrOfType<DenseI32ArrayAttr>(meaning::parametersName);
  if (!parameters)
    throw Decline("no-lowering", "The kernel was lifted without its image.");
  ImplicitLocOpBuilder b(source.getLoc(), source);
  ArrayRef<int32_t> places = parameters;
  SmallVector<Type> types(places.size() / 2, b.getType<LLVM::LLVMPointerType>());
  auto kernel = b.create<LLVM::LLVMFuncOp>(
      source.getName(), LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(), types));
  kernel->setDiscardableAttrs(source->getDiscardableAttrDictionary());
  kernel->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(), b.getUnitAttr());
  if (Attribute required = source->getAttr(meaning::requiredThreadsName))
    kernel->setAttr(NVVM::NVVMDialect::getReqntidAttrName(), required);
  else if (Attribute most = source->getAttr(meaning::maxThreadsName))
    kernel->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(), most);
  kernel.getBody().takeBody(source.getBody());
  int64_t end = 0;
  for (auto [index, type] : llvm::enumerate(types)) {
    int64_t offset = places[2 * index], size = places[2 * index + 1];
    kernel.getBody().addArgument(type, b.getLoc());
    kernel.setArgAttr(index, LLVM::LLVMDialect::getByValAttrName(),
                      TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), size)));
    kernel.setArgAttr(index, LLVM::LLVMDialect::getAlignAttrName(),
                      b.getI64IntegerAttr(static_cast<int64_t>(alignmentAt(offset, end))));
    end = offset + size;
  }
  source.erase();
  return kernel;
}

static void lowerBody(LLVM::LLVMFuncOp kernel, unsigned architecture) {
  KernelLowering lowering(kernel, architecture);
  SmallVector<Operation *> ops, lowered;
  // Definitions come before their uses, so no lowering keeps a value that is replaced later.
  for (Block *block : llvm::ReversePostOrderTraversal<Block *>(&kernel.getBody().front()))
    llvm::append_range(ops, llvm::make_pointer_range(*block));
  for (Operation *op : ops) {
    lowering.setInsertionPoint(op);
    lowering.setLoc(op->getLoc());
    std::optional<KernelLowering::Values> values = lowering.lowerLaunch(op);
    values = values ? values : lowering.lowerMemory(op);
    values = values ? values : lowering.lowerMbarrier(op);
    values = values ? values : lowering.lowerTexture(op);
    values = values ? values : lowering.lowerWarp(op);
    values = values ? values : lowering.lowerWords(op);
    if (!values)
      continue;
    op->replaceAllUsesWith(*values);
    lowered.push_back(op);
  }
  // Only now, because the masks refer to ops.
  for (Operation *op : lowered)
    op->erase();
}

static void declareDriverFunction(func::FuncOp source) {
  OpBuilder b(source);
  Type result =
      source.getNumResults() ? source.getResultTypes().front() : b.getType<LLVM::LLVMVoidType>();
  b.create<LLVM::LLVMFuncOp>(source.getLoc(), source.getName(),
                             LLVM::LLVMFunctionType::get(result, source.getArgumentTypes()));
  source.erase();
}

static unsigned addressSpaceOf(thread::DataOp data) { return data.getAddress() ? 4 : 1; }

/// The initial value of a variable that holds addresses: runs of bytes, and pointers between them.
static void initializeWithPointers(LLVM::GlobalOp global, thread::DataOp data, StringRef bytes) {
  ImplicitLocOpBuilder b(data.getLoc(), data.getContext());
  b.createBlock(&global.getInitializerRegion());
  Type generic = b.getType<LLVM::LLVMPointerType>();
  SmallVector<Value> fields;
  size_t end = 0;
  auto addBytes = [&](size_t upTo) {
    if (upTo > end)
      fields.push_back(
          b.create<LLVM::ConstantOp>(LLVM::LLVMArrayType::get(b.getI8Type(), upTo - end),
                                     b.getStringAttr(bytes.slice(end, upTo))));
  };
  for (auto [offset, name] : llvm::zip(data.getPointerOffsetsAttr().asArrayRef(),
                                       data.getPointersAttr().getAsRange<FlatSymbolRefAttr>())) {
    addBytes(offset);
    auto target = SymbolTable::lookupNearestSymbolFrom<thread::DataOp>(data, name);
    if (!target)
      throw Decline("function-pointer",
                    "The variable " + data.getSymName().str() + " leads to a function's address.");
    Value pointer = b.create<LLVM::AddrSpaceCastOp>(
        generic, b.create<LLVM::AddressOfOp>(
                     b.getType<LLVM::LLVMPointerType>(addressSpaceOf(target)), name));
    int64_t addend = 0;
    std::memcpy(&addend, bytes.data() + offset, sizeof addend);
    fields.push_back(b.create<LLVM::GEPOp>(
        generic, b.getI8Type(), pointer,
        ValueRange{b.create<LLVM::ConstantOp>(b.getI64Type(), b.getI64IntegerAttr(addend))}));
    end = offset + sizeof addend;
  }
  addBytes(bytes.size());
  auto type = LLVM::LLVMStructType::getLiteral(
      b.getContext(), llvm::to_vector(ValueRange(fields).getTypes()), /*isPacked=*/true);
  global.setGlobalType(type);
  Value whole = b.create<LLVM::UndefOp>(type);
  for (auto [index, field] : llvm::enumerate(fields))
    whole = b.create<LLVM::InsertValueOp>(whole, field, static_cast<int64_t>(index));
  b.create<LLVM::ReturnOp>(whole);
}

/// The global goes after everything else, so that a symbol's name still finds the `thread.data`.
static void createVariable(thread::DataOp data) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(data.getLoc(), data->getBlock());
  ArrayRef<int8_t> contents = data.getContents().value_or(ArrayRef<int8_t>());
  StringRef bytes(reinterpret_cast<const char *>(contents.data()), contents.size());
  auto global =
      b.create<LLVM::GlobalOp>(LLVM::LLVMArrayType::get(b.getI8Type(), data.getBytes()),
                               /*isConstant=*/false, LLVM::Linkage::External, data.getSymName(),
                               Attribute(), data.getAlignment(), addressSpaceOf(data));
  global.setExternallyInitialized(true);
  if (data.getPointers())
    return initializeWithPointers(global, data, bytes);
  if (!bytes.empty())
    return global.setValueAttr(b.getStringAttr(bytes));
  b.createBlock(&global.getInitializerRegion());
  b.create<LLVM::ReturnOp>(b.create<LLVM::ZeroOp>(global.getType()).getResult());
}

namespace {
struct LowerKernelsPass : recompile::impl::LowerKernelsBase<LowerKernelsPass> {
  using Base::Base;

  void runOnOperation() override try {
    ModuleOp module = getOperation();
    for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>())) {
      if (function.isExternal())
        declareDriverFunction(function);
      else
        lowerBody(createKernel(function), architecture);
    }
    auto variables = llvm::to_vector(module.getOps<thread::DataOp>());
    llvm::for_each(variables, createVariable);
    for (thread::DataOp data : variables)
      data.erase();
  } catch (const Decline &decline) {
    (void)emitDecline(getOperation(), decline);
    signalPassFailure();
  }
};
} // namespace

// Parameters, and where each memory begins. The original's addresses in shared and constant
// memory are plain numbers, so each access adds the distance to where that memory now lies.

#include "dialects/support/Witness.h"
#include "lifter/isa/Archs.h"
#include "lowering/recompile/KernelLowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Matchers.h"
#include "passes/meaning/Meaning.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace resass;
using namespace resass::recompile;
using lowering::Assembly;
using thread::Space;

namespace {
enum AddressSpace : uint8_t { GlobalAddress = 1, SharedAddress = 3, ConstantAddress, LocalAddress };
} // namespace

KernelLowering::KernelLowering(LLVM::LLVMFuncOp kernel, unsigned architecture)
    : ImplicitLocOpBuilder(kernel.getLoc(), kernel.getContext()), kernel(kernel),
      architecture(architecture), convergence(findConvergence(kernel.getBody())) {
  kernel.walk([&](thread::WindowOp op) { hasGenericShared |= op.getSpace() == Space::Shared; });
  kernel.walk([&](thread::StoreOp op) { usesShared |= op.getSpace() == Space::Shared; });
  usesShared |= hasGenericShared;
  if (attribute(meaning::sharedEndName) > attribute(meaning::sharedBeginName))
    sharedShift();
}

std::string recompile::operandList(unsigned first, unsigned count, bool braces) {
  std::string list = llvm::join(llvm::map_range(llvm::seq(first, first + count),
                                                [](unsigned i) { return "$" + llvm::utostr(i); }),
                                ", ");
  return count > 1 || braces ? "{" + list + "}" : list;
}

Value KernelLowering::constant(int64_t value, unsigned width) {
  return create<arith::ConstantOp>(
      getIntegerAttr(getIntegerType(width), APInt(64, value).trunc(width)));
}

int64_t KernelLowering::attribute(StringRef name) {
  auto value = kernel->getAttrOfType<IntegerAttr>(name);
  return value ? value.getInt() : 0;
}

void KernelLowering::decline(StringRef cause, const Twine &sentence) {
  throw Decline(cause.str(), sentence.str(), firstWitness(getLoc()));
}

KernelLowering::Values KernelLowering::emitIf(Value enabled, Assembly assembly) {
  if (!enabled || matchPattern(enabled, m_One()))
    return assembly.emit(*this);
  size_t index = assembly.results.size() + assembly.tied.size() + assembly.inputs.size();
  assembly.text = "@$" + llvm::utostr(index) + " " + assembly.text;
  assembly.inputs.push_back(enabled);
  return assembly.emit(*this);
}

Value KernelLowering::pureAssembly(const Twine &text, Type result, ValueRange inputs) {
  return Assembly{.text = text.str(), .inputs = inputs, .results = {result}, .pure = true}
      .emit(*this)
      .front();
}

Value KernelLowering::once(Value &value, function_ref<Value()> build) {
  if (!value) {
    InsertionGuard keep(*this);
    setInsertionPointToStart(&kernel.getBody().front());
    value = build();
  }
  return value;
}

/// A word may span several small parameters, and the padding between them.
Value KernelLowering::parameterWord(int64_t offset) {
  ArrayRef<int32_t> places = kernel->getAttrOfType<DenseI32ArrayAttr>(meaning::parametersName);
  Value word = constant(0);
  for (Value argument : kernel.getArguments()) {
    int64_t begin = places[0], end = begin + places[1];
    places = places.drop_front(2);
    for (int64_t at = std::max(begin, offset), size = 0; at < std::min(end, offset + 4);
         at += size) {
      size = at % 4 == 0 && at + 4 <= end ? 4 : at % 2 == 0 && at + 2 <= end ? 2 : 1;
      Value pointer = create<LLVM::GEPOp>(argument.getType(), getI8Type(), argument,
                                          ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(at - begin)});
      Value part = create<LLVM::LoadOp>(getIntegerType(8 * size), pointer, size);
      if (size == 4)
        return part;
      word = create<arith::OrIOp>(word,
                                  create<arith::ShLIOp>(create<arith::ExtUIOp>(getI32Type(), part),
                                                        constant(8 * (at - offset))));
    }
  }
  return word;
}

Value KernelLowering::addressOf(StringRef name, unsigned space, unsigned width) {
  Value pointer = create<LLVM::AddressOfOp>(getType<LLVM::LLVMPointerType>(space), name);
  if (width == 64 && space != GlobalAddress)
    pointer = create<LLVM::AddrSpaceCastOp>(getType<LLVM::LLVMPointerType>(), pointer);
  return create<LLVM::PtrToIntOp>(getIntegerType(width), pointer);
}

/// The original's stack is an array. If it grows, it goes on below the new kernel's frame, so the
/// program's limit on the stack holds as before. The array then counts only if it ends that frame.
Value KernelLowering::stackTop() {
  return once(bases.stack, [&]() -> Value {
    constexpr unsigned alignment = 16;
    int64_t bytes = llvm::alignTo<alignment>(attribute(meaning::stackBytesName));
    Value stack = create<LLVM::AllocaOp>(getType<LLVM::LLVMPointerType>(),
                                         LLVM::LLVMArrayType::get(getI8Type(), bytes), constant(1),
                                         alignment);
    stack = create<LLVM::AddrSpaceCastOp>(getType<LLVM::LLVMPointerType>(LocalAddress), stack);
    Value bottom = create<LLVM::PtrToIntOp>(getI32Type(), stack);
    Value top = create<arith::AddIOp>(bottom, constant(bytes));
    if (!kernel->hasAttr(meaning::dynamicStackName))
      return top;
    bases.frameEnd = emitIf({}, {.text = "stacksave.u32 $0;", .results = {getI32Type()}}).front();
    Value below = create<arith::AndIOp>(bases.frameEnd, constant(-int64_t{alignment}));
    if (!bytes)
      return below;
    return create<arith::SelectOp>(
        create<arith::CmpIOp>(arith::CmpIPredicate::eq, bottom, bases.frameEnd), top, below);
  });
}

/// Whether a function's frame ends here. It may stay reserved until the next one is made.
static bool givesBack(Value pointer) {
  auto sum = pointer.getDefiningOp<arith::AddIOp>();
  APInt bytes;
  return sum && llvm::isa<BlockArgument>(sum.getLhs()) &&
         matchPattern(sum.getRhs(), m_ConstantInt(&bytes)) && bytes.isStrictlyPositive();
}

KernelLowering::Values KernelLowering::reserveStack(Value address) {
  stackTop();
  if (!bases.frameEnd || givesBack(address))
    return {};
  Value bytes = create<arith::SubIOp>(create<arith::MaxUIOp>(bases.frameEnd, address), address);
  emitIf({}, {.text = "stackrestore.u32 $1; alloca.u32 $0, $2, 8;",
              .inputs = {bases.frameEnd, bytes},
              .results = {getI32Type()}});
  return {};
}

/// One array stands for all static shared memory, and dynamic shared memory follows it. Its place
/// is known, which saves an addition in each access. Naming it is enough for ptxas to keep it.
Value KernelLowering::sharedShift() {
  return once(bases.shared, [&]() -> Value {
    int64_t begin = attribute(meaning::sharedBeginName);
    int64_t bytes = attribute(meaning::sharedEndName) - begin;
    std::string name = (kernel.getName() + "$shared").str();
    OpBuilder(kernel).create<LLVM::GlobalOp>(
        getLoc(), LLVM::LLVMArrayType::get(getI8Type(), bytes), /*isConstant=*/false,
        bytes ? LLVM::Linkage::Internal : LLVM::Linkage::External, name, Attribute(),
        /*alignment=*/16, SharedAddress);
    emitIf({}, {.text = "// The shared memory is at $0.",
                .inputs = {addressOf(name, SharedAddress, 32)}});
    return constant(isa::nearestFacts(architecture).sharedBegin - begin);
  });
}

/// Any `__constant__` variable, or null.
static thread::DataOp placedConstant(Operation *kernel) {
  for (auto data : kernel->getParentOfType<ModuleOp>().getOps<thread::DataOp>())
    if (data.getAddress())
      return data;
  return {};
}

Value KernelLowering::constantShift() {
  return once(bases.constants, [&]() -> Value {
    if (thread::DataOp data = placedConstant(kernel))
      return create<arith::SubIOp>(addressOf(data.getSymName(), ConstantAddress, 32),
                                   constant(*data.getAddress()));
    decline("no-lowering", "This reads constant memory, where the cubin has no variable.");
  });
}

/// LLVM would copy a parameter whose address is taken, and the parameters must stay side by side.
Value KernelLowering::parameterBase() {
  if (!kernel.getNumArguments())
    decline("no-lowering", "This reads the parameters of a kernel that has none.");
  std::string name;
  for (char letter : kernel.getName())
    name.append(letter == '$' ? 2 : 1, letter);
  return once(bases.parameters,
              [&] { return pureAssembly("mov.b64 $0, " + name + "_param_0;", getI64Type()); });
}

Value KernelLowering::window(Space space) {
  if (space == Space::Param)
    return pureAssembly("cvta.param.u64 $0, $1;", getI64Type(), parameterBase());
  // Debug builds test addresses against this window even where it is empty.
  if (space == Space::Constant)
    return pureAssembly("cvta.const.u64 $0, $1;", getI64Type(),
                        placedConstant(kernel)
                            ? Value(create<arith::ExtUIOp>(getI64Type(), constantShift()))
                            : constant(0, 64));
  // An address of 0 would stay a null pointer.
  Value inside = space == Space::Local ? stackTop() : constant(1024);
  inside = create<arith::ExtUIOp>(getI64Type(), inside);
  return create<arith::SubIOp>(
      pureAssembly("cvta." + stringifySpace(space) + ".u64 $0, $1;", getI64Type(), inside), inside);
}

Value KernelLowering::relocate(Space space, Value address) {
  if (space == Space::Shared || space == Space::Constant)
    return create<arith::AddIOp>(address, space == Space::Shared ? sharedShift() : constantShift());
  if (space == Space::Param)
    return create<arith::AddIOp>(parameterBase(), create<arith::ExtSIOp>(getI64Type(), address));
  if (space != Space::Generic || !hasGenericShared)
    return address;
  Value shift = create<arith::SelectOp>(
      pureAssembly("isspacep.shared $0, $1;", getI1Type(), address), sharedShift(), constant(0));
  return create<arith::AddIOp>(address, create<arith::ExtSIOp>(getI64Type(), shift));
}

std::optional<KernelLowering::Values> KernelLowering::lowerLaunch(Operation *op) {
  return llvm::TypeSwitch<Operation *, std::optional<Values>>(op)
      .Case([&](thread::ParamOp param) -> Values {
        if (!param.getType().isInteger(32))
          decline("no-lowering", "A parameter is read in more than a word.");
        return {parameterWord(param.getOffset())};
      })
      .Case([&](thread::StackOp) -> Values { return {stackTop()}; })
      .Case([&](thread::ReserveStackOp reserve) { return reserveStack(reserve.getAddress()); })
      .Case([&](thread::WindowOp start) -> Values { return {window(start.getSpace())}; })
      .Case([&](thread::InSpaceOp test) -> Values {
        return {pureAssembly("isspacep." + stringifySpace(test.getSpace()) + " $0, $1;",
                             getI1Type(), test.getAddress())};
      })
      .Case([&](thread::AddressOfOp address) -> Values {
        auto data =
            SymbolTable::lookupNearestSymbolFrom<thread::DataOp>(kernel, address.getVariableAttr());
        return {addressOf(address.getVariable(),
                          data.getAddress() ? ConstantAddress : GlobalAddress, 64)};
      })
      .Case([&](thread::UndefinedOp undefined) -> Values {
        return {create<LLVM::FreezeOp>(create<LLVM::UndefOp>(undefined.getType()))};
      })
      .Case([&](func::CallOp call) -> Values {
        return create<LLVM::CallOp>(call.getResultTypes(), call.getCallee(), call.getOperands())
            ->getResults();
      })
      .Case([&](func::ReturnOp) -> Values {
        create<LLVM::ReturnOp>(ValueRange());
        return {};
      })
      .Default([](Operation *) { return std::nullopt; });
}

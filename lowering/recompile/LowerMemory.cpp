// Each access becomes one PTX instruction in inline assembly. LLVM then neither splits, merges nor
// reorders them, and a guard needs no branch.

#include "lowering/recompile/KernelLowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace resass;
using namespace resass::recompile;
using lowering::Assembly;
using thread::Scope;
using thread::Space;

static std::string spaceSuffix(Space space) {
  return space == Space::Generic    ? ""
         : space == Space::Constant ? ".const"
                                    : "." + stringifySpace(space).str();
}

static std::string vectorSuffix(size_t count) {
  return count > 1 ? ".v" + llvm::utostr(count) : "";
}

static std::string evictionSuffix(Space space, thread::Eviction eviction) {
  return space != Space::Global || eviction == thread::Eviction::Normal
             ? ""
             : ".L1::" + stringifyEviction(eviction).str();
}

static std::string prefetchSuffix(unsigned bytes) {
  return bytes ? ".L2::" + llvm::utostr(bytes) + "B" : "";
}

/// Machine code doesn't say which accesses to shared memory were volatile, so all of them are.
std::string KernelLowering::qualifiers(Space space, Scope scope, bool isLoad) {
  if (space == Space::Constant || space == Space::Param || space == Space::Local)
    return spaceSuffix(space);
  if (scope > Scope::ReadOnly)
    return ".relaxed." + stringifyScope(scope).str() + spaceSuffix(space);
  if (space == Space::Shared || (space == Space::Generic && hasGenericShared))
    return ".volatile" + spaceSuffix(space);
  return spaceSuffix(space) +
         (isLoad && space == Space::Global && scope == Scope::ReadOnly ? ".nc" : "");
}

static bool areOpposite(Value a, Value b) {
  auto inverts = [](Value x, Value y) {
    auto flip = x.getDefiningOp<arith::XOrIOp>();
    return flip && flip.getLhs() == y && matchPattern(flip.getRhs(), m_One());
  };
  return inverts(a, b) || inverts(b, a);
}

/// The select that keeps a register's old value where `enabled` fails, and that value.
static std::pair<Operation *, Value> findKeeper(Value loaded, Value enabled) {
  for (Operation *user : loaded.getUsers())
    if (auto select = dyn_cast<arith::SelectOp>(user)) {
      if (select.getCondition() == enabled && select.getTrueValue() == loaded)
        return {user, select.getFalseValue()};
      if (areOpposite(select.getCondition(), enabled) && select.getFalseValue() == loaded)
        return {user, select.getTrueValue()};
    }
  return {};
}

KernelLowering::Values KernelLowering::lowerLoad(thread::LoadOp load) {
  Values loaded(load.getValues());
  Type element = loaded.front().getType();
  // A narrow value arrives in a whole register, extended as its one reader wants it.
  Operation *widening = loaded.front().hasOneUse() ? *loaded.front().user_begin() : nullptr;
  if (!llvm::isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(widening) || element.isInteger(32) ||
      !widening->getResult(0).getType().isInteger(32))
    widening = nullptr;
  if (widening)
    loaded.front() = widening->getResult(0);

  Space space = load.getSpace();
  Assembly assembly{.inputs = {relocate(space, load.getAddress())},
                    .results = SmallVector<Type>(loaded.size(), getI32Type()),
                    .pure = space == Space::Constant || space == Space::Param};
  SmallVector<Operation *> keepers;
  if (!matchPattern(load.getEnabled(), m_One()))
    for (Value value : loaded) {
      auto [keeper, old] = findKeeper(value, load.getEnabled());
      bool keeps = keeper && old.getType().isInteger(32) && dominance.properlyDominates(old, load);
      keepers.push_back(keeps ? keeper : nullptr);
      assembly.tied.push_back(keeps ? old : constant(0));
    }
  std::string kind = qualifiers(space, load.getScope(), true);
  assembly.text = "ld" + kind + evictionSuffix(space, load.getEviction()) +
                  prefetchSuffix(space == Space::Global ? load.getPrefetch() : 0) +
                  vectorSuffix(loaded.size()) +
                  (llvm::isa_and_present<arith::ExtSIOp>(widening) ? ".s" : ".u") +
                  llvm::utostr(element.getIntOrFloatBitWidth()) + " " +
                  operandList(0, loaded.size()) + ", [" +
                  operandList(loaded.size() + assembly.tied.size(), 1) + "];";
  Values words = emitIf(load.getEnabled(), assembly);
  for (auto [keeper, word] : llvm::zip(keepers, words))
    if (keeper)
      keeper->getResult(0).replaceAllUsesWith(word);
  if (widening)
    widening->getResult(0).replaceAllUsesWith(words.front());
  if (!element.isInteger(32))
    words.front() = create<arith::TruncIOp>(element, words.front());
  return words;
}

KernelLowering::Values KernelLowering::lowerStore(thread::StoreOp store) {
  Values inputs = {relocate(store.getSpace(), store.getAddress())};
  for (Value value : store.getValues()) {
    auto narrowing = value.getDefiningOp<arith::TruncIOp>();
    if (!value.getType().isInteger(32))
      value = narrowing && narrowing.getIn().getType().isInteger(32)
                  ? narrowing.getIn()
                  : create<arith::ExtUIOp>(getI32Type(), value);
    inputs.push_back(value);
  }
  unsigned count = store.getValues().size();
  return emitIf(store.getEnabled(),
                {.text = "st" + qualifiers(store.getSpace(), store.getScope(), false) +
                         evictionSuffix(store.getSpace(), store.getEviction()) +
                         vectorSuffix(count) + ".b" +
                         llvm::utostr(store.getValues()[0].getType().getIntOrFloatBitWidth()) +
                         " [$0], " + operandList(1, count) + ";",
                 .inputs = inputs});
}

static std::string atomicType(thread::AtomicOp atomic) {
  using enum thread::Update;
  Type element = atomic.getElement();
  std::string bits = llvm::utostr(element.getIntOrFloatBitWidth());
  if (element.isF16() || element.isBF16())
    return element.isF16() ? "f16x2" : "bf16x2";
  if (llvm::isa<FloatType>(element))
    return "f" + bits;
  if (atomic.getUpdate() >= And)
    return "b" + bits;
  bool isOrdered = atomic.getUpdate() == Min || atomic.getUpdate() == Max;
  return (isOrdered && element.isSignedInteger() ? "s" : "u") + bits;
}

KernelLowering::Values KernelLowering::lowerAtomic(thread::AtomicOp atomic) {
  using enum thread::Update;
  Type element = atomic.getElement();
  bool isWide = element.getIntOrFloatBitWidth() == 64;
  Values operands;
  for (ValueRange words = atomic.getWords(); !words.empty(); words = words.drop_front(1 + isWide))
    operands.push_back(isWide ? packOpaquely(words[0], words[1]) : words.front());
  bool swaps = atomic.getUpdate() == CompareExchange;
  unsigned count = swaps ? 1 : operands.size();
  // `red` has no form for these two.
  bool fetches = !atomic.getOld().empty() || atomic.getUpdate() >= Exchange;
  Assembly assembly{.inputs = {relocate(atomic.getSpace(), atomic.getAddress())}};
  assembly.inputs.append(operands);
  assembly.results.assign(fetches ? count : 0, operands.front().getType());
  if (!matchPattern(atomic.getEnabled(), m_One()))
    assembly.tied.assign(assembly.results.size(), constant(0, isWide ? 64 : 32));
  unsigned first = assembly.results.size() + assembly.tied.size();
  assembly.text = (fetches ? "atom.relaxed." : "red.relaxed.") +
                  stringifyScope(atomic.getScope()).str() + spaceSuffix(atomic.getSpace()) + "." +
                  stringifyUpdate(atomic.getUpdate()).str() +
                  (element.isF16() || element.isBF16() ? ".noftz" : "") + vectorSuffix(count) +
                  "." + atomicType(atomic) + " " + (fetches ? operandList(0, count) + ", [" : "[") +
                  operandList(first, 1) + "], " + operandList(first + 1, count) +
                  (swaps ? ", " + operandList(first + 2, 1) : "") + ";";
  Values old = emitIf(atomic.getEnabled(), assembly);
  if (atomic.getOld().empty())
    return {};
  if (!isWide)
    return old;
  return {
      create<arith::TruncIOp>(getI32Type(), old.front()),
      create<arith::TruncIOp>(getI32Type(), create<arith::ShRUIOp>(old.front(), constant(32, 64)))};
}

KernelLowering::Values KernelLowering::lowerCopy(thread::CopyAsyncOp copy) {
  Values inputs = {relocate(Space::Shared, copy.getTarget()), copy.getSource()};
  Value bytes = constant(copy.getBytes());
  if (copy.getPartial()) {
    Value zeros = create<arith::AndIOp>(inputs[1], constant(copy.getBytes() - 1, 64));
    inputs[1] = create<arith::XOrIOp>(inputs[1], zeros);
    inputs.push_back(create<arith::SelectOp>(
        copy.getValid(), create<arith::SubIOp>(bytes, create<arith::TruncIOp>(getI32Type(), zeros)),
        constant(0)));
  } else if (!matchPattern(copy.getValid(), m_One())) {
    inputs.push_back(create<arith::XOrIOp>(copy.getValid(), constant(1, 1)));
  }
  return emitIf(copy.getEnabled(),
                {.text = std::string(copy.getBypass() ? "cp.async.cg" : "cp.async.ca") +
                         ".shared.global" + prefetchSuffix(copy.getPrefetch()) + " [$0], [$1], " +
                         llvm::utostr(copy.getBytes()) + (inputs.size() > 2 ? ", $2;" : ";"),
                 .inputs = inputs});
}

static std::string matrixShape(size_t count, bool transposes) {
  return ".sync.aligned.m8n8.x" + llvm::utostr(count) + (transposes ? ".trans" : "") +
         ".shared.b16 ";
}

std::optional<KernelLowering::Values> KernelLowering::lowerMemory(Operation *op) {
  return llvm::TypeSwitch<Operation *, std::optional<Values>>(op)
      .Case([&](thread::LoadOp load) { return lowerLoad(load); })
      .Case([&](thread::StoreOp store) { return lowerStore(store); })
      .Case([&](thread::AtomicOp atomic) { return lowerAtomic(atomic); })
      .Case([&](thread::CopyAsyncOp copy) { return lowerCopy(copy); })
      .Case([&](thread::FenceOp fence) {
        thread::Order order = fence.getOrder();
        if (order == thread::Order::Acquire && architecture < 90)
          order = thread::Order::AcquireRelease;
        return emitIf(
            {}, {("fence." + stringifyOrder(order) + "." + stringifyScope(fence.getScope()) + ";")
                     .str()});
      })
      .Case([&](thread::LoadMatrixOp load) {
        unsigned count = load.getValues().size();
        Assembly assembly{.inputs = {relocate(Space::Shared, load.getAddress())},
                          .results = SmallVector<Type>(count, getI32Type())};
        if (load.getEnabled() && !matchPattern(load.getEnabled(), m_One()))
          assembly.tied.assign(count, constant(0));
        assembly.text = "ldmatrix" + matrixShape(count, load.getTranspose()) +
                        operandList(0, count, true) + ", [" +
                        operandList(count + assembly.tied.size(), 1) + "];";
        return emitIf(load.getEnabled(), assembly);
      })
      .Case([&](thread::StoreMatrixOp store) {
        unsigned count = store.getValues().size();
        Values inputs = {relocate(Space::Shared, store.getAddress())};
        llvm::append_range(inputs, store.getValues());
        return emitIf(store.getEnabled(),
                      {.text = "stmatrix" + matrixShape(count, store.getTranspose()) + "[$0], " +
                               operandList(1, count, true) + ";",
                       .inputs = inputs});
      })
      .Default([](Operation *) { return std::nullopt; });
}

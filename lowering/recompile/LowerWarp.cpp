// What lanes and threads do together, with the masks that PTX wants.

#include "lowering/recompile/KernelLowering.h"
#include "lowering/scalar/ScalarAssembly.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace resass;
using namespace resass::recompile;
using lowering::Assembly;

static Value activeMask(ImplicitLocOpBuilder &b) {
  return Assembly{.text = "activemask.b32 $0;", .results = {b.getI32Type()}}.emit(b).front();
}

Value KernelLowering::membersAt(Operation *op) {
  Lanes lanes = convergence.lookup(op);
  if (lanes.kind == Lanes::Kind::All)
    return constant(-1);
  if (!lanes.origin)
    return activeMask(*this);
  if (auto sync = dyn_cast<thread::SyncWarpOp>(lanes.origin))
    return sync.getMask();
  Value &mask = masks[lanes.origin];
  if (!mask) {
    InsertionGuard keep(*this);
    setInsertionPoint(lanes.origin);
    mask = activeMask(*this);
  }
  return mask;
}

KernelLowering::Values KernelLowering::lowerShuffle(thread::ShuffleOp shuffle) {
  Values inputs = {shuffle.getValue()};
  if (shuffle.getOrigin().empty())
    inputs.append({shuffle.getLane(), constant(31)});
  llvm::append_range(inputs, shuffle.getOrigin());
  inputs.push_back(membersAt(shuffle));
  return emitIf({}, {.text = ("shfl.sync." + stringifyShuffleMode(shuffle.getMode()) +
                              ".b32 $0, $1, $2, $3, $4;")
                                 .str(),
                     .inputs = inputs,
                     .results = {getI32Type()}});
}

KernelLowering::Values KernelLowering::lowerProduct(thread::MmaOp product) {
  bool isDouble = product.getElement().isF64();
  Assembly assembly;
  assembly.results.assign(product.getD().size() >> isDouble, getIntegerType(32 << isDouble));
  std::string operands = operandList(0, assembly.results.size(), true);
  auto append = [&](ValueRange words, bool braces = true) {
    size_t before = assembly.inputs.size();
    for (; !words.empty(); words = words.drop_front(1 + isDouble))
      assembly.inputs.push_back(isDouble ? packOpaquely(words[0], words[1]) : words.front());
    operands += ", " + operandList(assembly.results.size() + before,
                                   assembly.inputs.size() - before, braces);
  };
  append(product.getA());
  append(product.getB());
  append(product.getC());
  if (product.getMetadata()) {
    append(product.getMetadata(), false);
    operands += ", " + llvm::utostr(product.getSelector());
  }
  std::string sum = lowering::ptxType(product.getAccumulator());
  assembly.text = std::string(product.getMetadata() ? "mma.sp::ordered_metadata" : "mma") +
                  ".sync.aligned.m" + llvm::utostr(product.getM()) + "n" +
                  llvm::utostr(product.getN()) + "k" + llvm::utostr(product.getK()) + ".row.col" +
                  (product.getSaturate() ? ".satfinite" : "") + sum +
                  lowering::ptxType(product.getElement()) +
                  lowering::ptxType(product.getElementB()) + sum + " " + operands + ";";
  Values results = assembly.emit(*this);
  if (!isDouble)
    return results;
  Values words;
  for (Value wide : results)
    for (int64_t first : {0, 32})
      words.push_back(
          create<arith::TruncIOp>(getI32Type(), create<arith::ShRUIOp>(wide, constant(first, 64))));
  return words;
}

/// The operands `$first` and on of a barrier, with `id` and `threads` added to `inputs`.
static std::string barrierOperands(Value id, Value threads, unsigned first,
                                   SmallVectorImpl<Value> &inputs) {
  // A barrier in a register would make the kernel claim all sixteen.
  auto spell = [&](Value value) {
    if (APInt known; matchPattern(value, m_ConstantInt(&known)))
      return llvm::utostr(known.getZExtValue());
    inputs.push_back(value);
    return operandList(first + inputs.size() - 1, 1);
  };
  std::string text = spell(id);
  return matchPattern(threads, m_Zero()) ? text : text + ", " + spell(threads);
}

std::optional<KernelLowering::Values> KernelLowering::lowerWarp(Operation *op) {
  auto withMembers = [&](const Twine &text) {
    Values inputs(op->getOperands());
    inputs.push_back(membersAt(op));
    return emitIf({}, {.text = text.str(), .inputs = inputs, .results = {getI32Type()}});
  };
  auto synchronize = [&] {
    return emitIf({}, {.text = "bar.warp.sync $0;", .inputs = {membersAt(op)}});
  };
  return llvm::TypeSwitch<Operation *, std::optional<Values>>(op)
      .Case([&](thread::ShuffleOp shuffle) { return lowerShuffle(shuffle); })
      .Case([&](thread::MmaOp product) { return lowerProduct(product); })
      .Case([&](thread::BallotOp ballot) -> Values {
        if (matchPattern(ballot.getCondition(), m_One()) &&
            convergence.lookup(op).kind == Lanes::Kind::Unknown)
          return {activeMask(*this)};
        return withMembers("vote.sync.ballot.b32 $0, $1, $2;");
      })
      .Case([&](thread::MatchOp match) {
        return withMembers("match.any.sync.b" +
                           Twine(match.getValue().getType().getIntOrFloatBitWidth()) +
                           " $0, $1, $2;");
      })
      .Case([&](thread::ReduceOp reduce) {
        StringRef type = reduce.getUpdate() >= thread::Update::And ? ".b32"
                         : reduce.getIsSigned()                    ? ".s32"
                                                                   : ".u32";
        return withMembers("redux.sync." + stringifyUpdate(reduce.getUpdate()) + type +
                           " $0, $1, $2;");
      })
      .Case([&](thread::TransposeOp transpose) {
        return emitIf({}, {.text = "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;",
                           .inputs = {transpose.getValue()},
                           .results = {getI32Type()}});
      })
      .Case([&](thread::UniformOp uniform) -> Values { return {uniform.getValue()}; })
      .Case([&](thread::SyncWarpOp) { return synchronize(); })
      // ptxas places its own points of reconvergence. These are kept where the lanes are known,
      // for the sake of code that talks through shared memory without waiting.
      .Case([&](thread::JoinOp join) {
        return usesShared && join.getSet() + 1 < thread::laneSets &&
                       convergence.lookup(op).kind == Lanes::Kind::All
                   ? synchronize()
                   : Values();
      })
      .Case<thread::SplitOp, thread::LeaveOp, thread::RestoreSetOp>([](auto) { return Values(); })
      .Case([&](thread::SaveSetOp) -> Values { return {constant(0)}; })
      .Case([&](thread::BarrierOp barrier) {
        Assembly assembly;
        assembly.text = (barrier.getArriveOnly() ? "bar.arrive " : "bar.sync ") +
                        barrierOperands(barrier.getId(), barrier.getThreads(), 0, assembly.inputs) +
                        ";";
        return emitIf(barrier.getEnabled(), assembly);
      })
      .Case([&](thread::BarrierCountOp barrier) {
        Assembly assembly{.inputs = {barrier.getCondition()}, .results = {getI32Type()}};
        assembly.text = "bar.red.popc.u32 $0, " +
                        barrierOperands(barrier.getId(), barrier.getThreads(), 1, assembly.inputs) +
                        ", $1;";
        return emitIf({}, assembly);
      })
      // Shared addresses are relative to the block's own memory.
      .Case([&](NVVM::ClusterId) -> Values { return {constant(0)}; })
      .Case([&](thread::SpecialOp special) -> Values {
        Type type = special.getType();
        bool isFlag = special.getName().starts_with("is_");
        Value value = emitIf({}, {.text = ((isFlag               ? "mov.pred"
                                            : type.isInteger(64) ? "mov.u64"
                                                                 : "mov.u32") +
                                           (" $0, %" + special.getName()) + ";")
                                              .str(),
                                  .results = {isFlag ? getI1Type() : type}})
                          .front();
        return {isFlag ? create<arith::ExtUIOp>(type, value) : value};
      })
      .Case([&](thread::SleepOp sleep) {
        return emitIf({}, {.text = "nanosleep.u32 $0;", .inputs = {sleep.getNanoseconds()}});
      })
      .Case([&](thread::TrapOp trap) { return emitIf(trap.getEnabled(), {"trap;"}); })
      .Case([&](thread::ExitOp) { return emitIf({}, {"exit;"}); })
      .Default([](Operation *) { return std::nullopt; });
}

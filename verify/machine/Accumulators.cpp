// Follows the registers of warpgroup products in flight along every path of a function.

#include "dialects/sass/Sass.h"
#include "verify/machine/Machine.h"

#include <format>
#include <map>

using namespace resass;
using namespace resass::machine;

namespace {

struct BusyRegister {
  /// 0 in the open group, 1 in the newest closed one, and so on.
  unsigned age;
  uint32_t product;
  /// Otherwise it is a factor, which others may read too.
  bool isWritten;
};
using BusyRegisters = std::map<flow::RegisterId, BusyRegister>;

} // namespace

static flow::RegisterId registerIn(mlir::Value value) {
  return llvm::cast<sass::RegisterType>(value.getType()).getId();
}

static bool isGroupProduct(const isa::Instruction &instruction) {
  return instruction.mnemonic->name.ends_with("GMMA");
}

static void trackProducts(sass::InstructionOp op, BusyRegisters &busy) {
  // No wait leaves this many groups in flight.
  constexpr unsigned oldest = 9;
  const isa::Instruction &instruction = op.getInstruction();
  if (isGroupProduct(instruction)) {
    for (mlir::Value factor : op.getSources(op.getSlot("a")))
      busy[registerIn(factor)] = {0, instruction.address, false};
    for (mlir::Value sum : op->getResults())
      busy[registerIn(sum)] = {0, instruction.address, true};
    if (instruction.find("group")->name == "gsb0")
      for (auto &[id, each] : busy)
        each.age = std::min(each.age + 1, oldest);
  } else if (instruction.mnemonic->name == "WARPGROUP" && instruction.has("DEPBAR")) {
    int64_t newest = instruction.find("count")->value;
    std::erase_if(busy, [&](const auto &entry) { return entry.second.age > newest; });
  }
}

static std::optional<Fault> findUse(sass::InstructionOp op, const BusyRegisters &busy) {
  const isa::Instruction &instruction = op.getInstruction();
  std::optional<Fault> fault;
  auto check = [&](mlir::ValueRange values, bool writes) {
    for (mlir::Value value : values)
      if (auto found = busy.find(registerIn(value));
          found != busy.end() && (writes || found->second.isWritten) && !fault)
        fault = {Fault::Kind::Unawaited,
                 std::format("This {} R{} without waiting for a product that {} it.",
                             writes ? "overwrites" : "reads", flow::registerOf(found->first).index,
                             found->second.isWritten ? "writes" : "reads"),
                 instruction.address, found->second.product};
  };
  // Products may pass their sums on to each other.
  if (isGroupProduct(instruction)) {
    check(op.getSources(op.getSlot("a")), false);
    return fault;
  }
  for (unsigned slot = 0; slot < instruction.operands.size(); ++slot) {
    check(op.getSources(slot), false);
    check(op.getWritten(slot), true);
  }
  return fault;
}

/// Returns whether `target` changed.
static bool mergeInto(BusyRegisters &target, const BusyRegisters &source) {
  bool changed = false;
  for (const auto &[id, each] : source) {
    auto [found, isNew] = target.try_emplace(id, each);
    changed |= isNew || each.age < found->second.age || each.isWritten > found->second.isWritten;
    found->second.age = std::min(found->second.age, each.age);
    found->second.isWritten |= each.isWritten;
  }
  return changed;
}

std::optional<Fault> machine::findUnawaitedRegister(mlir::Operation *function) {
  mlir::Region &body = function->getRegion(0);
  llvm::DenseMap<mlir::Block *, BusyRegisters> atStart;
  for (bool changed = true; std::exchange(changed, false);)
    for (mlir::Block &block : body) {
      BusyRegisters busy = atStart[&block];
      for (auto op : block.getOps<sass::InstructionOp>()) {
        if (!busy.empty())
          if (std::optional<Fault> fault = findUse(op, busy))
            return fault;
        trackProducts(op, busy);
      }
      for (mlir::Block *successor : block.getSuccessors())
        changed |= mergeInto(atStart[successor], busy);
    }
  return std::nullopt;
}

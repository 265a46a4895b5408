#include "passes/meaning/Context.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"
#include "support/Error.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

Context::Context(Translation &translation, sass::InstructionOp op, OpBuilder &builder)
    : ImplicitLocOpBuilder(op.getLoc(), builder), translation(translation),
      instruction(op.getInstruction()), op(op),
      untaken(instruction.modifiers.begin(), instruction.modifiers.end()) {
  if (op->hasAttr(sass::attribute::unchecked))
    throw Decline("undefined-value", "This uses a register without waiting for its value.",
                  instruction.address);
  // These only steer caches and queues.
  for (const isa::HiddenField &field : instruction.hidden)
    if (field.name != "explicitPolicy" && field.name != "reuseSparsity" && field.name != "batch")
      decline("the field " + StringRef(field.name));
}

void Context::decline(const Twine &what) const {
  throw Decline(
      "unsupported-instruction",
      ("resass has no meaning for " + StringRef(instruction.mnemonic->name) + " with " + what + ".")
          .str(),
      instruction.address);
}

bool Context::take(StringRef modifier) {
  auto *found = llvm::find(untaken, modifier);
  if (found == untaken.end())
    return false;
  untaken.erase(found);
  return true;
}

std::optional<unsigned> Context::takeOneOf(ArrayRef<StringRef> modifiers) {
  for (auto [i, modifier] : llvm::enumerate(modifiers))
    if (take(modifier))
      return i;
  return std::nullopt;
}

std::optional<unsigned> Context::takeNextOf(ArrayRef<StringRef> modifiers) {
  for (StringRef modifier : untaken)
    if (const auto *found = llvm::find(modifiers, modifier); found != modifiers.end()) {
      take(modifier);
      return found - modifiers.begin();
    }
  return std::nullopt;
}

thread::Rounding Context::takeRounding(ArrayRef<StringRef> names) {
  std::optional<unsigned> directed = takeOneOf(names);
  return static_cast<thread::Rounding>(directed ? *directed + 1 : 0);
}

void Context::takeAll(ArrayRef<StringRef> modifiers) {
  for (StringRef modifier : modifiers)
    take(modifier);
}

void Context::finish() {
  if (!untaken.empty())
    decline("the modifier ." + untaken.front());
  // The loader may turn a YIELD into a NOP.
  if (op.isRelocated() && !relocationIsUsed && instruction.mnemonic->flow != isa::Flow::Call &&
      instruction.mnemonic->name != "YIELD")
    decline("an operand that the loader fills in");
  for (Value result : op->getResults()) {
    if (translation.values.count(result))
      continue;
    // The sets of lanes belong to the warp, and are no values.
    auto type = cast<sass::RegisterType>(result.getType());
    if (!result.use_empty() && type.getRegister().file != isa::RegisterFile::B)
      decline("this result");
    translation.values[result] =
        create<thread::UndefinedOp>(getIntegerType(type.isPredicate() ? 1 : 32));
  }
  if (beforeBranch)
    closeBranch();
}

void Context::branchOnGuard(Value condition) {
  branchCondition = condition ? both(guard(), condition) : guard();
  if (matchPattern(branchCondition, m_One()))
    return;
  create<thread::SplitOp>(thread::laneSets - 1, constant(1, 1));
  beforeBranch = getInsertionBlock();
  branchTarget = createBlock(beforeBranch->getParent(), std::next(beforeBranch->getIterator()));
}

void Context::closeBranch() {
  SmallVector<Value> written, kept;
  for (Value result : op->getResults()) {
    // The old value is the last source in the same register.
    auto sources = llvm::reverse(op->getOperands());
    auto old = llvm::find_if(sources, [&](Value it) { return it.getType() == result.getType(); });
    if (old == sources.end())
      decline("a condition");
    written.push_back(translation.values.at(result));
    kept.push_back(translation.values.at(*old));
    translation.guarded.erase(result);
  }
  Block *last = getInsertionBlock();
  Block *after = createBlock(last->getParent(), std::next(last->getIterator()));
  for (auto [result, value] : llvm::zip(op->getResults(), written))
    translation.values[result] = after->addArgument(value.getType(), getLoc());
  setInsertionPointToEnd(last);
  create<cf::BranchOp>(after, written);
  setInsertionPointToEnd(beforeBranch);
  create<cf::CondBranchOp>(branchCondition, branchTarget, ValueRange(), after, kept);
  setInsertionPointToEnd(after);
  create<thread::JoinOp>(thread::laneSets - 1, constant(1, 1));
}

Value Context::guard() {
  if (!op.getGuard())
    return constant(!instruction.guardInverted, 1);
  Value value = translation.values.at(op.getGuard());
  return instruction.guardInverted ? invert(value) : value;
}

void Context::writeWhere(Value condition, Slot slot, Value result) {
  unsigned index = op.getSlot(slot);
  for (auto [target, old] : llvm::zip(op.getWritten(index), op.getOldValues(index)))
    translation.values[target] = select(condition, result, translation.values.at(old));
  if (!op.getGuard())
    write(slot, result);
}

void Context::write(Slot slot, ValueRange results) {
  if (!has(slot))
    return;
  SmallVector<Value> parts;
  for (Value result : results) {
    Value bits = bitsOf(result);
    if (bits.getType().isInteger(64))
      parts.append({resize(bits, 32), upperWord(bits)});
    else
      parts.push_back(bits.getType().isInteger(1) ? bits : resize(bits, 32));
  }
  unsigned index = op.getSlot(slot);
  ResultRange targets = op.getWritten(index);
  if (!targets.empty() && targets.size() != parts.size())
    decline("a result of this size");
  for (auto [i, target] : llvm::enumerate(targets)) {
    translation.values[target] = parts[i];
    if (!op.getGuard())
      continue;
    translation.values[target] =
        select(guard(), parts[i], translation.values.at(op.getOldValues(index)[i]));
    translation.guarded[target] = {op.getGuard(), instruction.guardInverted, parts[i]};
  }
}

Value Context::constant(int64_t value, unsigned width) {
  return create<arith::ConstantOp>(
      getIntegerAttr(getIntegerType(width), APInt(64, value).trunc(width)));
}

Value Context::compare(arith::CmpIPredicate predicate, Value a, Value b) {
  return create<arith::CmpIOp>(predicate, a, b);
}

static unsigned widthOf(Value value) { return value.getType().getIntOrFloatBitWidth(); }

Value Context::invert(Value value) {
  return create<arith::XOrIOp>(value, constant(-1, widthOf(value)));
}

Value Context::shiftLeft(Value value, unsigned bits) {
  if (bits >= widthOf(value))
    return constant(0, widthOf(value));
  return bits ? create<arith::ShLIOp>(value, constant(bits, widthOf(value))) : value;
}

Value Context::shiftRight(Value value, unsigned bits, bool isSigned) {
  unsigned width = widthOf(value);
  if (!bits)
    return value;
  if (isSigned)
    return create<arith::ShRSIOp>(value, constant(std::min(bits, width - 1), width));
  return bits < width ? create<arith::ShRUIOp>(value, constant(bits, width)) : constant(0, width);
}

Value Context::resize(Value value, unsigned width, bool isSigned) {
  Type type = getIntegerType(width);
  if (width <= widthOf(value))
    return width == widthOf(value) ? value : create<arith::TruncIOp>(type, value);
  return isSigned ? create<arith::ExtSIOp>(type, value).getResult()
                  : create<arith::ExtUIOp>(type, value);
}

Value Context::pack(Value low, Value high) {
  return create<thread::PackOp>(getIntegerType(2 * widthOf(low)), low, high);
}

Value Context::reinterpret(Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (llvm::isa<VectorType>(type) || llvm::isa<VectorType>(value.getType()))
    return create<thread::CastOp>(type, value);
  return create<arith::BitcastOp>(type, value);
}

Value Context::bitsOf(Value value) {
  return reinterpret(value,
                     getIntegerType(llvm::isa<VectorType>(value.getType()) ? 32 : widthOf(value)));
}

Value Context::apply(const Addend &addend) {
  Value value = shiftLeft(addend.word, addend.shift);
  if (addend.negate)
    return create<arith::SubIOp>(constant(0), value);
  return addend.invert ? invert(value) : value;
}

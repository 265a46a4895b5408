// What the meaning of an instruction is written against: its operands as values.
#pragma once

#include "dialects/sass/Sass.h"
#include "dialects/thread/Thread.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "llvm/ADT/StringMap.h"

namespace resass::meaning {

/// The function being translated. Registers become i32 values and predicates i1 values.
struct Translation {
  explicit Translation(sass::FunctionOp source) : source(source) {}

  sass::FunctionOp source;
  llvm::DenseMap<mlir::Value, mlir::Value> values;

  struct Guarded {
    mlir::Value guard;
    bool inverted;
    mlir::Value written;
  };
  /// For a guarded write, what a reader under the same guard sees.
  llvm::DenseMap<mlir::Value, Guarded> guarded;

  /// A bit for each scoreboard that counts groups of asynchronous copies.
  unsigned copyScoreboards = 0;
};

/// One instruction. A modifier that its meaning doesn't `take`, an operand decoration that it
/// doesn't apply, or a used result that it doesn't `write` is a decline, never a guess.
class Context : public mlir::ImplicitLocOpBuilder {
public:
  using Value = mlir::Value;
  using Slot = llvm::StringRef;

  Context(Translation &translation, sass::InstructionOp op, mlir::OpBuilder &builder);

  /// Whether the instruction has the modifier.
  bool take(llvm::StringRef modifier);
  /// The position of the first of `modifiers` that it has.
  std::optional<unsigned> takeOneOf(llvm::ArrayRef<llvm::StringRef> modifiers);
  void takeAll(llvm::ArrayRef<llvm::StringRef> modifiers);
  void finish();
  [[noreturn]] void decline(const llvm::Twine &what) const;

  const isa::Operand &operand(Slot slot) const;
  /// Whether the mnemonic and this form have the operand.
  bool has(Slot slot) const;
  bool isZero(Slot slot) const { return !has(slot) || operand(slot).reg.isZero(); }
  std::optional<uint32_t> immediate(Slot slot) const;
  /// Whether anything reads what is written to `slot`.
  bool isUsed(Slot slot);

  /// `count` words as they are stored, whatever the operand's decorations.
  llvm::SmallVector<Value, 4> rawWords(Slot slot, unsigned count);
  /// `count` words of an operand that must have no decorations.
  llvm::SmallVector<Value, 4> words(Slot slot, unsigned count);
  /// An integer of 32 or 64 bits, negated or inverted as the operand says.
  Value integer(Slot slot, unsigned width = 32);
  Value real(Slot slot);
  /// `otherwise` is the value of an operand that this form lacks.
  Value predicate(Slot slot, bool otherwise = true);
  /// An i64 for global memory and an i32 for the rest.
  Value address(Slot slot, thread::Space space);
  Value constantWord(int64_t offset);
  /// Whether the instruction executes.
  Value guard();

  /// Takes i1, i32, f32 or i64 values, the last for two registers.
  void write(Slot slot, mlir::ValueRange results);

  Value constant(int64_t value, unsigned width = 32);
  Value compare(mlir::arith::CmpIPredicate predicate, Value a, Value b);
  Value invert(Value value);
  Value add(Value a, Value b) { return create<mlir::arith::AddIOp>(a, b); }
  Value both(Value a, Value b) { return create<mlir::arith::AndIOp>(a, b); }
  Value either(Value a, Value b) { return create<mlir::arith::OrIOp>(a, b); }
  Value select(Value condition, Value a, Value b) {
    return create<mlir::arith::SelectOp>(condition, a, b);
  }
  Value shiftLeft(Value value, unsigned bits);
  Value shiftRight(Value value, unsigned bits, bool isSigned = false);
  Value resize(Value value, unsigned width, bool isSigned = false);
  Value pack(Value low, Value high);
  Value upperWord(Value wide) { return resize(shiftRight(wide, 32), 32); }

  Translation &translation;
  const isa::Instruction &instruction;

private:
  Value lookUp(Value source);
  void requirePlain(Slot slot, bool allowsSign, bool allowsAbsolute) const;

  sass::InstructionOp op;
  llvm::SmallVector<llvm::StringRef> untaken;
};

/// By mnemonic. The uniform twin of an instruction means the same.
using Meanings = llvm::StringMap<void (*)(Context &)>;

void addIntegerMeanings(Meanings &meanings);
void addLogicMeanings(Meanings &meanings);
void addFloatMeanings(Meanings &meanings);
void addMemoryMeanings(Meanings &meanings);
void addWarpMeanings(Meanings &meanings);

/// Writes `pu` and `pv` of a comparison: the outcome and its negation, each combined with `pp`.
void writeComparison(Context &context, mlir::Value outcome);

} // namespace resass::meaning

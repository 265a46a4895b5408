// What the meaning of an instruction is written against: its operands as values.
#pragma once

#include "dialects/sass/Sass.h"
#include "dialects/thread/Machine.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "passes/meaning/ImageData.h"
#include "llvm/ADT/StringMap.h"

namespace resass::meaning {

/// One of the words that an instruction adds up: `word << shift`, negated or inverted.
struct Addend {
  mlir::Value word;
  bool negate = false, invert = false;
  unsigned shift = 0;
};

/// A kernel or subroutine being translated. Registers become i32 values and predicates i1 values.
struct Translation {
  Translation(sass::FunctionOp source, ImageData *image, bool wholeValues)
      : source(source), image(image), wholeValues(wholeValues) {}

  sass::FunctionOp source;
  /// Null if the module holds nothing of the image.
  ImageData *image;
  /// See `Options::wholeValues`.
  bool wholeValues;
  llvm::DenseMap<mlir::Value, mlir::Value> values;

  struct Guarded {
    mlir::Value guard;
    bool inverted;
    mlir::Value written;
  };
  /// For a guarded write, what a reader under the same guard sees.
  llvm::DenseMap<mlir::Value, Guarded> guarded;

  /// A bit for each scoreboard that counts groups of asynchronous copies, and of bulk stores.
  unsigned copyScoreboards = 0, bulkStoreScoreboards = 0;
  /// Whether the function has an ELECT, and whether it reads SR_CgaSize.
  bool electsLanes = false, readsClusterChoice = false;

  struct LowSum {
    llvm::SmallVector<Addend, 3> addends;
    mlir::Value result, secondCarry;
  };
  /// With `wholeValues`, the sum behind each first carry.
  llvm::DenseMap<mlir::Value, LowSum> carries;
  /// Pairs of equal values, of which the second is better wherever it is available.
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> betterValues;

  /// What the last reducing barrier found, and the block of that instruction.
  struct BarrierResult {
    mlir::Block *block = nullptr;
    mlir::Value count, outcome;
  } barrierResult;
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
  /// The same, but first in the instruction's own order, as the types of a conversion stand.
  std::optional<unsigned> takeNextOf(llvm::ArrayRef<llvm::StringRef> modifiers);
  void takeAll(llvm::ArrayRef<llvm::StringRef> modifiers);
  /// `names` are those of the directed modes, in the order of thread::Rounding.
  thread::Rounding takeRounding(llvm::ArrayRef<llvm::StringRef> names = {"RM", "RP", "RZ"});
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
  Addend addend(Slot slot);
  /// A number of `type`, by default f32, with the operand's half, sign and absolute value.
  Value real(Slot slot, mlir::Type type = {});
  /// Two numbers of 16 bits, with the operand's swizzle, sign and absolute value.
  Value pair(Slot slot, mlir::Type element);
  /// The low or the high one of two f32, with the operand's swizzle, sign and absolute value.
  Value single(Slot slot, unsigned half);
  /// The `width` bits that the operand's selector (B1, H1 and the like) picks.
  Value part(Slot slot, unsigned width);
  /// `otherwise` is the value of an operand that this form lacks.
  Value predicate(Slot slot, bool otherwise = true);
  /// An i64 for global and generic memory, and an i32 for the rest.
  Value address(Slot slot, thread::Space space);
  /// `count` values of `width` bits from an operand in a constant bank.
  llvm::SmallVector<Value, 4> constants(Slot slot, unsigned count, unsigned width = 32);
  /// The same, from an offset in a bank, to which `index` may add.
  llvm::SmallVector<Value, 4> constantsAt(unsigned bank, int64_t offset, Value index,
                                          unsigned count = 1, unsigned width = 32);
  /// Whether the instruction executes.
  Value guard();
  /// Makes the rest of the meaning run only where the guard and `condition` hold. It is for ops
  /// that take no guard of their own.
  void branchOnGuard(Value condition = {});

  /// A 64-bit value fills two registers, and a narrow one the low bits of a zeroed register.
  void write(Slot slot, mlir::ValueRange results);
  /// Writes as `write` does, but in the lanes in which `condition` holds, whatever their guard.
  void writeWhere(Value condition, Slot slot, Value result);

  Value constant(int64_t value, unsigned width = 32);
  Value compare(mlir::arith::CmpIPredicate predicate, Value a, Value b);
  Value invert(Value value);
  Value add(Value a, Value b) { return create<mlir::arith::AddIOp>(a, b); }
  Value both(Value a, Value b) { return createOrFold<mlir::arith::AndIOp>(a, b); }
  Value either(Value a, Value b) { return create<mlir::arith::OrIOp>(a, b); }
  Value select(Value condition, Value a, Value b) {
    return create<mlir::arith::SelectOp>(condition, a, b);
  }
  Value shiftLeft(Value value, unsigned bits);
  Value shiftRight(Value value, unsigned bits, bool isSigned = false);
  Value resize(Value value, unsigned width, bool isSigned = false);
  Value pack(Value low, Value high);
  Value upperWord(Value wide) { return resize(shiftRight(wide, 32), 32); }
  /// The same bits as another type.
  Value reinterpret(Value value, mlir::Type type);
  Value bitsOf(Value value);
  /// The value of an addend in 32 bits.
  Value apply(const Addend &addend);

  Translation &translation;
  const isa::Instruction &instruction;
  sass::InstructionOp op;

  /// What this instruction sees in a register.
  Value lookUp(Value source);

private:
  void requirePlain(Slot slot, bool allowsSign, bool allowsAbsolute) const;
  Value applySigns(Slot slot, Value number);
  void closeBranch();

  llvm::SmallVector<llvm::StringRef> untaken;
  /// Set by `branchOnGuard`: the block that has yet to branch, and on what.
  mlir::Block *beforeBranch = nullptr, *branchTarget = nullptr;
  Value branchCondition;
  bool relocationIsUsed = false;
};

/// By mnemonic. The uniform twin of an instruction means the same.
using Meanings = llvm::StringMap<void (*)(Context &)>;

void addIntegerMeanings(Meanings &meanings);
void addLogicMeanings(Meanings &meanings);
void addBitMeanings(Meanings &meanings);
void addFloatMeanings(Meanings &meanings);
void addHalfMeanings(Meanings &meanings);
void addConversionMeanings(Meanings &meanings);
void addMatrixMeanings(Meanings &meanings);
void addMemoryMeanings(Meanings &meanings);
void addAtomicMeanings(Meanings &meanings);
void addTextureMeanings(Meanings &meanings);
void addWarpMeanings(Meanings &meanings);
void addSynchronizationMeanings(Meanings &meanings);

/// `outcome` combined with `pp`, as the modifier AND, OR or XOR that `combiner` counts.
mlir::Value combineWithPredicate(Context &context, std::optional<unsigned> combiner,
                                 mlir::Value outcome);
/// Writes `pu` and `pv` of a comparison: the outcome and its negation, each combined with `pp`.
void writeComparison(Context &context, mlir::Value outcome);
thread::Comparison takeComparison(Context &context);

struct AccessSize {
  unsigned count, width;
  bool isSigned;
};
AccessSize takeAccessSize(Context &context);
/// Writes them to `d`, each in a register of its own.
void writeLoaded(Context &context, mlir::ValueRange values, AccessSize size);
/// Those whose bit is set.
llvm::SmallVector<mlir::Value> maskedValues(mlir::ValueRange values, unsigned mask);

/// Takes the modifiers that say with whom an access is coherent, and its hints to caches.
thread::Scope takeScope(Context &context);
thread::Eviction takeEviction(Context &context);

/// Arrives on a barrier in sm_8x's format, and returns its old bits.
mlir::Value arriveInMemory(Context &context, thread::Space space, mlir::Value address);

/// Notes that `carry` and `secondCarry` come from adding `addends` to `result`.
void noteLowSum(Context &context, llvm::ArrayRef<Addend> addends, mlir::Value result,
                mlir::Value carry, mlir::Value secondCarry = {});
/// If the instruction's carries come from one noted sum, the upper word of that sum continued in
/// 64 bits with `uppers`. `shifted` is the 64-bit value of which that sum has a shifted word.
mlir::Value continueSum(Context &context, llvm::SmallVector<Addend, 3> uppers,
                        std::optional<std::pair<Addend, mlir::Value>> shifted = {});

} // namespace resass::meaning

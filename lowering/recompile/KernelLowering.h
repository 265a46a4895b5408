// Lowers the ops of one kernel that involve memory, its launch or other lanes.
#pragma once

#include "dialects/thread/Machine.h"
#include "lowering/hopper/Assembly.h"
#include "lowering/recompile/Convergence.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Dominance.h"

namespace resass::recompile {

class KernelLowering : public mlir::ImplicitLocOpBuilder {
public:
  using Value = mlir::Value;
  using Values = llvm::SmallVector<Value>;

  /// `kernel` has the original's body, with its `resass.*` attributes, and its new arguments.
  KernelLowering(mlir::LLVM::LLVMFuncOp kernel, unsigned architecture);

  /// Each of these returns the values that replace the op's results, or nothing if the op is not
  /// of its kind. They throw Decline.
  std::optional<Values> lowerLaunch(mlir::Operation *op);
  std::optional<Values> lowerMemory(mlir::Operation *op);
  std::optional<Values> lowerMbarrier(mlir::Operation *op);
  std::optional<Values> lowerTexture(mlir::Operation *op);
  std::optional<Values> lowerWarp(mlir::Operation *op);
  std::optional<Values> lowerWords(mlir::Operation *op);

private:
  Value constant(int64_t value, unsigned width = 32);
  int64_t attribute(llvm::StringRef name);
  [[noreturn]] void decline(llvm::StringRef cause, const llvm::Twine &sentence);
  /// Emits `assembly` for the lanes in which `enabled` holds. Its results must then be tied, or
  /// they would be live from the start of the kernel.
  Values emitIf(Value enabled, lowering::Assembly assembly);
  Value pureAssembly(const llvm::Twine &text, mlir::Type result, mlir::ValueRange inputs = {});
  /// Builds `value` at the start of the kernel, unless it exists.
  Value once(Value &value, llvm::function_ref<Value()> build);

  Value parameterWord(int64_t offset);
  Value stackTop();
  Values reserveStack(Value address);
  /// What to add to an address of the original's to get the new one.
  Value sharedShift();
  Value constantShift();
  Value parameterBase();
  Value addressOf(llvm::StringRef name, unsigned space, unsigned width);
  Value window(thread::Space space);
  Value relocate(thread::Space space, Value address);

  std::string qualifiers(thread::Space space, thread::Scope scope, bool isLoad);
  Values lowerLoad(thread::LoadOp load);
  Values lowerStore(thread::StoreOp store);
  Values lowerAtomic(thread::AtomicOp atomic);
  Values lowerCopy(thread::CopyAsyncOp copy);

  Value packOpaquely(Value low, Value high);
  Value comparePairs(thread::PackOp pack);
  Value narrowPair(mlir::Type type, Value low, Value high);
  Value lowerPack(thread::PackOp pack);
  Values lowerCarry(thread::AddCarryOp add);

  Value membersAt(mlir::Operation *op);
  Values lowerProduct(thread::MmaOp product);
  Values lowerShuffle(thread::ShuffleOp shuffle);

  mlir::LLVM::LLVMFuncOp kernel;
  unsigned architecture;
  llvm::DenseMap<mlir::Operation *, Lanes> convergence;
  /// The masks of `Lanes::origin`s.
  llvm::DenseMap<mlir::Operation *, Value> masks;
  /// The f32 behind each 16-bit number that was rounded from one.
  llvm::DenseMap<Value, Value> narrowed;
  /// Each carry as the word that it came in.
  llvm::DenseMap<Value, Value> carryWords;
  mlir::DominanceInfo dominance;
  bool usesShared = false, hasGenericShared = false;
  struct {
    Value stack, frameEnd, shared, constants, parameters;
  } bases;
};

/// `{$first, ...}` for several operands of inline PTX, and with `braces` for one too.
std::string operandList(unsigned first, unsigned count, bool braces = false);

} // namespace resass::recompile

// What each machine instruction does, as per-thread IR. See docs/design/thread-dialect.md.
#pragma once

#include "lifter/container/Cubin.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace resass::meaning {

/// Attributes of a kernel's `func.func`, which is public. Device functions are private, and those
/// of the driver (vprintf, __assertfail, malloc and free) have no body.
///
/// The size of the parameters, and the size of a one-dimensional block where the cubin records one.
inline constexpr llvm::StringLiteral paramBytesName = "resass.param_bytes";
inline constexpr llvm::StringLiteral threadsName = "resass.threads";
/// The end of static shared memory, and where it begins: at 1,024 from sm_90 on, and otherwise at
/// 0. Dynamic shared memory follows it.
inline constexpr llvm::StringLiteral sharedEndName = "resass.shared_end";
inline constexpr llvm::StringLiteral sharedBeginName = "resass.shared_begin";
inline constexpr llvm::StringLiteral stackBytesName = "resass.stack_bytes";
/// Set if the kernel takes more stack than that, as `alloca` does.
inline constexpr llvm::StringLiteral dynamicStackName = "resass.dynamic_stack";
/// Of a device function that keeps to the calling convention: which of its arguments and which of
/// its results is the return address. It keeps any number there through the calls that it makes.
inline constexpr llvm::StringLiteral linkName = "resass.link";
/// Arrays of i32, where known: the offset and size of each parameter, and limits on the block.
inline constexpr llvm::StringLiteral parametersName = "resass.parameters";
inline constexpr llvm::StringLiteral maxThreadsName = "resass.max_threads";
inline constexpr llvm::StringLiteral requiredThreadsName = "resass.required_threads";

struct Options {
  /// Keep 64-bit sums and comparisons, shifts and byte permutations whole, as a back end wants
  /// them, and say where the stack ends. Otherwise they are spelled in words and bytes, as recovery
  /// wants them.
  bool wholeValues = false;
};

/// `--sass-to-thread`: replaces each kernel's `sass.function` by a `func.func`, adds one for each
/// function that it calls, and replaces the `sass.image` by its variables.
std::unique_ptr<mlir::Pass> createSassToThread(const Options &options = {});

/// Lifts `kernels` with what they call, and gives them their meaning. Throws Decline.
mlir::OwningOpRef<mlir::ModuleOp> translateKernels(mlir::MLIRContext *context, const Cubin &cubin,
                                                   llvm::ArrayRef<const Function *> kernels,
                                                   const Options &options = {});

} // namespace resass::meaning

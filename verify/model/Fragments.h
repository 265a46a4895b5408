// Matrices as the lanes of a warp hold them in registers.
#pragma once

#include "verify/model/Lanes.h"
#include "verify/model/TensorCore.h"

#include <optional>
#include <span>

namespace mlir {
class Operation;
class Type;
} // namespace mlir

namespace resass::model {

/// For floats, and for integers of 1, 4, 8 or 32 bits, which are signed unless the type says not.
std::optional<Element> findElement(mlir::Type type);

/// The product that a `thread.mma` computes. Nothing for any other op.
std::optional<Product> findProduct(mlir::Operation *op);

/// Runs a `thread.mma`: `operands` and `results` are the op's, in order. They may overlap.
void multiplyFragments(const Product &product, std::span<const Lanes *const> operands,
                       std::span<Lanes *const> results);

// The layouts, which a warpgroup product shares: each of its warps holds 16 rows of A and of the
// sums. `product.m` is 8 or 16 here, and the matrices are as `multiplyAdd` takes them.

void unpackA(const Product &product, std::span<const Lanes *const> registers, uint64_t *a);
/// Gives all `k` columns, with `omitted` where `metadata` puts no element. The registers hold half.
void unpackSparseA(const Product &product, std::span<const Lanes *const> registers,
                   const Lanes &metadata, uint64_t *a);
/// The same from the `m` by `k` / 2 elements themselves.
void expandSparse(const Product &product, const uint64_t *kept, const Lanes &metadata, uint64_t *a);
void unpackSums(const Product &product, std::span<const Lanes *const> registers, uint64_t *sums);
void packSums(const Product &product, const uint64_t *sums, std::span<Lanes *const> registers);

} // namespace resass::model

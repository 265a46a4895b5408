// The layouts of PTX's `mma.sync`. Each group of four lanes holds one row of every eight, or one
// column of B. Its lanes take turns along that row, a register each, or two elements of the sums.

#include "verify/model/Fragments.h"

#include "dialects/thread/Machine.h"

#include <algorithm>

using namespace mlir;

namespace resass::model {
namespace {

using Registers = std::span<const Lanes *const>;

/// The most elements of any fragment: 16 by 256, of A's bits or of a warpgroup's sums.
constexpr unsigned maxElements = 16 * 256;

/// Calls `visit` with each element's lane, its first bit in that lane's registers, and its index in
/// the matrix. A lane holds `run` consecutive elements of each row at a time.
template <typename Visit>
void forEachElement(unsigned rows, unsigned columns, unsigned run, unsigned bits, Visit visit) {
  unsigned bit = 0;
  for (unsigned column = 0; column < columns; column += 4 * run)
    for (unsigned row = 0; row < rows; row += 8)
      for (unsigned i = 0; i < run; ++i, bit += bits)
        for (unsigned lane = 0; lane < warpSize; ++lane)
          visit(lane, bit, (row + lane / 4) * columns + column + lane % 4 * run + i);
}

void unpackMatrix(Registers registers, unsigned rows, unsigned columns, Element element, bool isSum,
                  uint64_t *matrix) {
  unsigned bits = bitsOf(element);
  uint64_t mask = ~uint64_t{0} >> (64 - bits);
  forEachElement(rows, columns, isSum ? 2 : std::max(1U, 32 / bits), bits,
                 [&](unsigned lane, unsigned bit, unsigned index) {
                   uint64_t upper = bits == 64 ? (*registers[bit / 32 + 1])[lane] << 32 : 0;
                   matrix[index] = ((*registers[bit / 32])[lane] >> bit % 32 | upper) & mask;
                 });
}

/// The four bits that place the kept elements of the `group`th four in `row`. For TF32, of two.
unsigned placesOf(const Product &product, const Lanes &metadata, unsigned row, unsigned group) {
  unsigned quad = row % 8 * 4, lower = row / 8, bits = bitsOf(product.a);
  // The lanes of each four that hold metadata.
  unsigned lanes = product.k * bits / (bits <= 8 ? 128 : 256);
  quad += *product.selector * lanes;
  if (bits > 8)
    return metadata[(quad + group / 4) % warpSize] >> (16 * lower + group % 4 * 4) & 15;
  return metadata[(quad + group / 8 * 2 + lower) % warpSize] >> group % 8 * 4 & 15;
}

} // namespace

std::optional<Element> findElement(Type type) {
  bool isUnsigned = type.isUnsignedInteger();
  // In the order of Element.
  const bool matches[] = {type.isF16(),
                          type.isBF16(),
                          type.isTF32(),
                          llvm::isa<Float8E4M3FNType>(type),
                          llvm::isa<Float8E5M2Type>(type),
                          type.isF32(),
                          type.isF64(),
                          type.isInteger(8) && !isUnsigned,
                          type.isInteger(8),
                          type.isInteger(4) && !isUnsigned,
                          type.isInteger(4),
                          type.isInteger(1),
                          type.isInteger(32)};
  const bool *found = llvm::find(matches, true);
  return found == std::end(matches) ? std::nullopt
                                    : std::optional(static_cast<Element>(found - matches));
}

std::optional<Product> findProduct(Operation *op) {
  auto mma = dyn_cast<thread::MmaOp>(op);
  if (!mma)
    return std::nullopt;
  std::optional<Element> a = findElement(mma.getElement()), b = findElement(mma.getElementB()),
                         sum = findElement(mma.getAccumulator());
  if (!a || !b || !sum)
    return std::nullopt;
  Product product = {mma.getM(), mma.getN(), mma.getK(), *a, *b, *sum};
  product.saturates = mma.getSaturate();
  if (mma.getMetadata())
    product.selector = mma.getSelector();
  auto holds = [](ValueRange registers, unsigned elements, Element element) {
    return elements <= maxElements &&
           registers.size() * 32 * warpSize == elements * bitsOf(element);
  };
  bool isWhole = holds(mma.getA(), product.m * product.k / (product.selector ? 2 : 1), *a) &&
                 holds(mma.getB(), product.n * product.k, *b) &&
                 holds(mma.getC(), product.m * product.n, *sum) &&
                 mma.getD().size() == mma.getC().size();
  return isWhole ? std::optional(product) : std::nullopt;
}

void unpackA(const Product &product, Registers registers, uint64_t *a) {
  unpackMatrix(registers, product.m, product.k, product.a, false, a);
}

void expandSparse(const Product &product, const uint64_t *kept, const Lanes &metadata,
                  uint64_t *a) {
  // A place is that of one element, of half a TF32, or of two elements of four bits.
  unsigned bits = bitsOf(product.a), span = bits == 32 ? 2 : bits == 4 ? 8 : 4;
  std::fill_n(a, product.m * product.k, omitted);
  for (unsigned row = 0; row < product.m; ++row)
    for (unsigned group = 0; group < product.k / span; ++group, a += span) {
      unsigned places = placesOf(product, metadata, row, group);
      for (unsigned i = 0; i < span / 2; ++i)
        a[bits == 4 ? (places >> i / 2 * 2 & 3) * 2 + i % 2 : (places >> 2 * i & 3) * span / 4] =
            *kept++;
    }
}

void unpackSparseA(const Product &product, Registers registers, const Lanes &metadata,
                   uint64_t *a) {
  uint64_t kept[maxElements];
  unpackMatrix(registers, product.m, product.k / 2, product.a, false, kept);
  expandSparse(product, kept, metadata, a);
}

void unpackSums(const Product &product, Registers registers, uint64_t *sums) {
  unpackMatrix(registers, product.m, product.n, product.sum, true, sums);
}

void packSums(const Product &product, const uint64_t *sums, std::span<Lanes *const> registers) {
  unsigned bits = bitsOf(product.sum);
  forEachElement(product.m, product.n, 2, bits, [&](unsigned lane, unsigned bit, unsigned index) {
    uint64_t &word = (*registers[bit / 32])[lane];
    word = bit % 32 ? word | sums[index] << bit % 32 : static_cast<uint32_t>(sums[index]);
    if (bits == 64)
      (*registers[bit / 32 + 1])[lane] = sums[index] >> 32;
  });
}

void multiplyFragments(const Product &product, Registers operands,
                       std::span<Lanes *const> results) {
  uint64_t a[maxElements], b[maxElements], sums[maxElements];
  size_t countB = product.n * product.k * bitsOf(product.b) / 32 / warpSize;
  size_t countA = operands.size() - countB - results.size() - product.selector.has_value();
  if (product.selector)
    unpackSparseA(product, operands, *operands.back(), a);
  else
    unpackA(product, operands, a);
  unpackMatrix(operands.subspan(countA), product.n, product.k, product.b, false, b);
  unpackSums(product, operands.subspan(countA + countB), sums);
  multiplyAdd(product, a, b, sums);
  packSums(product, sums, results);
}

} // namespace resass::model

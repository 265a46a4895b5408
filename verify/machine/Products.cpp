// Matrix products of a warp and of a warpgroup.

#include "dialects/thread/Descriptor.h"
#include "verify/machine/Executor.h"
#include "verify/model/Fragments.h"

#include <cstring>

using namespace resass;
using namespace resass::machine;

static llvm::SmallVector<const Lanes *, 16> registersOf(Executor &e, mlir::ValueRange values) {
  return llvm::map_to_vector<16>(values, [&](mlir::Value value) { return &e[value]; });
}

static llvm::SmallVector<Lanes *, 16> resultsOf(Executor &e, mlir::Operation *op) {
  return llvm::map_to_vector<16>(op->getResults(), [&](mlir::Value x) { return &e.slot(x); });
}

static void multiplyInWarp(Executor &e, thread::MmaOp op) {
  e.requireWholeWarp();
  std::optional<model::Product> product = model::findProduct(op);
  if (!product)
    e.fail(Fault::Kind::Unmodelled, "The CPU machine has no model of this product.");
  model::multiplyFragments(*product, registersOf(e, op->getOperands()), resultsOf(e, op));
}

namespace {

class SharedFactor {
public:
  SharedFactor(Executor &e, mlir::Value descriptor, unsigned elementBytes, bool isTransposed)
      : e(e), elementBytes(elementBytes), tile(e.first(descriptor, e.path->lanes), isTransposed) {
    if (tile.hasBaseOffset)
      e.fail(Fault::Kind::Unmodelled, "The CPU machine takes no descriptor with a base offset.");
  }

  /// `rows` rows from `firstRow` on, each of `depth` elements.
  void read(unsigned firstRow, unsigned rows, unsigned depth, const Stamp &stamp, uint64_t *out) {
    unsigned perChunk = chunk / elementBytes;
    bool isTransposed = tile.isTransposed;
    for (unsigned row = 0; row < rows; row += isTransposed ? perChunk : 1)
      for (unsigned k = 0; k < depth; k += isTransposed ? 1 : perChunk) {
        uint32_t offset = isTransposed ? tile.addressOf(k, (firstRow + row) * elementBytes)
                                       : tile.addressOf(firstRow + row, k * elementBytes);
        uint32_t address = e.warp->block->rank << 24 | offset;
        const uint8_t *data = e.readShared(e.locateShared(address, chunk, 1), chunk, stamp);
        spread(data, out + row * depth + k, isTransposed ? depth : 1);
      }
  }

private:
  static constexpr uint32_t chunk = thread::Descriptor::chunk;

  template <typename Element>
  static void spreadAs(const uint8_t *data, uint64_t *out, unsigned stride) {
    std::array<Element, chunk / sizeof(Element)> elements;
    std::memcpy(elements.data(), data, chunk);
    for (size_t i = 0; i < elements.size(); ++i)
      out[i * stride] = elements[i];
  }

  void spread(const uint8_t *data, uint64_t *out, unsigned stride) const {
    if (elementBytes == 2)
      spreadAs<uint16_t>(data, out, stride);
    else if (elementBytes == 1)
      spreadAs<uint8_t>(data, out, stride);
    else
      spreadAs<uint32_t>(data, out, stride);
  }

  Executor &e;
  unsigned elementBytes;
  thread::Descriptor tile;
};

} // namespace

/// The results are there at once: `flow::findEarlyUse` shows that nothing looks at them early.
static void multiplyInGroup(Executor &e, thread::GroupProductOp op) {
  constexpr unsigned rows = 16, groupWarps = 4, maxN = 256, maxK = 64;
  e.requireWholeWarp();
  auto aType = model::findElement(op.getAType()), bType = model::findElement(op.getBType()),
       sumType = model::findElement(op.getSumType());
  if (!aType || !bType || !sumType || op.getN() > maxN || op.getK() > maxK)
    e.fail(Fault::Kind::Unmodelled, "The CPU machine has no model of this product.");
  model::Product product{rows,     op.getN(),        op.getK(),        *aType,           *bType,
                         *sumType, op.getNegatesA(), op.getNegatesB(), op.getSaturates()};
  Stamp stamp = e.warp->products.start(e.step->instruction);
  unsigned elementBytes = model::bitsOf(product.a) / 8;

  std::array<uint64_t, rows * maxK> a;
  std::array<uint64_t, maxN * maxK> b;
  std::array<uint64_t, rows * maxN> sums;
  // Of a sparse A, only half is stored.
  model::Product stored = product;
  stored.k /= op.getMetadata() ? 2 : 1;
  if (op.getA().size() == 1)
    SharedFactor(e, op.getA().front(), elementBytes, op.getTransposesA())
        .read(e.warp->index % groupWarps * rows, rows, stored.k, stamp, a.data());
  else
    model::unpackA(stored, registersOf(e, op.getA()), a.data());
  if (op.getMetadata()) {
    product.selector = op.getSelector();
    model::expandSparse(product, std::array(a).data(), e[op.getMetadata()], a.data());
  }
  SharedFactor(e, op.getB(), elementBytes, op.getTransposesB())
      .read(0, product.n, product.k, stamp, b.data());
  if (e.where(op.getAccumulates()))
    model::unpackSums(product, registersOf(e, op.getSums()), sums.data());
  else
    std::fill_n(sums.begin(), rows * product.n, 0);
  model::multiplyAdd(product, a.data(), b.data(), sums.data());
  model::packSums(product, sums.data(), resultsOf(e, op));
}

void machine::addProductHandlers(Handlers &handlers) {
  handlers.add(multiplyInWarp);
  handlers.add(multiplyInGroup);
}

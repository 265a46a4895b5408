// A warp's matrix fragments: their products, loads and stores.

#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

namespace {
struct ProductShape {
  llvm::StringLiteral name;
  unsigned m, k;
};
} // namespace

static ProductShape takeProductShape(Context &c) {
  static constexpr std::array<ProductShape, 13> shapes = {{{"884", 8, 4},
                                                           {"8x8x4", 8, 4},
                                                           {"8816", 8, 16},
                                                           {"8832", 8, 32},
                                                           {"1684", 16, 4},
                                                           {"16x8x4", 16, 4},
                                                           {"1688", 16, 8},
                                                           {"16x8x8", 16, 8},
                                                           {"16816", 16, 16},
                                                           {"16x8x16", 16, 16},
                                                           {"16832", 16, 32},
                                                           {"16864", 16, 64},
                                                           {"168128", 16, 128}}};
  for (const ProductShape &shape : shapes)
    if (c.take(shape.name))
      return shape;
  c.decline("this shape");
}

/// A sign or an absolute value applies to each element.
static SmallVector<Value, 4> readFragment(Context &c, StringRef slot, Type element) {
  const isa::Operand &source = c.operand(slot);
  SmallVector<Value, 4> words = c.rawWords(slot, source.reg.count);
  unsigned width = element.isTF32() ? 32 : element.getIntOrFloatBitWidth();
  auto signs = static_cast<int64_t>(APInt::getSplat(64, APInt::getSignMask(width)).getZExtValue());
  for (auto [index, word] : llvm::enumerate(words)) {
    int64_t bits = signs >> 32 * (index % 2);
    if (source.absolute)
      word = c.both(word, c.constant(~bits));
    if (source.negate)
      word = c.create<arith::XOrIOp>(word, c.constant(bits));
  }
  return words;
}

static void writeProduct(Context &c, Type elementA, Type elementB, Type accumulator) {
  if (!c.isZero("up") || (c.has("up") && c.operand("up").invert))
    c.decline("a condition on its addend");
  ProductShape shape = takeProductShape(c);
  SmallVector<Value, 4> a = readFragment(c, "a", elementA), b = readFragment(c, "b", elementB),
                        sums = readFragment(c, "c", accumulator);
  Value metadata = c.take("SP") ? c.words("e", 1).front() : Value();
  auto product = c.create<thread::MmaOp>(
      SmallVector<Type>(sums.size(), c.getI32Type()), a, b, sums, metadata, shape.m, 8, shape.k,
      elementA, elementB, accumulator, c.take("SAT"), c.immediate("select").value_or(0));
  c.write("d", product.getD());
}

static Type takeAccumulator(Context &c) {
  return c.takeOneOf({"F16", "F32"}) == 0U ? Type(c.getF16Type()) : c.getF32Type();
}

static void halfMatrixProduct(Context &c) {
  Type element = c.take("BF16")   ? Type(c.getBF16Type())
                 : c.take("TF32") ? Type(c.getTF32Type())
                                  : c.getF16Type();
  writeProduct(c, element, element, takeAccumulator(c));
}

static void integerMatrixProduct(Context &c) {
  auto takeElement = [&] {
    unsigned index = c.takeNextOf({"U8", "S8", "U4", "S4"}).value_or(0);
    return c.getIntegerType(index < 2 ? 8 : 4, index % 2 == 1);
  };
  Type a = takeElement(), b = takeElement();
  writeProduct(c, a, b, c.getIntegerType(32, true));
}

static void byteMatrixProduct(Context &c) {
  auto takeElement = [&] {
    return c.takeNextOf({"E4M3", "E5M2"}) == 0U ? Type(c.getType<Float8E4M3FNType>())
                                                : c.getType<Float8E5M2Type>();
  };
  Type a = takeElement(), b = takeElement();
  writeProduct(c, a, b, takeAccumulator(c));
}

/// Whether the matrices are transposed.
static bool takeMatrixLayout(Context &c) {
  c.take("16");
  std::optional<unsigned> layout = c.takeOneOf({"M88", "MT88"});
  if (!layout)
    c.decline("this layout");
  return *layout == 1;
}

static unsigned takeMatrixCount(Context &c) { return c.take("4") ? 4 : c.take("2") ? 2 : 1; }

static void loadMatrices(Context &c) {
  bool transpose = takeMatrixLayout(c);
  c.write("d", c.create<thread::LoadMatrixOp>(SmallVector<Type>(takeMatrixCount(c), c.getI32Type()),
                                              c.address("address", thread::Space::Shared),
                                              transpose, c.op.getGuard() ? c.guard() : Value())
                   .getValues());
}

static void storeMatrices(Context &c) {
  Value address = c.address("address", thread::Space::Shared), enabled = c.guard();
  c.create<thread::StoreMatrixOp>(address, enabled, c.words("b", takeMatrixCount(c)),
                                  takeMatrixLayout(c));
}

void meaning::addMatrixMeanings(Meanings &meanings) {
  meanings["HMMA"] = halfMatrixProduct;
  meanings["IMMA"] = integerMatrixProduct;
  meanings["QMMA"] = byteMatrixProduct;
  meanings["DMMA"] = [](Context &c) {
    writeProduct(c, c.getF64Type(), c.getF64Type(), c.getF64Type());
  };
  meanings["LDSM"] = loadMatrices;
  meanings["STSM"] = storeMatrices;
  meanings["MOVM"] = [](Context &c) {
    takeMatrixLayout(c);
    c.write("d", {c.create<thread::TransposeOp>(c.integer("a"))});
  };
}

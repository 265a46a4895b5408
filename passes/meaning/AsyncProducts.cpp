// The matrix products of a warpgroup.

#include "passes/meaning/Async.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

/// Takes a modifier such as 64x128x16, and returns its n and k.
static std::pair<unsigned, unsigned> takeGroupShape(Context &c) {
  for (StringRef modifier : c.instruction.modifiers) {
    unsigned n = 0, k = 0;
    auto [columns, depth] = modifier.substr(strlen("64x")).split('x');
    if (modifier.starts_with("64x") && !columns.getAsInteger(10, n) && !depth.getAsInteger(10, k) &&
        c.take(modifier))
      return {n, k};
  }
  c.decline("this shape");
}

/// The types of A and B follow each other. A single one is for both, and none means f16.
static Type takeFactorType(Context &c, Type otherwise) {
  std::optional<unsigned> found = c.takeNextOf({"BF16", "TF32", "E4M3", "E5M2", "S8", "U8"});
  const std::array<Type, 6> types = {c.getBF16Type(),
                                     c.getTF32Type(),
                                     c.getType<Float8E4M3FNType>(),
                                     c.getType<Float8E5M2Type>(),
                                     c.getIntegerType(8, /*isSigned=*/true),
                                     c.getIntegerType(8, /*isSigned=*/false)};
  return found ? types[*found] : otherwise;
}

static void startProduct(Context &c) {
  if (c.instruction.isGuarded())
    c.decline("a guard");
  auto [n, k] = takeGroupShape(c);
  Type sum = c.take("F32")   ? c.getF32Type()
             : c.take("F16") ? c.getF16Type()
                             : Type(c.getIntegerType(32, /*isSigned=*/true));
  Type aType = takeFactorType(c, c.getF16Type()), bType = takeFactorType(c, aType);
  bool saturates = c.take("SAT"), isSparse = c.take("SP");

  // A product without a result is how compilers close a group that no product closes.
  if (!c.isZero("d")) {
    auto descriptors = argumentRun(c, "b", 4);
    SmallVector<Value, 4> a = c.has("a")
                                  ? c.rawWords("a", 4)
                                  : SmallVector<Value, 4>{c.pack(descriptors[0], descriptors[1])};
    StringRef layout = c.operand("b").name;
    unsigned registers = c.operand("d").reg.count;
    auto product = c.create<thread::GroupProductOp>(
        SmallVector<Type>(registers, c.getI32Type()), n, k, aType, bType, sum, a,
        c.pack(descriptors[2], descriptors[3]), c.predicate("up"), c.words("c", registers),
        isSparse ? c.integer("e") : Value(), c.immediate("select").value_or(0),
        c.has("a") ? c.operand("a").negate : layout.contains("negA"), layout.contains("negB"),
        layout.contains("tnspA"), layout.contains("tnspB"), saturates);
    c.write("d", product.getResults());
  }
  if (c.operand("group").name == "gsb0")
    c.create<thread::CommitOp>(thread::Queue::Products, c.guard());
}

static void orderProducts(Context &c) {
  if (c.take("ARRIVE"))
    return sendSignal<thread::Signal::FenceProducts>(c);
  if (!c.take("DEPBAR") || !c.take("LE"))
    c.decline("this operation");
  c.create<thread::AwaitOp>(thread::Queue::Products, *c.immediate("count"), c.guard());
}

void meaning::addAsyncProductMeanings(Meanings &meanings) {
  meanings["HGMMA"] = meanings["QGMMA"] = meanings["IGMMA"] = startProduct;
  meanings["WARPGROUP"] = orderProducts;
}

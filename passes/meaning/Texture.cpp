// Textures and surfaces.

#include "mlir/IR/Matchers.h"
#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;
using thread::Geometry;
using thread::Lookup;

/// Null if the handle is among the arguments.
static Value separateHandle(Context &c) {
  if (c.has("sampler"))
    c.decline("a sampler of its own");
  if (!c.has("handle"))
    return {};
  if (std::optional<uint32_t> bank = c.immediate("handle"))
    return c.constantsAt(*bank, 4 * int64_t{*c.immediate("index")}, {}).front();
  if (c.immediate("index") ? *c.immediate("index") != 0 : !c.isZero("index"))
    c.decline("arguments in uniform registers");
  return c.words("handle", c.operand("handle").reg.count).front();
}

/// ptxas divides a direction by its largest component, and would do so again.
static void undoScaling(Context &c, MutableArrayRef<Value> direction) {
  auto sourceOf = [](Value value) {
    while (auto cast = value.getDefiningOp<arith::BitcastOp>())
      value = cast.getIn();
    return value;
  };
  auto isReciprocal = [&](Value value) {
    auto approx = sourceOf(value).getDefiningOp<thread::ApproxOp>();
    return approx && approx.getFunction() == thread::Function::Rcp &&
           sourceOf(approx.getOperand()).getDefiningOp<thread::MaxOp>();
  };
  Value scale;
  for (Value &component : direction) {
    auto product = sourceOf(component).getDefiningOp<thread::MulOp>();
    unsigned side = product && isReciprocal(product.getRhs());
    if (!product || !isReciprocal(product->getOperand(side)) ||
        (scale && scale != sourceOf(product->getOperand(side))))
      c.decline("a direction that is scaled in an unknown way");
    scale = sourceOf(product->getOperand(side));
    component = c.bitsOf(product->getOperand(1 - side));
  }
}

static SmallVector<Value> takeLevel(Context &c, Lookup lookup, function_ref<Value()> next) {
  // This is what ptxas asks for where the program gives no level.
  constexpr int32_t farBelowFirst = static_cast<int32_t>(0xc2000000);
  if (c.take("LZ"))
    return lookup == Lookup::Fetch ? SmallVector<Value>() : SmallVector<Value>{c.constant(0)};
  if (!c.take("LL")) {
    if (c.translation.source.getArch() < isa::Arch::Sm120)
      c.decline("a level that follows from other threads");
    return {};
  }
  Value level = next();
  if (lookup == Lookup::Fetch && !c.take("CL"))
    c.decline("a level that isn't clamped");
  APInt known;
  if (lookup == Lookup::Sample && matchPattern(level, m_ConstantInt(&known)) &&
      known.getSExtValue() == farBelowFirst)
    return {};
  return {level};
}

/// The arguments fill a and then b: a layer, the coordinates, a handle, and the level. With
/// derivatives the handle comes first, and the layer behind the coordinates.
static void readTexture(Context &c, Lookup lookup) {
  c.takeAll({"SCR", "NODEP"});
  c.branchOnGuard();
  StringRef shape = c.operand("shape").name;
  bool isArray = shape.consume_front("ARRAY_"), isCube = shape == "CUBE";
  unsigned dimensions = isCube ? 3 : shape.front() - '0';
  Geometry geometry = isCube ? (isArray ? Geometry::Cubes : Geometry::Cube)
                             : static_cast<Geometry>(dimensions - 1 + 4 * isArray);

  SmallVector<Value> arguments(c.words("a", c.operand("a").reg.count));
  llvm::append_range(arguments, c.words("b", c.operand("b").reg.count));
  size_t used = 0;
  auto next = [&] {
    if (used == arguments.size())
      c.decline("these arguments");
    return arguments[used++];
  };
  bool isGradient = lookup == Lookup::Gradient, isBindless = c.take("B");
  Value handle = separateHandle(c);
  if (isBindless == static_cast<bool>(handle))
    c.decline("this kind of handle");
  if (isBindless && isGradient)
    handle = next();
  SmallVector<Value> coordinates, detail;
  while (coordinates.size() < dimensions + isArray)
    coordinates.push_back(next());
  if (isCube)
    undoScaling(c, MutableArrayRef(coordinates).take_back(3));
  if (isBindless && !isGradient)
    handle = next();
  if (isGradient) {
    std::rotate(coordinates.begin(), coordinates.end() - isArray, coordinates.end());
    detail.resize(size_t{2} * dimensions);
    for (unsigned i = 0; i < detail.size(); ++i)
      detail[i % 2 * dimensions + i / 2] = next();
  } else if (lookup < Lookup::GatherR) {
    detail = takeLevel(c, lookup, next);
  }

  auto texel = c.create<thread::TextureOp>(lookup, geometry, handle, coordinates, detail);
  SmallVector<Value> kept = maskedValues(texel->getResults(), c.immediate("mask").value_or(15));
  c.write("d", ArrayRef(kept).take_front(2));
  if (kept.size() > 2)
    c.write("e", ArrayRef(kept).drop_front(2));
}

static void accessSurface(Context &c) {
  if (!c.take("D") || !c.take("BA"))
    c.decline("formatted elements");
  c.branchOnGuard();
  constexpr std::array geometries = {Geometry::Line, Geometry::Plane, Geometry::Volume,
                                     Geometry::Lines, Geometry::Planes};
  std::optional<unsigned> shape = c.takeOneOf({"1D", "2D", "3D", "1D_ARRAY", "2D_ARRAY"});
  if (!shape)
    c.decline("this shape");
  auto coordinates = llvm::map_to_vector(c.op.getSources(c.op.getSlot("address")),
                                         [&](Value source) { return c.lookUp(source); });
  if (geometries[*shape] >= Geometry::Lines)
    std::rotate(coordinates.begin(), coordinates.end() - 1, coordinates.end());
  auto border = c.take("IGN")    ? thread::Border::Zero
                : c.take("TRAP") ? thread::Border::Trap
                                 : thread::Border::Clamp;
  takeEviction(c);
  AccessSize size = takeAccessSize(c);
  SmallVector<Value> values;
  if (c.has("b"))
    for (Value word : c.words("b", size.count))
      values.push_back(c.resize(word, size.width));
  SmallVector<Type> loaded(size.count - values.size(), c.getIntegerType(size.width));
  auto access = c.create<thread::SurfaceOp>(loaded, geometries[*shape], border, separateHandle(c),
                                            coordinates, values, takeScope(c));
  writeLoaded(c, access.getLoaded(), size);
}

void meaning::addTextureMeanings(Meanings &meanings) {
  meanings["TEX"] = [](Context &c) { readTexture(c, Lookup::Sample); };
  meanings["TLD"] = [](Context &c) { readTexture(c, Lookup::Fetch); };
  meanings["TXD"] = [](Context &c) { readTexture(c, Lookup::Gradient); };
  meanings["TLD4"] = [](Context &c) {
    constexpr std::array gathers = {Lookup::GatherR, Lookup::GatherG, Lookup::GatherB,
                                    Lookup::GatherA};
    readTexture(c, gathers[c.takeOneOf({"R", "G", "B", "A"}).value_or(0)]);
  };
  meanings["SULD"] = meanings["SUST"] = accessSurface;
}

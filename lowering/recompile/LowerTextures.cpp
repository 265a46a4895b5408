// Textures and surfaces, by their objects' handles.

#include "lowering/recompile/KernelLowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace resass;
using namespace resass::recompile;
using lowering::Assembly;
using thread::Lookup;

static std::string geometrySuffix(thread::Geometry geometry) {
  constexpr std::array names = {".1d", ".2d", ".3d", ".cube", ".a1d", ".a2d", ".acube"};
  return names[static_cast<unsigned>(geometry)];
}

/// Adds `values` to the inputs, and returns their names. PTX has no vectors of three.
static std::string addOperands(Assembly &assembly, ValueRange values, bool braces = true) {
  size_t before = assembly.inputs.size();
  llvm::append_range(assembly.inputs, values);
  if (values.size() == 3)
    assembly.inputs.push_back(values.back());
  return operandList(assembly.results.size() + before, assembly.inputs.size() - before, braces);
}

static std::string addPlace(ImplicitLocOpBuilder &b, Assembly &assembly, Value handle,
                            ValueRange coordinates) {
  Value object = b.create<arith::ExtUIOp>(b.getI64Type(), handle);
  std::string text = "[" + addOperands(assembly, object, false);
  return text + ", " + addOperands(assembly, coordinates) + "]";
}

/// The texture's format decides what the bits mean, so the type of the result doesn't matter.
static SmallVector<Value> lowerLookup(ImplicitLocOpBuilder &b, thread::TextureOp op) {
  Lookup lookup = op.getLookup();
  ValueRange detail = op.getDetail();
  Assembly assembly{.results = SmallVector<Type>(4, b.getI32Type())};
  assembly.text = lookup >= Lookup::GatherR    ? "tld4." + stringifyLookup(lookup).take_back().str()
                  : lookup == Lookup::Gradient ? "tex.grad"
                  : detail.empty()             ? "tex"
                                               : "tex.level";
  assembly.text += geometrySuffix(op.getGeometry()) + ".v4.u32" +
                   (lookup == Lookup::Fetch ? ".s32 " : ".f32 ") + operandList(0, 4) + ", " +
                   addPlace(b, assembly, op.getHandle(), op.getCoordinates());
  if (lookup == Lookup::Gradient)
    for (ValueRange half :
         {detail.take_front(detail.size() / 2), detail.drop_front(detail.size() / 2)})
      assembly.text += ", " + addOperands(assembly, half);
  else if (!detail.empty())
    assembly.text += ", " + addOperands(assembly, detail, false);
  assembly.text += ";";
  return assembly.emit(b);
}

static SmallVector<Value> lowerSurface(ImplicitLocOpBuilder &b, thread::SurfaceOp op) {
  bool loads = op.getValues().empty();
  TypeRange types = loads ? TypeRange(op.getLoaded()) : TypeRange(op.getValues());
  unsigned width = types.front().getIntOrFloatBitWidth(), count = types.size();
  Type carrier = b.getIntegerType(std::max(width, 16U));
  Assembly assembly{.results = SmallVector<Type>(op.getLoaded().size(), carrier)};
  assembly.text = (loads ? "suld.b" : "sust.b") + geometrySuffix(op.getGeometry()) +
                  (op.getScope() == thread::Scope::Device   ? ".cg"
                   : op.getScope() != thread::Scope::System ? ""
                   : loads                                  ? ".cv"
                                                            : ".wt") +
                  (count > 1 ? ".v" + llvm::utostr(count) : "") + ".b" + llvm::utostr(width) + "." +
                  stringifyBorder(op.getBorder()).str() + " ";
  std::string place = addPlace(b, assembly, op.getHandle(), op.getCoordinates());
  SmallVector<Value> values(op.getValues());
  if (!loads && width == 8)
    values.front() = b.create<arith::ExtUIOp>(carrier, values.front());
  assembly.text += loads ? operandList(0, count, true) + ", " + place + ";"
                         : place + ", " + addOperands(assembly, values) + ";";
  SmallVector<Value> loaded = assembly.emit(b);
  if (loads && width == 8)
    loaded.front() = b.create<arith::TruncIOp>(types.front(), loaded.front());
  return loaded;
}

std::optional<KernelLowering::Values> KernelLowering::lowerTexture(Operation *op) {
  if (auto lookup = dyn_cast<thread::TextureOp>(op))
    return lowerLookup(*this, lookup);
  if (auto access = dyn_cast<thread::SurfaceOp>(op))
    return lowerSurface(*this, access);
  return std::nullopt;
}

#include "publish/Arguments.h"

#include "lifter/support/Error.h"
#include "lowering/Launch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "verify/launches/Roles.h"

namespace resass::publish {
namespace {

namespace arith = mlir::arith;
using sidecar::Expr;
using ViewRole = sidecar::View::Role;

[[noreturn]] void giveUpOnArguments() { throw std::invalid_argument("not expressible"); }

/// Compilers divide by `d` starting from an estimate of 2^32 / d, made in floats and biased low.
/// Their integer steps then correct any such estimate. Returns `d`, or null for other code.
mlir::Value divisorEstimatedBy(thread::FloatToIntOp estimate) {
  constexpr int64_t scaleAndBias = 0x0ffffffe;
  auto source = [](mlir::Value value, auto kind) {
    auto op = value ? value.getDefiningOp<decltype(kind)>() : nullptr;
    return op ? op->getOperand(0) : mlir::Value();
  };
  mlir::Value sum = source(estimate->getOperand(0), arith::BitcastOp());
  mlir::Value reciprocal = source(source(sum, arith::AddIOp()), arith::BitcastOp());
  mlir::Value divisor = source(source(reciprocal, thread::ApproxOp()), thread::IntToFloatOp());
  bool matches =
      divisor && divisor.getType().isInteger(32) && estimate.getType().isInteger(32) &&
      reciprocal.getDefiningOp<thread::ApproxOp>().getFunction() == thread::Function::Rcp &&
      mlir::getConstantIntValue(sum.getDefiningOp()->getOperand(1)) == scaleAndBias;
  return matches ? divisor : mlir::Value();
}

/// What the launch alone doesn't give: the row, the block's position and words in memory.
std::optional<Expr> standInFor(mlir::Value value, sidecar::Arguments &arguments,
                               lowering::ExprExporter &exporter) {
  sidecar::ExprPool &pool = arguments.exprs;
  if (!value.getDefiningOp())
    return pool.param(arguments.rowOffset());
  if (auto id = value.getDefiningOp<tile::BlockIdOp>())
    return pool.param(arguments.blockIdOffset(id.getAxis()));
  if (auto load = value.getDefiningOp<tile::ScalarLoadOp>()) {
    arguments.words.push_back(
        {exporter(load.getAddress()), exporter(load.getEnabled()), exporter(load.getOtherwise())});
    return pool.param(arguments.wordOffset(arguments.words.size() - 1));
  }
  auto estimate = value.getDefiningOp<thread::FloatToIntOp>();
  mlir::Value divisor = estimate ? divisorEstimatedBy(estimate) : mlir::Value();
  if (!divisor)
    return std::nullopt;
  return pool.binary(sidecar::Op::DivUI, pool.constant(-1), exporter(divisor));
}

sidecar::ElementType elementTypeOf(mlir::Type type) {
  using enum sidecar::ElementType;
  if (!type.isFloat())
    giveUpOnArguments();
  return type.isF16() ? F16 : type.isBF16() ? BF16 : type.isF32() ? F32 : F64;
}

/// The product of weights and values, which unlike that of the scores has no axis of keys.
tile::ContractOp findWeighting(tile::KernelOp kernel) {
  tile::ContractOp found;
  kernel.walk([&](tile::ContractOp product) {
    if (!llvm::is_contained(tile::axesOf(product.getType()), tile::Axis::Key))
      found = product;
  });
  if (!found)
    giveUpOnArguments();
  return found;
}

ViewRole roleOf(const launches::View &view, tile::ContractOp weighting) {
  auto values = weighting.getRhs().getDefiningOp<tile::LoadOp>();
  if (view.store || !view.followsKeys)
    return view.store ? ViewRole::Output : ViewRole::Query;
  return values && values.getView().getDefiningOp() == view.op ? ViewRole::Value : ViewRole::Key;
}

sidecar::View describeView(launches::View view, ViewRole role, sidecar::Arguments &arguments,
                           lowering::ExprExporter &exporter) {
  using enum sidecar::Op;
  sidecar::ExprPool &pool = arguments.exprs;
  tile::ViewOp op = view.op;
  if (view.pointers.size() != 1)
    giveUpOnArguments();
  Expr start = exporter(op.getBase()), leastIndex = exporter(op.getOffset());
  for (size_t dimension = 0; dimension <= op.getIndices().size(); ++dimension) {
    Expr index = exporter(dimension ? op.getIndices()[dimension - 1] : op.getOffset());
    Expr stride = exporter(view.stride(dimension));
    start = pool.binary(AddI, start, pool.binary(MulI, pool.cast(ExtSI, index, 64), stride));
    leastIndex = pool.binary(MinSI, leastIndex, index);
  }
  Expr rows = view.followsKeys ? pool.constant(INT32_MAX)
                               : pool.binary(MulI, pool.gridDim(arguments.rowAxis),
                                             pool.constant(arguments.blockRows));
  if (op.getRows())
    rows = pool.binary(MinSI, rows, exporter(op.getRows()));
  uint32_t width = op.getType().getWidth();
  return {role,
          elementTypeOf(op.getType().getElementType()),
          view.pointers.front(),
          width,
          start,
          exporter(op.getStride()),
          rows,
          op.getColumns() ? exporter(op.getColumns()) : pool.constant(width),
          leastIndex};
}

llvm::SmallVector<uint32_t, 2> elementWiseParameters(tile::KernelOp kernel) {
  llvm::SmallVector<mlir::Value> roots;
  kernel.walk([&](mlir::Operation *op) {
    if (llvm::isa<tile::SplatOp>(op) || op->getParentOfType<tile::MapOp>())
      llvm::append_range(roots, op->getOperands());
  });
  return launches::parametersIn(roots);
}

/// From the guard on it.
std::array<uint32_t, 3> guardedBlock(tile::KernelOp kernel) {
  std::array<uint32_t, 3> block{1, 1, 1};
  for (auto compare : kernel.getOps<arith::CmpIOp>())
    if (auto size = compare.getLhs().getDefiningOp<tile::BlockDimOp>())
      block.at(size.getAxis()) = mlir::getConstantIntValue(compare.getRhs()).value_or(1);
  return block;
}

} // namespace

std::optional<sidecar::Arguments> describeArguments(tile::KernelOp kernel) try {
  launches::Roles roles(kernel);
  sidecar::Arguments arguments{.paramBytes = kernel.getParamBytes(),
                               .block = guardedBlock(kernel),
                               .rowAxis = kernel.getRowAxis(),
                               .blockRows = kernel.getBlockRows()};
  tile::ContractOp weighting = findWeighting(kernel);
  std::map<uint32_t, double> scales = findScales(kernel, weighting.getLhs());
  auto elementWise = elementWiseParameters(kernel);
  for (const launches::Parameter &parameter : roles.parameters) {
    auto scale = scales.find(parameter.offset);
    arguments.parameters.push_back(
        {parameter.offset, parameter.bytes, parameter.kind,
         scale == scales.end() ? std::nullopt : std::optional(scale->second),
         llvm::is_contained(elementWise, parameter.offset)});
  }
  lowering::ExprExporter exporter(
      arguments.exprs, [&](mlir::Value value) { return standInFor(value, arguments, exporter); });
  for (const launches::View &view : roles.views)
    arguments.views.push_back(describeView(view, roleOf(view, weighting), arguments, exporter));
  mlir::Operation *ends = roles.window.getBody()->getTerminator();
  arguments.firstKey = exporter(ends->getOperand(0));
  arguments.endKey = exporter(ends->getOperand(1));
  return arguments;
} catch (const std::invalid_argument &) {
  return std::nullopt;
} catch (const Decline &) {
  return std::nullopt;
}

} // namespace resass::publish

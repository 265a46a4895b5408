#include "arguments/Arguments.h"

#include "lowering/launch/Launch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "support/Error.h"
#include "verify/launches/Roles.h"

namespace resass::arguments {
namespace {

namespace arith = mlir::arith;
using sidecar::Expr;
using ViewRole = sidecar::View::Role;

[[noreturn]] void giveUpOnArguments(const std::string &reason) {
  throw Decline("launch-expression", reason);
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
  return std::nullopt;
}

sidecar::ElementType elementTypeOf(mlir::Type type) {
  using enum sidecar::ElementType;
  if (!type.isF16() && !type.isBF16() && !type.isF32() && !type.isF64())
    giveUpOnArguments("a view's elements are of no float type that a receipt names");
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
    giveUpOnArguments("the program has no product of weights and values");
  return found;
}

ViewRole roleOf(const launches::View &view, tile::ContractOp weighting) {
  auto values = weighting.getRhs().getDefiningOp<tile::LoadOp>();
  if (view.store || !view.followsKeys())
    return view.store ? ViewRole::Output : ViewRole::Query;
  return values && values.getView().getDefiningOp() == view.op ? ViewRole::Value : ViewRole::Key;
}

sidecar::View describeView(launches::View view, ViewRole role, sidecar::Arguments &arguments,
                           lowering::ExprExporter &exporter) {
  using enum sidecar::Op;
  sidecar::ExprPool &pool = arguments.exprs;
  tile::ViewOp op = view.op;
  if (op.getLookup())
    giveUpOnArguments("a view's rows are found through a table");
  if (view.pointers.size() != 1)
    giveUpOnArguments("a view doesn't lie behind exactly one of the parameters");
  Expr start = exporter(op.getBase()), leastIndex = exporter(op.getOffset());
  for (size_t dimension = 0; dimension <= op.getIndices().size(); ++dimension) {
    Expr index = exporter(dimension ? op.getIndices()[dimension - 1] : op.getOffset());
    Expr stride = exporter(view.stride(dimension));
    start = pool.binary(AddI, start, pool.binary(MulI, pool.cast(ExtSI, index, 64), stride));
    leastIndex = pool.binary(MinSI, leastIndex, index);
  }
  Expr rows = view.followsKeys() ? pool.constant(INT32_MAX)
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
      block.at(size.getAxis()) = mlir::getConstantIntValue(compare.getRhs()).value();
  return block;
}

} // namespace

sidecar::Outputs describeOutputs(tile::KernelOp kernel) {
  sidecar::Outputs outputs;
  launches::Roles roles(kernel);
  for (launches::View &view : roles.views) {
    mlir::Type type = view.op.getType().getElementType();
    outputs.hasBf16 |= type.isBF16();
    if (!view.store)
      continue;
    if (view.pointers.empty())
      giveUpOnArguments("an output lies behind none of the parameters");
    for (uint32_t pointer : view.pointers)
      outputs.types[pointer] = type.isInteger() ? sidecar::ElementType::U8 : elementTypeOf(type);
  }
  return outputs;
}

sidecar::Arguments describeArguments(tile::KernelOp kernel) {
  if (!tile::hasSoftmax(kernel) || tile::gridOf(kernel))
    giveUpOnArguments("only attention with an axis of the grid for its rows is described");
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
}

} // namespace resass::arguments

#include "passes/recovery/emit/Kernel.h"

#include "dialects/support/Witness.h"
#include "dialects/tile/Tile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "passes/recovery/emit/Scalars.h"
#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/Support/FormatVariadic.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;
using mlir::Location;
using mlir::RankedTensorType;
using mlir::Type;
using mlir::Value;
using tile::Axis;

namespace {

class KernelEmitter {
public:
  /// `builder` inserts after `firstRow`, and scalars go before it.
  KernelEmitter(mlir::OpBuilder &builder, tile::FirstRowOp firstRow, Algebra &algebra,
                const Attention &attention)
      : builder(builder), algebra(algebra), terms(algebra.terms), attention(attention),
        scalars(algebra, mlir::OpBuilder(firstRow)), firstRow(firstRow),
        half(scalars.halfType(attention.type)), f32(builder.getF32Type()) {}

  void emitProgram() {
    Value keys = view(attention.keyOperand, half, attention.keyOperand.rows);
    Value values = view(attention.valueOperand, half, attention.valueOperand.rows);
    Value queries =
        load(attention.queryOperand, view(attention.queryOperand, half, attention.storedRows),
             firstRow, Axis::Row);
    queries = map(attention.query, llvm::cast<RankedTensorType>(queries.getType()),
                  {{Argument::Product, queries}}, attention.witnesses[Preparing]);
    Value window = emitWindow();
    RankedTensorType perRow = tileOf({Axis::Row}, f32);
    auto splat = [&](RankedTensorType type, Expr value) -> Value {
      return builder.create<tile::SplatOp>(nowhere(), type, scalars.emit(value, f32));
    };
    llvm::SmallVector<Value> initial = {
        splat(perRow, attention.initialMax), splat(perRow, attention.initialSum),
        splat(tileOf({Axis::Row, Axis::Feature}, f32, attention.valueOperand.view.width),
              terms.constant(0))};
    auto loop = builder.create<tile::LoopOp>(nowhere(), mlir::ValueRange(initial).getTypes(),
                                             window, attention.keys, initial,
                                             attention.isDescending, attention.isAligned);
    llvm::SmallVector<Type> arguments = {builder.getI32Type()};
    llvm::append_range(arguments, loop.getResultTypes());
    emitStep(createBlock(loop, arguments)->getArguments(), queries, keys, values, window);
    builder.setInsertionPointAfter(loop);
    for (const Output &output : attention.outputs)
      emitOutput(output, loop.getResults());
  }

  void emitConditions(unsigned threads) {
    Value expected = scalars.emit(terms.truth(true));
    for (unsigned axis = 0; axis < 3; ++axis) {
      Value size = builder.create<tile::BlockDimOp>(nowhere(), axis);
      Value equal = builder.create<mlir::arith::CmpIOp>(nowhere(), mlir::arith::CmpIPredicate::eq,
                                                        size, scalars.emit(axis ? 1 : threads, 32));
      expected = builder.createOrFold<mlir::arith::AndIOp>(nowhere(), equal, expected);
    }
    builder.create<tile::GuardOp>(nowhere(), "block-size",
                                  llvm::formatv("the block is {0} x 1 x 1 threads", threads).str(),
                                  expected);
    guard("grid-size", llvm::formatv("the grid's x axis is at most {0}", Algebra::gridLimit),
          inRange(terms.leaf(Opcode::GridDim, 0), 0, Algebra::gridLimit));
    emitScaleConditions();
    bool limitsLoads = false;
    for (Expr size : std::set(algebra.limited())) {
      limitsLoads |= size->is(Opcode::Load);
      if (size->is(Opcode::Param))
        guard(llvm::formatv("size-{0}", size->value),
              llvm::formatv("the int32 parameter at offset {0} is at most 2^{1} in magnitude",
                            size->value, llvm::Log2_64(Algebra::sizeLimit)),
              inRange(size, -Algebra::sizeLimit, Algebra::sizeLimit));
    }
    using enum tile::Status;
    fact(Derived, "elements-agree", "every element of every tile computes the same function");
    fact(Derived, "online-softmax", "the results don't depend on how the keys are blocked");
    fact(Derived, "window", "on every path, a row sees each key of its window once and no other");
    fact(Derived, "stores", "every store to global memory belongs to one of the outputs");
    fact(Assumed, "no-aliasing",
         "no output overlaps an input or another output where only indices in device memory, or "
         "between the grid's first and last block, would show it");
    fact(Assumed, "finite-inputs",
         "values are finite between the first and the last key that a sequence's rows see");
    if (attention.needsEarlyKey)
      fact(Assumed, "early-key",
           "each row sees a key in the original's first step, which otherwise gives NaN");
    if (limitsLoads)
      fact(Assumed, "device-sizes",
           llvm::formatv("sizes read from memory are at most 2^{0} in magnitude",
                         llvm::Log2_64(Algebra::sizeLimit)));
    if (algebra.assumedNoWrap())
      fact(Assumed, "indices",
           "no index of 32 bits wraps, which would send the original 2^32 elements astray");
  }

private:
  Location nowhere() { return builder.getUnknownLoc(); }

  Location at(const Witnesses &witnesses) {
    return witness(builder.getContext(), llvm::to_vector(witnesses));
  }

  RankedTensorType tileOf(ArrayRef<Axis> axes, Type element, unsigned features = 0) {
    auto shape = llvm::map_to_vector(axes, [&](Axis axis) -> int64_t {
      return axis == Axis::Row ? attention.rows : axis == Axis::Key ? attention.keys : features;
    });
    return tile::tileType(shape, axes, element);
  }

  mlir::Block *createBlock(mlir::Operation *op, mlir::TypeRange arguments) {
    return builder.createBlock(&op->getRegion(0), {}, arguments,
                               llvm::SmallVector<Location>(arguments.size(), nowhere()));
  }

  /// `term` with the block's position on the row axis worked out from the row.
  Expr byRow(Expr term) {
    Expr row = terms.argument(Argument::Row);
    Expr block =
        llvm::isPowerOf2_32(attention.rows)
            ? terms.binary(Opcode::AShr, row, terms.constant(llvm::Log2_32(attention.rows)))
            : terms.binary(Opcode::SDiv, row, terms.constant(attention.rows));
    return replace(terms, term, terms.leaf(Opcode::BlockId, attention.rowAxis), block);
  }

  Value view(const Operand &operand, Type element, Expr rows = nullptr) {
    const View &view = operand.view;
    terms.origin = *operand.witnesses.begin();
    Value base = scalars.emit(view.base, 64), offset = scalars.emit(view.offset, 32);
    Value stride = scalars.emit(view.stride, 64);
    llvm::SmallVector<Value> indices, strides;
    for (const View::Dimension &dimension : view.outer) {
      indices.push_back(scalars.emit(dimension.index, 32));
      strides.push_back(scalars.emit(dimension.stride, 64));
    }
    Value rowCount = rows ? scalars.emit(rows) : Value();
    Value columns = view.columns ? scalars.emit(view.columns) : Value();
    return builder.create<tile::ViewOp>(
        at(operand.witnesses), tile::ViewType::get(builder.getContext(), view.width, element), base,
        offset, stride, indices, strides, rowCount, columns);
  }

  Value load(const Operand &operand, Value view, Value start, Axis axis) {
    return builder.create<tile::LoadOp>(at(operand.witnesses),
                                        tileOf({axis, Axis::Feature}, half, operand.view.width),
                                        view, start);
  }

  Value emitWindow() {
    auto window = builder.create<tile::WindowOp>(at(attention.witnesses[Masking]),
                                                 scalars.emit(attention.storedRows));
    mlir::OpBuilder::InsertionGuard keep(builder);
    scalars.enter(createBlock(window, builder.getI32Type()), Argument::Row);
    llvm::SmallVector<Value> ends = {scalars.emit(byRow(attention.first)),
                                     scalars.emit(byRow(attention.end))};
    builder.create<tile::YieldOp>(nowhere(), ends);
    return window;
  }

  struct Input {
    Argument stands;
    Value tile;
  };

  /// Applies `function` to tiles. Its columns are numbered from `firstColumn`.
  Value map(Expr function, RankedTensorType type, llvm::SmallVector<Input> inputs,
            const Witnesses &witnesses, Value firstColumn = {}) {
    function = byRow(function);
    auto isUsed = [&](Argument argument) {
      Expr placeholder = terms.argument(argument);
      return walk(function,
                  [&](Expr part) { return part == placeholder ? Visit::Stop : Visit::Descend; });
    };
    llvm::erase_if(inputs, [&](const Input &input) { return !isUsed(input.stands); });
    if (function->is(Opcode::Argument) && inputs.size() == 1 &&
        inputs.front().tile.getType() == type)
      return inputs.front().tile;
    Type i32 = builder.getI32Type();
    if (isUsed(Argument::Row))
      inputs.push_back({Argument::Row, builder.create<tile::IotaOp>(
                                           nowhere(), tileOf({Axis::Row}, i32), firstRow)});
    if (isUsed(Argument::Key))
      inputs.push_back({Argument::Key, builder.create<tile::IotaOp>(
                                           nowhere(), type.clone(i32),
                                           firstColumn ? firstColumn : scalars.emit(0, 32))});
    auto tiles = llvm::map_to_vector(inputs, std::mem_fn(&Input::tile));
    auto op = builder.create<tile::MapOp>(at(witnesses), type, tiles);
    mlir::OpBuilder::InsertionGuard keep(builder);
    auto elements = llvm::map_to_vector(tiles, [](Value tile) {
      return llvm::cast<RankedTensorType>(tile.getType()).getElementType();
    });
    scalars.enter(createBlock(op, elements),
                  llvm::map_to_vector(inputs, std::mem_fn(&Input::stands)));
    builder.create<tile::YieldOp>(nowhere(), scalars.emit(function, type.getElementType()));
    return op;
  }

  /// New tiles cover rows and keys that the original's didn't, so `function` mustn't read there.
  Expr readingWithinWindow(Expr function) {
    Expr row = terms.argument(Argument::Row), key = terms.argument(Argument::Key);
    Rewriter rewrite(terms, [&](Expr part) -> Expr {
      if (!(part->uses & UsesLoad))
        return part;
      if (!part->is(Opcode::Load) || !(byRow(part)->uses & UsesArgument))
        return nullptr;
      Expr seen = terms.both(
          terms.negation(terms.less(key, attention.first)),
          terms.both(terms.less(key, attention.end), terms.less(row, attention.storedRows)));
      return terms.remake(part, {rewrite(part->arg(0)), terms.both(seen, rewrite(part->arg(1)))});
    });
    return rewrite(function);
  }

  void emitStep(mlir::ValueRange arguments, Value queries, Value keyView, Value valueView,
                Value window) {
    Value start = arguments[0], oldMax = arguments[1], sum = arguments[2], output = arguments[3];
    const auto &witnesses = attention.witnesses;
    RankedTensorType perScore = tileOf({Axis::Row, Axis::Key}, f32),
                     perRow = tileOf({Axis::Row}, f32);

    Value keys = load(attention.keyOperand, keyView, start, Axis::Key);
    Value products = builder.create<tile::ContractOp>(at(witnesses[ScoreProduct]), perScore,
                                                      queries, keys, Value());
    scalars.readsElements = true;
    Value scores = map(readingWithinWindow(attention.score), perScore,
                       {{Argument::Product, products}}, witnesses[Scoring], start);
    scalars.readsElements = false;
    scores = builder.create<tile::MaskOp>(at(witnesses[Masking]), scores, window, start);
    Value max = builder.create<tile::ReduceOp>(at(witnesses[Maximum]), tile::Reduction::Max, scores,
                                               oldMax);
    Value weights = map(attention.weight, perScore,
                        {{Argument::Score, scores}, {Argument::Max, max}}, witnesses[Weighting]);
    Value factor = map(attention.rescale, perRow,
                       {{Argument::OldMax, oldMax}, {Argument::Max, max}}, witnesses[Rescaling]);

    Expr x = terms.argument(Argument::Output), y = terms.argument(Argument::Sum);
    auto scale = [&](Value tile, Role role) {
      terms.origin = witnesses[role].empty() ? 0 : *witnesses[role].begin();
      return map(terms.make(Opcode::FMul, 32, {x, y}, flushBit),
                 llvm::cast<RankedTensorType>(tile.getType()),
                 {{Argument::Output, tile}, {Argument::Sum, factor}}, witnesses[role]);
    };
    sum = builder.create<tile::ReduceOp>(at(witnesses[Summing]), tile::Reduction::Add, weights,
                                         scale(sum, Summing));
    terms.origin = *witnesses[Narrowing].begin();
    weights = map(
        terms.make(Opcode::FNarrow, 16, y, static_cast<uint64_t>(attention.type) << variantShift),
        tileOf({Axis::Row, Axis::Key}, half), {{Argument::Sum, weights}}, witnesses[Narrowing]);
    output = scale(output, Scaling);
    Value values = load(attention.valueOperand, valueView, start, Axis::Key);
    output = builder.create<tile::ContractOp>(at(witnesses[OutputProduct]), output.getType(),
                                              weights, values, output);
    builder.create<tile::YieldOp>(nowhere(), mlir::ValueRange{max, sum, output});
  }

  void emitOutput(const Output &output, mlir::ValueRange results) {
    Type element = f32;
    if (output.view.bytes != 4) {
      Expr narrowing = findFirst(output.function, Opcode::FNarrow);
      if (output.view.bytes != 2 || !narrowing)
        throw Decline("unexplained-store", "An output's elements are not floats.",
                      *output.witnesses.begin());
      element = scalars.halfType(narrowing->variant<HalfType>());
    }
    RankedTensorType type = output.view.width == 1
                                ? tileOf({Axis::Row}, element)
                                : tileOf({Axis::Row, Axis::Feature}, element, output.view.width);
    Value value = map(
        output.function, type,
        {{Argument::Output, results[2]}, {Argument::Max, results[0]}, {Argument::Sum, results[1]}},
        output.functionWitnesses);
    builder.create<tile::StoreOp>(at(output.witnesses), value, view(output, element, output.rows),
                                  firstRow);
  }

  Expr inRange(Expr word, int64_t low, int64_t high) {
    return terms.both(terms.less(terms.constant(low - 1), word),
                      terms.less(word, terms.constant(high + 1)));
  }

  void guard(const std::string &id, const std::string &text, Expr condition) {
    builder.create<tile::GuardOp>(nowhere(), id, text, scalars.emit(condition));
  }

  void fact(tile::Status status, const std::string &id, const std::string &text) {
    builder.create<tile::FactOp>(nowhere(), status, id, text);
  }

  /// A masked score is -inf, and must stay so when it is scaled.
  void emitScaleConditions() {
    constexpr int64_t leastNormal = 0x00800000, greatestFinite = 0x7f7fffff;
    for (Expr scale : attention.scales)
      if (scale->is(Opcode::Param))
        guard(llvm::formatv("scale-{0}", scale->value),
              llvm::formatv("the fp32 parameter at offset {0}, a scale, is positive and finite",
                            scale->value),
              inRange(scale, leastNormal, greatestFinite));
    if (!llvm::all_of(attention.scales, [](Expr scale) { return scale->is(Opcode::Param); }))
      fact(tile::Status::Assumed, "scale", "the scale of the exponents is positive and finite");
  }

  mlir::OpBuilder &builder;
  Algebra &algebra;
  Terms &terms;
  const Attention &attention;
  ScalarEmitter scalars;
  Value firstRow;
  Type half, f32;
};

} // namespace

void recovery::emitKernel(mlir::OpBuilder &builder, Algebra &algebra, const Attention &attention,
                          unsigned threads, unsigned paramBytes) {
  Location nowhere = builder.getUnknownLoc();
  // Owned here until it is whole: emitting can still decline.
  mlir::OpBuilder body(builder.getContext());
  mlir::OwningOpRef<tile::KernelOp> kernel = body.create<tile::KernelOp>(
      nowhere, paramBytes, attention.rowAxis, attention.rows, attention.rows);
  body.createBlock(&kernel->getRegion());
  KernelEmitter emitter(body, body.create<tile::FirstRowOp>(nowhere), algebra, attention);
  emitter.emitProgram();
  emitter.emitConditions(threads);
  builder.insert(kernel.release());
}

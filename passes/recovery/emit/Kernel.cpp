#include "passes/recovery/emit/Kernel.h"

#include "dialects/support/Witness.h"
#include "dialects/tile/Tile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "passes/recovery/emit/Overflow.h"
#include "passes/recovery/emit/Scalars.h"
#include "passes/recovery/symbolic/Division.h"
#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;
using mlir::Location;
using mlir::RankedTensorType;
using mlir::Type;
using mlir::Value;

namespace {

class KernelEmitter {
public:
  /// `builder` inserts after `firstRow`, and scalars go before it.
  KernelEmitter(mlir::OpBuilder &builder, tile::FirstRowOp firstRow, Algebra &algebra,
                const TileProgram &program)
      : builder(builder), algebra(algebra), terms(algebra.terms), program(program),
        saturate(algebra, program), scalars(algebra, mlir::OpBuilder(firstRow), program.grid),
        firstRow(firstRow) {
    scalars.blocksAlongX = program.blocksAlongX;
  }

  void emitProgram() {
    if (!program.grid.empty()) {
      auto sizes = llvm::map_to_vector(
          program.grid, [&](const GridAxis &axis) { return scalars.emit(axis.size); });
      mlir::OpBuilder(firstRow.getDefiningOp()).create<tile::GridOp>(nowhere(), sizes);
    }
    if (program.columns)
      firstColumn = builder.create<tile::FirstColumnOp>(nowhere());
    for (const Node &node : program.step)
      if (node.kind == Node::Kind::Load)
        views[&node.reference] = view(node.reference, node.element);
    for (const TileProgram::Store &store : program.stepStores)
      views[&store.reference] = view(store.reference, store.value->element);
    emitNodes(program.before);
    emitLoop();
    emitStores(program.stores);
  }

  void emitConditions(BlockShape block) {
    Value expected = scalars.emit(terms.truth(true));
    for (unsigned axis = 0; axis < 3; ++axis) {
      Value size = builder.create<tile::BlockDimOp>(nowhere(), axis);
      Value equal = builder.create<mlir::arith::CmpIOp>(
          nowhere(), mlir::arith::CmpIPredicate::eq, size,
          scalars.emit(std::array{block.x, block.y, 1U}[axis], 32));
      expected = builder.createOrFold<mlir::arith::AndIOp>(nowhere(), equal, expected);
    }
    builder.create<tile::GuardOp>(
        nowhere(), "block-size",
        llvm::formatv("the block is {0} x {1} x 1 threads", block.x, block.y).str(), expected);
    guard("grid-size", llvm::formatv("the grid's x axis is at most {0}", Algebra::gridLimit),
          terms.inRange(terms.leaf(Opcode::GridDim, 0), 0, Algebra::gridLimit));
    for (const TileProgram::Condition &condition : program.guards)
      guard(condition.id, condition.text, condition.holds);
    for (const TileProgram::Store &store : program.stepStores)
      if (!store.shuffle.empty())
        builder.create<tile::GuardOp>(
            nowhere(), "sum-stride", "the rows that are added to lie less than 2^31 bytes apart",
            builder.create<mlir::arith::CmpIOp>(
                nowhere(), mlir::arith::CmpIPredicate::ult,
                views.at(&store.reference).getDefiningOp<tile::ViewOp>().getStride(),
                scalars.emit(int64_t{1} << 31, 64)));
    Expr isUncut = terms.truth(true);
    for (Expr condition : algebra.assumedMultiples())
      isUncut = terms.both(isUncut, condition);
    if (!isUncut->isConst(1))
      guard("whole-groups", "no size cuts a group of elements that the kernel tests as one",
            isUncut);
    for (Expr low : std::set(algebra.narrowStrides))
      guard(llvm::formatv("size-{0}", low->value + 4),
            llvm::formatv("the int64 parameter at offset {0} fits 32 bits", low->value),
            terms.equal(terms.leaf(Opcode::Param, low->value + 4),
                        terms.binary(Opcode::AShr, low, terms.constant(31))));
    bool limitsLoads = false;
    for (Expr size : std::set(algebra.limited())) {
      limitsLoads |= bool(size->uses & UsesLoad);
      if (size->is(Opcode::List))
        guard("shared-steps",
              "the blocks that share out a loop take at most 2^20 steps or keys in all",
              terms.less(
                  terms.make(Opcode::Abs, 32, size->arg(1)),
                  terms.binary(Opcode::SDiv, terms.constant(Algebra::gridLimit), size->arg(0))));
      if (size->is(Opcode::Shl))
        guard("block-shift",
              llvm::formatv("the blocks' positions are shifted by at most {0} bits",
                            Algebra::shiftLimit),
              terms.inRange(size->arg(1), 0, Algebra::shiftLimit));
      if (size->is(Opcode::Param))
        guard(llvm::formatv("size-{0}", size->value),
              llvm::formatv("the int32 parameter at offset {0} is at most 2^{1} in magnitude",
                            size->value, llvm::Log2_64(Algebra::sizeLimit)),
              terms.inRange(size, -Algebra::sizeLimit, Algebra::sizeLimit));
    }
    using enum tile::Status;
    fact(Derived, "elements-agree", "every element of every tile computes the same function");
    for (const TileProgram::Condition &condition : program.derived)
      fact(Derived, condition.id, condition.text);
    fact(Derived, "stores", "every store to global memory belongs to one of the outputs");
    fact(Assumed, "no-aliasing",
         "no block of the original stores over what another block reads or stores");
    for (const TileProgram::Condition &condition : program.assumed)
      fact(Assumed, condition.id, condition.text);
    if (limitsLoads)
      fact(Assumed, "device-sizes",
           "the original's own arithmetic on sizes from memory doesn't overflow");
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
      return axis == Axis::Row      ? program.rows.size
             : axis == Axis::Column ? program.columns->size
             : axis == Axis::Key    ? program.keys
                                    : features;
    });
    return tile::tileType(shape, axes, element);
  }

  RankedTensorType typeOf(const Node &node) {
    return tileOf(node.axes, scalars.typeOf(node.element), node.features);
  }

  mlir::Block *createBlock(mlir::Operation *op, mlir::TypeRange arguments) {
    return builder.createBlock(&op->getRegion(0), {}, arguments,
                               llvm::SmallVector<Location>(arguments.size(), nowhere()));
  }

  /// `term` with the block's position worked out from the row and the column.
  Expr byPosition(Expr term) {
    for (auto [axis, name] : {std::pair(std::optional(program.rows), Argument::Row),
                              {program.columns, Argument::Column}}) {
      if (!axis || !axis->block)
        continue;
      bool shifts = llvm::isPowerOf2_32(axis->size);
      term = replace(terms, term, axis->block,
                     terms.binary(shifts ? Opcode::AShr : Opcode::SDiv, terms.argument(name),
                                  terms.constant(shifts ? llvm::Log2_32(axis->size) : axis->size)));
    }
    return term;
  }

  /// Heads that share their keys divide their number by a parameter. As a plain quotient, that
  /// index can be seen to rise along the grid.
  Value index(const Poly &number) {
    Expr term = algebra.toTerm(number);
    std::optional<Division> division = divisionOf(algebra, term);
    if (!division || division->isRemainder || !division->dividend->is(Opcode::BlockId) ||
        !division->divisor->is(Opcode::Param))
      return scalars.emit(number, 32);
    Value &known = quotients[term];
    if (known)
      return known;
    guard(llvm::formatv("divisor-{0}", division->divisor->value),
          llvm::formatv("the int32 parameter at offset {0} is from 1 to 2^{1}",
                        division->divisor->value, llvm::Log2_64(Algebra::sizeLimit)),
          terms.inRange(division->divisor, 1, Algebra::sizeLimit));
    Value dividend = scalars.emit(division->dividend);
    return known = builder.create<mlir::arith::DivUIOp>(witness(builder.getContext(), term->origin),
                                                        dividend, scalars.emit(division->divisor));
  }

  Value view(const Reference &reference, Element element) {
    if (Value ahead = views.lookup(&reference))
      return ahead;
    const View &view = reference.view;
    terms.origin = *reference.witnesses.begin();
    Value base = scalars.emit(view.base, 64), offset = scalars.emit(view.offset, 32);
    Value stride = scalars.emit(view.stride, 64);
    llvm::SmallVector<Value> indices, strides;
    for (const View::Dimension &dimension : view.outer) {
      indices.push_back(index(dimension.index));
      strides.push_back(scalars.emit(dimension.stride, 64));
    }
    Value rows = view.rows ? scalars.emit(view.rows) : Value();
    Value columns = view.columns ? scalars.emit(view.columns) : Value();
    auto type = tile::ViewType::get(builder.getContext(),
                                    view.width ? view.width : mlir::ShapedType::kDynamic,
                                    scalars.typeOf(element));
    Value pageRows = view.paging ? scalars.emit(view.paging->size) : Value();
    Value pageStride = view.paging ? scalars.emit(view.paging->stride, 64) : Value();
    Value table = view.line     ? lookup(reference, view.line, view.isPresent,
                                     view.paging ? view.paging->unit : 1)
                  : view.paging ? pageLookup(reference)
                                : Value();
    return builder.create<tile::ViewOp>(at(reference.witnesses), type, base, offset, stride,
                                        indices, strides, rows, columns, table, pageRows,
                                        pageStride, view.isAligned);
  }

  Value pageLookup(const Reference &reference) {
    const Paging &paging = *reference.view.paging;
    Expr index = terms.binary(Opcode::SDiv, terms.argument(Argument::Key), paging.size);
    Expr word = terms.binary(Opcode::Add, algebra.toTerm(paging.table, 64),
                             algebra.toTerm(Poly({index}, 4), 64));
    Expr page = terms.make(Opcode::SExt, 64, terms.make(Opcode::Load, 32, {word, paging.isOn}));
    // A run may begin before the window only if the original's steps do.
    return lookup(reference, page, terms.truth(true),
                  program.first->isConst(0) ? paging.unit
                                            : std::min(paging.unit, program.alignment));
  }

  Value lookup(const Reference &reference, Expr line, Expr isPresent, unsigned run) {
    Value &known = lookups[{line, isPresent}];
    if (known)
      return known;
    auto op = builder.create<tile::LookupOp>(at(reference.witnesses), run);
    mlir::OpBuilder::InsertionGuard keep(builder);
    Axis axis = reference.axes.front();
    scalars.enter(createBlock(op, builder.getI32Type()), axis == Axis::Row   ? Argument::Row
                                                         : axis == Axis::Key ? Argument::Key
                                                                             : Argument::Column);
    llvm::SaveAndRestore reads(scalars.readsElements, true);
    llvm::SmallVector<Value> results = {scalars.emit(byPosition(line)),
                                        scalars.emit(byPosition(saturate.function(isPresent)))};
    if (reference.view.end)
      results.push_back(scalars.emit(reference.view.end));
    builder.create<tile::YieldOp>(nowhere(), results);
    if (algebra.walksLists && axis == Axis::Key)
      for (tile::ScalarLoadOp word : op.getOps<tile::ScalarLoadOp>())
        word.setBelow(Algebra::gridLimit);
    return known = op;
  }

  template <typename Op>
  Value withConstant(Value value, int64_t number) {
    return builder.createOrFold<Op>(nowhere(), value, scalars.emit(number, 32));
  }

  Value startOf(Axis axis) {
    return axis == Axis::Key      ? firstKey
           : axis == Axis::Row    ? firstRow
           : axis == Axis::Column ? firstColumn
                                  : scalars.emit(0, 32);
  }

  std::pair<Value, Value> startsOf(const Reference &reference) {
    auto along = [&](Axis axis) {
      return axis == Axis::Key && reference.start
                 ? stepStarts.at(reference.start)
                 : withConstant<mlir::arith::DivUIOp>(startOf(axis), reference.repeatsAlong(axis));
    };
    return {along(reference.axes.front()),
            reference.view.width ? Value() : along(reference.axes.back())};
  }

  Value load(const Node &node) {
    const Reference &reference = node.reference;
    Value source = view(reference, node.element);
    auto [start, column] = startsOf(reference);
    auto repeats = llvm::map_to_vector(
        reference.axes, [&](Axis axis) -> int64_t { return reference.repeatsAlong(axis); });
    return builder.create<tile::LoadOp>(
        at(node.witnesses), typeOf(node), source, start, column,
        *llvm::max_element(repeats) > 1 ? builder.getDenseI64ArrayAttr(repeats) : nullptr);
  }

  Value map(const Node &node, llvm::SmallVector<Value> tiles) {
    Expr function = saturate.function(byPosition(node.function));
    RankedTensorType type = typeOf(node);
    if (function->is(Opcode::Argument) && tiles.size() == 1 && tiles.front().getType() == type)
      return tiles.front();
    if (!(function->uses & UsesArgument))
      return builder.create<tile::SplatOp>(nowhere(), type,
                                           scalars.emit(function, type.getElementType()));
    for (auto [input, source] : llvm::zip(tiles, node.inputs))
      if (llvm::is_contained(source->axes, Axis::Key) &&
          !llvm::is_contained(node.axes, Axis::Key) && source->kind == Node::Kind::Load)
        input = builder.create<tile::LineOp>(input.getLoc(),
                                             tileOf(source->axes[source->axes.front() == Axis::Key],
                                                    scalars.typeOf(source->element)),
                                             input);
    llvm::SmallVector<Argument, 3> names = node.names;
    for (auto [name, axis] : {std::pair(Argument::Row, Axis::Row),
                              {Argument::Column, Axis::Column},
                              {Argument::Key, node.axes.back()}}) {
      Expr position = terms.argument(name);
      if (!walk(function,
                [&](Expr part) { return part == position ? Visit::Stop : Visit::Descend; }))
        continue;
      Type i32 = builder.getI32Type();
      if (name == Argument::Key && llvm::is_contained(node.axes, Axis::Key))
        axis = Axis::Key;
      bool isMatrix = name == Argument::Key && axis == node.axes.back();
      names.push_back(name);
      tiles.push_back(builder.create<tile::IotaOp>(
          nowhere(), isMatrix ? type.clone(i32) : tileOf(axis, i32), startOf(axis)));
    }
    auto op = builder.create<tile::MapOp>(at(node.witnesses), type, tiles);
    mlir::OpBuilder::InsertionGuard keep(builder);
    auto elements = llvm::map_to_vector(tiles, [](Value tile) {
      return llvm::cast<RankedTensorType>(tile.getType()).getElementType();
    });
    scalars.enter(createBlock(op, elements), names);
    llvm::SaveAndRestore reads(scalars.readsElements, node.readsElements);
    builder.create<tile::YieldOp>(nowhere(), scalars.emit(function, type.getElementType()));
    return op;
  }

  Value draw(const Node &node, const Draw &draw) {
    auto op = builder.create<tile::DrawOp>(at(node.witnesses), typeOf(node), firstRow, firstKey,
                                           draw.bits, draw.distances[0], draw.distances[1]);
    mlir::OpBuilder::InsertionGuard keep(builder);
    Type i32 = builder.getI32Type();
    scalars.enter(createBlock(op, {i32, i32}), {Argument::Row, Argument::Key});
    builder.create<tile::YieldOp>(
        nowhere(), llvm::map_to_vector(draw.words, [&](Expr word) { return scalars.emit(word); }));
    return op;
  }

  Value emitNode(const Node &node) {
    auto x = llvm::map_to_vector(node.inputs, [&](const Node *input) { return valueOf(*input); });
    switch (node.kind) {
    case Node::Kind::Load:
      return load(node);
    case Node::Kind::Product:
      return builder.create<tile::ContractOp>(at(node.witnesses), typeOf(node), x[0], x[1],
                                              x.size() > 2 ? x[2] : Value());
    case Node::Kind::Reduction:
      return builder.create<tile::ReduceOp>(
          at(node.witnesses), node.isMaximum ? tile::Reduction::Max : tile::Reduction::Add, x[0],
          x[1]);
    case Node::Kind::Draw:
      return draw(node, program.draw.value());
    case Node::Kind::Mask:
      return builder.create<tile::MaskOp>(at(node.witnesses), x[0], window, firstKey,
                                          node.masksWithZero);
    default:
      return map(node, {x.begin(), x.end()});
    }
  }

  Value valueOf(const Node &node) {
    Value value = values.contains(&node) ? values.at(&node) : emitNode(node);
    return values[&node] = value;
  }

  void emitNodes(const std::deque<Node> &nodes) {
    for (const Node &node : nodes)
      valueOf(node);
  }

  void emitStores(ArrayRef<TileProgram::Store> stores) {
    for (const TileProgram::Store &store : stores) {
      Value value = valueOf(*store.value);
      auto [start, column] = startsOf(store.reference);
      builder.create<tile::StoreOp>(
          at(store.reference.witnesses), value, view(store.reference, store.value->element), start,
          column, store.adds, Value(),
          store.shuffle.empty() ? nullptr : builder.getDenseI64ArrayAttr(store.shuffle));
    }
  }

  void emitWindow() {
    auto op = builder.create<tile::WindowOp>(at(program.windowWitnesses),
                                             scalars.emit(program.storedRows));
    mlir::OpBuilder::InsertionGuard keep(builder);
    scalars.enter(createBlock(op, builder.getI32Type()), Argument::Row);
    llvm::SmallVector<Value> ends;
    std::vector<Interval> intervals = {{program.first, program.end}};
    llvm::append_range(intervals, program.parts);
    for (auto [first, end] : intervals)
      for (Expr side : {first, end})
        ends.push_back(scalars.emit(byPosition(saturate.bound(side))));
    builder.create<tile::YieldOp>(nowhere(), ends);
    window = op;
  }

  void emitLoop() {
    emitWindow();
    auto those = [&](const Node *TileProgram::Carry::*member) {
      return llvm::map_to_vector(
          program.carried, [&](const TileProgram::Carry &own) { return valueOf(*(own.*member)); });
    };
    llvm::SmallVector<Value> initial = those(&TileProgram::Carry::initial);
    auto loop = builder.create<tile::LoopOp>(
        nowhere(), mlir::ValueRange(initial).getTypes(), window, program.keys, initial,
        program.isDescending, program.alignment >= tile::keyAlignment, program.isFixed);
    llvm::SmallVector<Type> arguments = {builder.getI32Type()};
    llvm::append_range(arguments, loop.getResultTypes());
    mlir::Block *body = createBlock(loop, arguments);
    firstKey = body->getArgument(0);
    scalars.enter(body, Argument::Key);
    for (const Node &node : program.step)
      if (Expr start = node.reference.start)
        stepStarts[start] = scalars.emit(start);
    for (auto [carry, current, result] :
         llvm::zip(program.carried, body->getArguments().drop_front(), loop.getResults())) {
      values[carry.current] = current;
      values[carry.result] = result;
    }
    emitNodes(program.step);
    emitStores(program.stepStores);
    builder.create<tile::YieldOp>(nowhere(), those(&TileProgram::Carry::next));
    builder.setInsertionPointAfter(loop);
  }

  void guard(const std::string &id, const std::string &text, Expr condition) {
    builder.create<tile::GuardOp>(nowhere(), id, text, scalars.emit(condition));
  }

  void fact(tile::Status status, const std::string &id, const std::string &text) {
    builder.create<tile::FactOp>(nowhere(), status, id, text);
  }

  mlir::OpBuilder &builder;
  Algebra &algebra;
  Terms &terms;
  const TileProgram &program;
  Saturator saturate;
  ScalarEmitter scalars;
  Value firstRow, firstColumn, firstKey, window;
  /// The views that the loop uses, which are made ahead of it.
  llvm::DenseMap<const Reference *, Value> views;
  llvm::DenseMap<const Node *, Value> values;
  llvm::DenseMap<Expr, Value> stepStarts, quotients;
  llvm::DenseMap<std::pair<Expr, Expr>, Value> lookups;
};

} // namespace

/// The kernel's own test for overlaps takes a block to lie within a plane, and to scatter one tile.
static void requireTestableOverlaps(tile::KernelOp persistent) {
  tile::GridOp grid = tile::gridOf(persistent);
  bool reachesFar =
      grid && llvm::any_of(tile::planeAxes(persistent), [&](unsigned axis) {
        Value size = grid.getSizes()[axis];
        return !size.getDefiningOp<tile::GridDimOp>() && !mlir::matchPattern(size, mlir::m_One());
      });
  persistent.walk([&](tile::StoreOp store) { reachesFar |= bool(tile::Access(store).lookup()); });
  persistent.walk([&](tile::ScalarLoadOp word) {
    if (reachesFar && !tile::isReal(word))
      throw Decline("loop-shape",
                    "A block makes several tiles whose places are read from memory, and may store "
                    "over what an earlier one has read.",
                    firstWitness(word.getLoc()));
  });
}

void recovery::emitKernel(mlir::OpBuilder &builder, Algebra &algebra, const TileProgram &program,
                          BlockShape block, unsigned paramBytes) {
  Location nowhere = builder.getUnknownLoc();
  auto ofColumns = [&](unsigned TileProgram::Parallel::*member) {
    return program.columns ? builder.getI32IntegerAttr(int32_t(*program.columns.*member)) : nullptr;
  };
  mlir::IntegerAttr columns = ofColumns(&TileProgram::Parallel::size);
  // Owned here until it is whole: emitting can still decline.
  mlir::OpBuilder body(builder.getContext());
  mlir::OwningOpRef<tile::KernelOp> kernel = body.create<tile::KernelOp>(
      nowhere, paramBytes, program.rows.axis, program.rows.size, program.rows.size,
      ofColumns(&TileProgram::Parallel::axis), columns, columns);
  body.createBlock(&kernel->getRegion());
  KernelEmitter emitter(body, body.create<tile::FirstRowOp>(nowhere), algebra, program);
  emitter.emitProgram();
  emitter.emitConditions(block);
  if (program.blocksAlongX)
    requireTestableOverlaps(*kernel);
  builder.insert(kernel.release());
}

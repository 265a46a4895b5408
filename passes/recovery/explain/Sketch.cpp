#include "passes/recovery/explain/Sketch.h"

#include "passes/recovery/emit/Scalars.h"
#include "passes/recovery/explain/Speller.h"
#include "passes/recovery/prove/scores/Scores.h"
#include "support/Error.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

using namespace resass;
using namespace resass::recovery;
using llvm::formatv;

namespace {

mlir::OpBuilder atEndOf(mlir::MLIRContext *context, mlir::Block &block) {
  mlir::OpBuilder builder(context);
  builder.setInsertionPointToEnd(&block);
  return builder;
}

class Sketcher : Speller {
public:
  Sketcher(mlir::MLIRContext *context, Raised &raised, const Trace &trace)
      : algebra(raised.algebra), terms(algebra.terms), raised(raised), trace(trace),
        demand(trace.demandOf(trace.stores.front())), builder(context),
        scalars(algebra, atEndOf(context, preamble), raised.grid.axes) {
    scalars.readsElements = true;
    hasOwnGrid =
        llvm::any_of(raised.grid.axes, [](const GridAxis &axis) { return axis.block->uses & ~7; });
  }

  std::string run() {
    std::string loops;
    for (auto [number, loop] : llvm::enumerate(trace.path->loops))
      loops += formatv("A loop runs for i{0} from 0 to {1}.\n", number, spelled(loop.last));
    for (auto [number, store] : llvm::enumerate(trace.stores)) {
      std::string value = nameOf(store.values, trace.demandOf(store));
      addLine(formatv("out{0} {1} {2}: {3}", number, store.addition ? "+=" : "=", value,
                      placeOf(store.placement)));
    }
    for (size_t i = 0; i < carried.size(); ++i) {
      const Tile &tile = *carried[i];
      auto follow = [&](Expr CarriedValue::*value) {
        return orUnknown(
            [&] { return nameOf(raised.raiser.follow(tile, value, *trace.path, demand)); });
      };
      std::string first = follow(&CarriedValue::entry), next = follow(&CarriedValue::next);
      addLine(formatv("{0} is {1} at first, and then the {2} of the {3} before", names.at(&tile),
                      first, next, spelled(tile.iteration)));
    }
    return formatv(
        "Tiles of one block in the original's steps, with no proof that other steps would "
        "do.\n{0}{1}{2}{3}",
        loops, lines, definitions.empty() ? "" : "where\n", definitions);
  }

private:
  void addLine(const std::string &line) { lines += "  " + line + "\n"; }

  static std::string orUnknown(llvm::function_ref<std::string()> describe) {
    try {
      return describe();
    } catch (const Decline &) {
      return "?";
    }
  }

  /// `term` over positions in a tile, iterations, and numbered inputs with these names.
  std::string spelled(Expr term, llvm::ArrayRef<std::string> inputs = {}) {
    llvm::SmallVector<std::string> texts(inputs);
    for (auto [number, loop] : llvm::enumerate(trace.path->loops)) {
      term = replace(terms, term, loop.iteration, terms.input(texts.size(), 32));
      texts.push_back("i" + std::to_string(number));
    }
    mlir::Block &body = bodies.emplace_back();
    llvm::SmallVector<Argument> arguments;
    walk(term, [&](Expr part) {
      if (part->is(Opcode::Argument)) {
        auto own = arguments.emplace_back(static_cast<Argument>(part->value));
        name(body.addArgument(builder.getIntegerType(part->width), builder.getUnknownLoc()),
             own == Argument::Row   ? "row"
             : own == Argument::Key ? "column"
                                    : texts[part->value - size_t(Argument::FirstInput)]);
      }
      return Visit::Descend;
    });
    scalars.enter(&body, arguments);
    bool isReal =
        term->op >= Opcode::FAdd || llvm::is_contained({Opcode::Select, Opcode::Const}, term->op);
    return orUnknown([&] {
      return of(scalars.emit(term, isReal && !inputs.empty() && term->width == 32
                                       ? builder.getF32Type()
                                       : nullptr))
          .text;
    });
  }

  std::string placeOf(const Placement &placement) {
    Expr row = terms.argument(Argument::Row);
    Poly address = placement.origin + Poly::atom(row) * placement.stride;
    if (const std::optional<RowGroups> &groups = placement.groups)
      address += Poly::atom(terms.binary(Opcode::SDiv, row, terms.constant(groups->size))) *
                 (groups->stride - placement.stride * groups->size);
    return formatv("{0} rows of {1} x {2} bytes at {3}", placement.rows, placement.width,
                   placement.bytes, spelled(algebra.toTerm(address, 64)));
  }

  Expr functionOf(const Tile &map, llvm::ArrayRef<Argument> arguments) {
    try {
      Witnesses witnesses;
      return raised.raiser.functionOf(map, arguments, "a tile", witnesses, Corner{});
    } catch (const Decline &) {
      if (map.inputs.empty())
        throw;
    }
    llvm::SmallVector<ScoreInput> inputs;
    for (auto [uses, argument] : llvm::zip(map.uses, arguments))
      inputs.push_back({&uses, argument});
    Scoring found;
    Expr hidden =
        map.terms.at(0, 0)->width == 32 ? terms.constant(minusInfinity) : terms.constant(0, 16);
    matchScores(algebra, raised.solver, {}, inputs, map.terms, hidden->value, found);
    return terms.select(found.mask.contains(algebra, Poly::atom(terms.argument(Argument::Row)),
                                            Poly::atom(terms.argument(Argument::Key))),
                        found.score, hidden);
  }

  /// What a reduction combines its row with. A scaled term stands for a fused addition.
  std::string startOf(const Tile &reduction) {
    Matrix start{{}, 1};
    for (Expr others : reduction.start.elements) {
      if (!others->count || !llvm::all_equal(others->args()))
        return others->count ? ", ?" : "";
      Expr other = others->arg(0);
      start.elements.push_back(
          isScaled(other) ? terms.binary(Opcode::FMul, other->arg(0), other->arg(1)) : other);
    }
    return ", " + nameOf(start, {.readsTiles = false});
  }

  std::string formulaOf(const Tile &tile) {
    auto x = llvm::map_to_vector(tile.inputs, [&](const Tile *input) { return nameOf(*input); });
    switch (tile.kind) {
    case Tile::Kind::Load:
      return placeOf(tile.placement) + (tile.isTransposed ? ", transposed" : "");
    case Tile::Kind::Product: {
      std::string start = nameOf(tile.start, demand);
      return formatv("{0}{1} {2}^T", start == "0" ? "" : start + " + ", x[0], x[1]);
    }
    case Tile::Kind::Reduction:
      return formatv("{0}(row of {1}{2})", tile.isMaximum ? "max" : "sum", x[0], startOf(tile));
    default:
      auto arguments = llvm::map_to_vector(llvm::seq(x.size()), inputNumbered);
      x.emplace_back();
      return orUnknown([&] { return spelled(functionOf(tile, arguments), x); });
    }
  }

  std::string nameOf(const Matrix &elements, const Demand &own) {
    return orUnknown([&] { return nameOf(raised.raiser.raise(elements, own)); });
  }

  std::string nameOf(const Tile &tile) {
    if (auto known = names.find(&tile); known != names.end())
      return known->second;
    if (tile.is(Tile::Kind::Carried)) {
      carried.push_back(&tile);
      return names[&tile] = "C" + std::to_string(carried.size());
    }
    std::string formula = formulaOf(tile);
    if (tile.is(Tile::Kind::Map) && tile.inputs.empty())
      return names[&tile] = formula;
    std::string own = "T" + std::to_string(++count);
    addLine(own + " = " + formula);
    return names[&tile] = own;
  }

  Algebra &algebra;
  Terms &terms;
  Raised &raised;
  const Trace &trace;
  Demand demand;
  mlir::Builder builder;
  /// The scalar ops that are spelled. Users are destroyed first.
  mlir::Block preamble;
  std::deque<mlir::Block> bodies;
  ScalarEmitter scalars;
  std::map<const Tile *, std::string> names;
  std::vector<const Tile *> carried;
  std::string lines;
  unsigned count = 0;
};

} // namespace

std::string recovery::sketch(mlir::MLIRContext *context, Raised &raised) {
  auto longest = std::ranges::max_element(raised.traces, {}, [](const Trace &trace) {
    return std::pair(trace.computes(), trace.path->loops.size());
  });
  return Sketcher(context, raised, *longest).run();
}

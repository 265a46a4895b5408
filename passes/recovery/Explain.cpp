// A tile program as a few lines of formulas.

#include "dialects/tile/Tile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "passes/recovery/Recover.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace resass {
namespace {

enum Binding : uint8_t { Choice, Logic, Both, Relation, Shift, Sum, Product, Atom };

struct Formula {
  std::string text;
  Binding binding = Atom;

  std::string within(unsigned least) const { return binding < least ? "(" + text + ")" : text; }
};

Formula infix(const Formula &a, StringRef sign, const Formula &b, Binding binding) {
  bool associates = sign == "+" || sign == "*" || sign == "&" || sign == "|";
  std::string space = binding == Product ? "" : " ";
  if (sign == "+" && b.binding >= Product && b.text.starts_with('-'))
    return {a.within(binding) + " - " + b.text.substr(1), binding};
  return {a.within(binding) + space + sign.str() + space + b.within(binding + !associates),
          binding};
}

Formula call(StringRef name, ArrayRef<Formula> operands) {
  return {name.str() + "(" +
          llvm::join(llvm::map_range(operands, std::mem_fn(&Formula::text)), ", ") + ")"};
}

std::string spell(Type type) { return formatv("{0}", type); }

class Explainer {
public:
  std::string explain(tile::KernelOp kernel) {
    std::string guards;
    hasOwnGrid = tile::gridOf(kernel) != nullptr;
    for (Operation &op : kernel.getRegion().front()) {
      if (auto load = dyn_cast<tile::LoadOp>(op))
        describeRead(load);
      else if (auto loop = dyn_cast<tile::LoopOp>(op))
        describeLoop(loop);
      else if (auto store = dyn_cast<tile::StoreOp>(op))
        describeStore(store);
      else if (auto guard = dyn_cast<tile::GuardOp>(op))
        guards += (guards.empty() ? "" : ", ") + guard.getId().str();
    }
    std::string heading = describeGrid(kernel);
    return formatv("{0}{1}Memory, in bytes ({2}: the block; pN: the parameter at offset N):\n"
                   "{3}{4}{5}Checked at launch: {6}.\n",
                   heading, program, hasOwnGrid ? "bN" : "x, y, z", memory,
                   definitions.empty() ? "" : "where\n", definitions, guards);
  }

private:
  static std::string axisName(unsigned axis) { return {static_cast<char>('x' + axis)}; }

  std::string blockName(unsigned axis) const {
    return hasOwnGrid ? "b" + std::to_string(axis) : axisName(axis);
  }

  std::string describeGrid(tile::KernelOp kernel) {
    std::string text = formatv("{0} in tiles of {1} rows, along the grid's {2} axis",
                               isSoftmax ? "Attention" : "Sums of products", kernel.getBlockRows(),
                               blockName(kernel.getRowAxis()));
    if (std::optional<uint32_t> axis = kernel.getColumnAxis())
      text += formatv(", and {0} columns, along {1}", *kernel.getBlockColumns(), blockName(*axis));
    text += ".\n";
    if (tile::GridOp grid = tile::gridOf(kernel))
      for (auto [axis, size] : llvm::enumerate(grid.getSizes()))
        text += formatv("{0} < {1}\n", blockName(axis), of(size).text);
    return text;
  }

  /// `letter`, numbered from its second use on.
  std::string freshName(const std::string &letter) {
    unsigned uses = ++letters[letter];
    return uses == 1 ? letter : letter + std::to_string(uses);
  }

  Formula name(Value value, std::string text) { return formulas[value] = {std::move(text)}; }

  void define(Value value, const std::string &text, const std::string &formula) {
    program += formatv("  {0} = {1}\n", text, formula);
    name(value, text);
  }

  void describeView(const std::string &tensor, tile::Access access) {
    tile::ViewOp view = access.view;
    auto indexOf = [&](tile::Axis axis) {
      int64_t repeats = access.repeats(axis);
      return nameOf(axis).str() + (repeats > 1 ? "/" + std::to_string(repeats) : "");
    };
    std::string index = indexOf(access.axes.front());
    Formula address = of(view.getBase()), row{index, StringRef(index).contains('/') ? Sum : Atom};
    for (auto [coordinate, stride] : llvm::zip(view.getIndices(), view.getStrides()))
      address = infix(address, "+", infix(of(coordinate), "*", of(stride), Product), Sum);
    std::string bounds =
        view.getRows() ? ", if " + index + " < " + of(view.getRows()).within(Shift) : "";
    if (tile::LookupOp lookup = access.lookup()) {
      name(lookup.getBody()->getArgument(0), index);
      row = of(lookup.getLine());
      if (!matchPattern(lookup.getIsPresent(), m_One()))
        bounds += ", if " + of(lookup.getIsPresent()).text;
    }
    if (!matchPattern(view.getOffset(), m_Zero()))
      row = infix(of(view.getOffset()), "+", row, Sum);
    address = infix(address, "+", infix(row, "*", of(view.getStride()), Product), Sum);
    std::string elements = spell(view.getType().getElementType());
    if (view.getType().hasWidth()) {
      elements = formatv("{0} x {1}", view.getType().getWidth(), elements);
      bounds += view.getColumns() ? ", the first " + of(view.getColumns()).text : "";
    } else {
      std::string inner = indexOf(access.axes.back());
      index += ", " + inner;
      address.text += formatv(" + {0}*{1}", inner, view.getType().getElementBytes());
      bounds +=
          view.getColumns() ? ", if " + inner + " < " + of(view.getColumns()).within(Shift) : "";
    }
    if (auto loop = access.op->getParentOfType<tile::LoopOp>();
        loop && loop.getFixed() && access.has(tile::Axis::Key))
      bounds += "; the step at key k begins at " + of(access.start(tile::Axis::Key).get()).text;
    memory += formatv("  {0}[{1}]: {2} at {3}{4}\n", tensor, index, elements, address.text, bounds);
  }

  /// A tensor is named by its axes.
  void describeRead(tile::LoadOp load) {
    using enum tile::Axis;
    auto has = [&](tile::Axis axis) { return tile::dimensionOf(load.getType(), axis).has_value(); };
    std::string letter = load.getType().getRank() == 1 ? "v"
                         : !has(Key)                   ? "C"
                         : has(Row)                    ? "A"
                                                       : "B";
    if (has(Feature))
      letter = has(Row) ? "Q" : letters.contains("K") ? "V" : "K";
    describeView(name(load, freshName(letter)).text, tile::Access(load));
  }

  void describeStore(tile::StoreOp store) {
    std::string output = "out" + std::to_string(outputs++);
    program +=
        formatv("{0} {1} {2}\n", output, store.getAdds() ? "+=" : "=", of(store.getValue()).text);
    describeView(output, tile::Access(store));
  }

  void describeLoop(tile::LoopOp loop) {
    Block &window = loop.getWindow().getDefiningOp()->getRegion(0).front();
    name(window.getArgument(0), "row");
    std::string first = of(window.back().getOperand(0)).text,
                end = of(window.back().getOperand(1)).text;

    Block &body = loop.getRegion().front();
    name(body.getArgument(0), "k");
    DenseMap<Value, std::string> updates;
    std::string starts;
    for (auto [state, next, result, initial] :
         llvm::zip(body.getArguments().drop_front(), body.back().getOperands(), loop.getResults(),
                   loop.getInits())) {
      auto reduce = next.getDefiningOp<tile::ReduceOp>();
      std::string text = freshName(!reduce                                    ? "O"
                                   : reduce.getKind() == tile::Reduction::Max ? "m"
                                                                              : "l");
      isSoftmax |= text == "m";
      name(state, text);
      name(result, text);
      updates[next] = text + "'";
      if (std::string start = of(initial).text; start != (text == "m" ? "-inf" : "0"))
        starts += formatv("{0} starts at {1}\n", text, start);
    }
    program += formatv(
        "{0}first = {1}\nend = {2}\nA row sees the keys in [first, end). For each {3} keys:\n",
        starts, first, end, loop.getStep());
    for (Operation &op : body.without_terminator()) {
      Value value = op.getResult(0);
      if (auto load = dyn_cast<tile::LoadOp>(op))
        describeRead(load);
      else if (updates.count(value))
        define(value, updates[value], of(value).text);
      else if (auto mask = dyn_cast<tile::MaskOp>(op))
        define(value, freshName(mask.getZero() ? "P" : "S"), of(value).text);
      else if (tile::isTile(value.getType()) && !value.hasOneUse())
        define(value, freshName(tile::axesOf(value.getType()).size() == 1 ? "a" : "P"),
               of(value).text);
    }
  }

  /// Long or shared scalars get a name and a line of their own.
  Formula of(Value value) {
    if (auto known = formulas.find(value); known != formulas.end())
      return known->second;
    constexpr size_t longShared = 22, tooLong = 70;
    Operation *op = value.getDefiningOp();
    Formula formula = isQuotient(value) ? summarize(value) : formulaOf(op);
    bool isUniform = !op->getParentOfType<tile::MapOp>() && !tile::isTile(value.getType());
    bool isShared = !tile::isTile(value.getType()) && !value.hasOneUse();
    if (formula.text.size() > (isShared && isUniform ? longShared : tooLong) &&
        (isUniform || isShared)) {
      std::string text = "t" + std::to_string(++temporaries);
      definitions += formatv("  {0} = {1}\n", text, formula.text);
      formula = {text};
    }
    return formulas[value] = formula;
  }

  /// Integer division takes a GPU some dozens of operations, which say little to a reader.
  static bool isQuotient(Value value) {
    return value.getDefiningOp<arith::SelectOp>() && value.getType().isInteger(32) &&
           llvm::any_of(tile::sliceOf(value),
                        [](Value part) { return part.getDefiningOp<thread::FloatToIntOp>(); });
  }

  Formula summarize(Value value) {
    SmallVector<Formula> inputs;
    for (Value part : tile::sliceOf(value))
      if (llvm::isa_and_present<thread::ParamOp, tile::BlockIdOp, tile::GridDimOp>(
              part.getDefiningOp()))
        inputs.push_back(of(part));
    return call("integer_code", inputs);
  }

  static Formula constant(arith::ConstantOp op) {
    if (auto integer = dyn_cast<IntegerAttr>(op.getValue()))
      return {std::to_string(integer.getInt())};
    return {
        formatv("{0}", llvm::format("%.8g", cast<FloatAttr>(op.getValue()).getValueAsDouble()))};
  }

  static std::string relation(StringRef name) {
    name.consume_back("u");
    name = name.take_back(2);
    return name == "eq"   ? "=="
           : name == "ne" ? "!="
                          : std::string(name[0] == 'l' ? "<" : ">") + (name[1] == 'e' ? "=" : "");
  }

  Formula formulaOf(Operation *op) {
    if (auto map = dyn_cast<tile::MapOp>(op)) {
      Block &body = map.getRegion().front();
      for (auto [argument, input] : llvm::zip(body.getArguments(), map.getInputs())) {
        Formula element = of(input);
        formulas[argument] = element;
      }
      return of(body.back().getOperand(0));
    }
    if (llvm::isa<tile::IotaOp>(op))
      return {tile::axesOf(op->getResult(0).getType()).size() == 1
                  ? nameOf(tile::axesOf(op->getResult(0).getType()).back()).str()
                  : "key"};
    if (auto mask = dyn_cast<tile::MaskOp>(op))
      return {of(mask.getInput()).text + (mask.getZero() ? ", or 0" : ", or -inf") +
              " for a key that the row doesn't see"};
    SmallVector<Formula> x = llvm::map_to_vector(op->getOperands(), [&](Value v) { return of(v); });
    return llvm::TypeSwitch<Operation *, Formula>(op)
        .Case([](arith::ConstantOp number) { return constant(number); })
        .Case(
            [](thread::ParamOp param) { return Formula{"p" + std::to_string(param.getOffset())}; })
        .Case([&](tile::BlockIdOp id) { return Formula{blockName(id.getAxis())}; })
        .Case([](tile::GridDimOp size) { return Formula{"grid." + axisName(size.getAxis())}; })
        .Case([&](tile::ScalarLoadOp) { return Formula{"load[" + x[0].text + "]"}; })
        .Case([&](tile::ContractOp contract) {
          Type lhs = contract.getLhs().getType(), rhs = contract.getRhs().getType();
          tile::Axis summed = tile::summedAxis(lhs, rhs, contract.getType()).value();
          auto factor = [&](unsigned side, Type type) {
            bool isTurned = tile::dimensionOf(type, summed) == side;
            return isTurned ? x[side].within(Atom) + "^T" : x[side].within(Product);
          };
          Formula product{factor(0, lhs) + " " + factor(1, rhs), Product};
          return contract.getInit() ? infix(x[2], "+", product, Sum) : product;
        })
        .Case([&](tile::ReduceOp reduce) {
          if (reduce.getKind() == tile::Reduction::Max)
            return call("max", {x[1], call("rowmax", x[0])});
          return infix(x[1], "+", call("rowsum", x[0]), Sum);
        })
        .Case<tile::SplatOp, arith::BitcastOp, arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp,
              thread::IntToFloatOp>([&](auto) { return x[0]; })
        .Case<arith::AddIOp, thread::AddOp>([&](auto) { return infix(x[0], "+", x[1], Sum); })
        .Case<arith::MulIOp, thread::MulOp>([&](auto) { return infix(x[0], "*", x[1], Product); })
        .Case([&](arith::SubIOp) { return infix(x[0], "-", x[1], Sum); })
        .Case([&](arith::DivSIOp) { return infix(x[0], "/", x[1], Product); })
        .Case([&](arith::ShLIOp) { return infix(x[0], "<<", x[1], Shift); })
        .Case<arith::ShRSIOp, arith::ShRUIOp>([&](auto) { return infix(x[0], ">>", x[1], Shift); })
        .Case([&](arith::AndIOp both) {
          bool ofFloat = both.getLhs().getDefiningOp<arith::BitcastOp>();
          return ofFloat && x[1].text == std::to_string(INT32_MAX) ? call("abs", x[0])
                                                                   : infix(x[0], "&", x[1], Both);
        })
        .Case([&](arith::OrIOp) { return infix(x[0], "|", x[1], Logic); })
        .Case([&](arith::XOrIOp exclusive) {
          bool negates =
              exclusive.getType().isInteger(1) && matchPattern(exclusive.getRhs(), m_One());
          auto compare = exclusive.getLhs().getDefiningOp<arith::CmpIOp>();
          if (negates && compare)
            return infix(of(compare.getLhs()),
                         relation(stringifyEnum(arith::invertPredicate(compare.getPredicate()))),
                         of(compare.getRhs()), Relation);
          return negates ? Formula{"!" + x[0].within(Atom)} : infix(x[0], "^", x[1], Logic);
        })
        .Case([&](arith::NegFOp) { return Formula{"-" + x[0].within(Product), Product}; })
        .Case([&](thread::FmaOp) { return infix(infix(x[0], "*", x[1], Product), "+", x[2], Sum); })
        .Case<arith::MinSIOp, thread::MinOp>([&](auto) { return call("min", x); })
        .Case<arith::MaxSIOp, thread::MaxOp>([&](auto) { return call("max", x); })
        .Case([&](thread::ApproxOp approx) { return call(stringifyEnum(approx.getFunction()), x); })
        .Case([&](arith::TruncFOp narrow) { return call(spell(narrow.getType()), x); })
        .Case([&](arith::CmpIOp compare) {
          return infix(x[0], relation(stringifyEnum(compare.getPredicate())), x[1], Relation);
        })
        .Case([&](thread::CompareOp compare) {
          StringRef name = stringifyEnum(compare.getComparison());
          bool isRelation = name.size() == 2 || name.ends_with("u");
          return isRelation ? infix(x[0], relation(name), x[1], Relation) : call(name, x);
        })
        .Case([&](arith::SelectOp) {
          return Formula{x[0].within(Logic) + " ? " + x[1].within(Logic) + " : " + x[2].text,
                         Choice};
        })
        .Default([&](Operation *) { return call(op->getName().stripDialect(), x); });
  }

  DenseMap<Value, Formula> formulas;
  std::string program, memory, definitions;
  llvm::StringMap<unsigned> letters;
  unsigned temporaries = 0, outputs = 0;
  bool hasOwnGrid = false, isSoftmax = false;
};

} // namespace

std::string explain(tile::KernelOp kernel) { return Explainer().explain(kernel); }

} // namespace resass

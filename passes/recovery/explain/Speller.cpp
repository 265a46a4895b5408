#include "passes/recovery/explain/Speller.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace resass;
using namespace resass::recovery;
using llvm::formatv;

Speller::Formula Speller::infix(const Formula &a, StringRef sign, const Formula &b,
                                Binding binding) {
  bool associates = sign == "+" || sign == "*" || sign == "&" || sign == "|";
  std::string space = binding == Product ? "" : " ";
  if (sign == "+" && b.binding >= Product && b.text.starts_with('-'))
    return {a.within(binding) + " - " + b.text.substr(1), binding};
  return {a.within(binding) + space + sign.str() + space + b.within(binding + !associates),
          binding};
}

Speller::Formula Speller::call(StringRef name, ArrayRef<Formula> operands) {
  return {name.str() + "(" +
          llvm::join(llvm::map_range(operands, std::mem_fn(&Formula::text)), ", ") + ")"};
}

std::string Speller::spell(Type type) { return formatv("{0}", type); }

/// Integer division takes a GPU some dozens of operations, which say little to a reader.
static bool isQuotient(Value value) {
  return value.getDefiningOp<arith::SelectOp>() && value.getType().isInteger(32) &&
         llvm::any_of(tile::sliceOf(value),
                      [](Value part) { return part.getDefiningOp<thread::FloatToIntOp>(); });
}

static std::string constant(arith::ConstantOp op) {
  if (auto integer = dyn_cast<IntegerAttr>(op.getValue()))
    return std::to_string(integer.getInt());
  return formatv("{0}", llvm::format("%.8g", cast<FloatAttr>(op.getValue()).getValueAsDouble()));
}

static std::string relation(StringRef name) {
  name.consume_back("u");
  name = name.take_back(2);
  return name == "eq"   ? "=="
         : name == "ne" ? "!="
                        : std::string(name[0] == 'l' ? "<" : ">") + (name[1] == 'e' ? "=" : "");
}

/// The `x` in `x * (isNormal ? 1 : other)`, or null. A power of two that may be subnormal is scaled
/// like that before and after.
static Value beforeScaling(Operation *op) {
  for (unsigned place = 0; llvm::isa_and_present<thread::MulOp>(op) && place < 2; ++place)
    if (auto factor = op->getOperand(place).getDefiningOp<arith::SelectOp>();
        factor && matchPattern(factor.getTrueValue(), m_OneFloat()))
      return op->getOperand(1 - place);
  return {};
}

static Value exponentOfSubnormal(Operation *op) {
  Value root = beforeScaling(op);
  auto power = root ? root.getDefiningOp<thread::ApproxOp>() : nullptr;
  bool isSquared =
      power && llvm::hasNItems(power->getUses(), 2) && power.getFunction() == thread::Function::Ex2;
  return isSquared ? beforeScaling(power.getOperand().getDefiningOp()) : Value();
}

Speller::Formula Speller::of(Value value) {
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

Speller::Formula Speller::summarize(Value value) {
  SmallVector<Formula> inputs;
  for (Value part : tile::sliceOf(value))
    if (llvm::isa_and_present<thread::ParamOp, tile::BlockIdOp, tile::GridDimOp>(
            part.getDefiningOp()))
      inputs.push_back(of(part));
  return call("integer_code", inputs);
}

Speller::Formula Speller::formulaOf(Operation *op) {
  if (auto map = dyn_cast<tile::MapOp>(op)) {
    Block &body = map.getRegion().front();
    for (auto [argument, input] : llvm::zip(body.getArguments(), map.getInputs())) {
      Formula element = of(input);
      formulas[argument] = element;
    }
    return of(body.back().getOperand(0));
  }
  if (Value exponent = exponentOfSubnormal(op))
    return call("ex2", of(exponent));
  if (llvm::isa<tile::IotaOp>(op))
    return {tile::axesOf(op->getResult(0).getType()).size() == 1
                ? nameOf(tile::axesOf(op->getResult(0).getType()).back()).str()
                : "key"};
  if (auto draw = dyn_cast<tile::DrawOp>(op))
    return {formatv("random{0}(row, key)", draw.getBits())};
  if (auto mask = dyn_cast<tile::MaskOp>(op))
    return {of(mask.getInput()).text + (mask.getZero() ? ", or 0" : ", or -inf") +
            " for a key that the row doesn't see"};
  SmallVector<Formula> x = llvm::map_to_vector(op->getOperands(), [&](Value v) { return of(v); });
  return llvm::TypeSwitch<Operation *, Formula>(op)
      .Case([](arith::ConstantOp number) { return Formula{constant(number)}; })
      .Case([](thread::ParamOp param) { return Formula{"p" + std::to_string(param.getOffset())}; })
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
      .Case<tile::SplatOp, tile::LineOp, arith::BitcastOp, arith::ExtFOp, arith::ExtSIOp,
            arith::ExtUIOp, thread::IntToFloatOp>([&](auto) { return x[0]; })
      .Case<arith::AddIOp, thread::AddOp>([&](auto) { return infix(x[0], "+", x[1], Sum); })
      .Case<arith::MulIOp, thread::MulOp>([&](auto) { return infix(x[0], "*", x[1], Product); })
      .Case([&](arith::SubIOp) { return infix(x[0], "-", x[1], Sum); })
      .Case<arith::DivSIOp, arith::DivUIOp>([&](auto) { return infix(x[0], "/", x[1], Product); })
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
        return Formula{x[0].within(Logic) + " ? " + x[1].within(Logic) + " : " + x[2].text, Choice};
      })
      .Default([&](Operation *) { return call(op->getName().stripDialect(), x); });
}

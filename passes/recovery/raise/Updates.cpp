#include "passes/recovery/raise/Updates.h"

#include "passes/recovery/raise/Raiser.h"

using namespace resass;
using namespace resass::recovery;

/// Whether `term` is a function of whole products that adds none of them to anything.
static bool isAddend(Expr term) {
  return !walk(term, [](Expr part) {
    if (part->is(Opcode::Dot)) {
      while (part->is(Opcode::Dot))
        part = part->arg(2);
      return part->isConst(0) ? Visit::Skip : Visit::Stop;
    }
    return part->is(Opcode::Carried) || placeOfSum(part) ? Visit::Stop
           : part->uses & UsesData                       ? Visit::Descend
                                                         : Visit::Skip;
  });
}

std::optional<unsigned> recovery::placeOfSum(Expr term) {
  bool isFused = term->is(Opcode::FFma);
  if (term->width != 32 || (!isFused && !term->is(Opcode::FAdd)))
    return std::nullopt;
  for (unsigned place = isFused ? 2 : 0; place < term->count; ++place) {
    llvm::SmallVector<Expr, 3> others(term->args());
    others.erase(others.begin() + place);
    Expr sum = term->arg(place);
    if (llvm::any_of(others, [](Expr other) { return other->uses & UsesDot; }) &&
        (sum->is(Opcode::Carried) || sum->isConst(0) || placeOfSum(sum)) &&
        llvm::all_of(others, isAddend))
      return place;
  }
  return std::nullopt;
}

const Tile &Raiser::raiseUpdate(const Matrix &elements, const Demand &demand) {
  Matrix function = elements, before = elements;
  Expr specimen = *llvm::find_if(elements.elements, std::identity());
  for (auto [element, sum] : llvm::zip(function.elements, before.elements)) {
    std::optional<unsigned> place = element ? placeOfSum(element) : std::nullopt;
    if (!place)
      declineAt(element ? element : specimen, "irregular-element",
                "One sum is not added to as the others are.");
    llvm::SmallVector<Expr, 3> operands(element->args());
    sum = std::exchange(operands[*place], terms.argument(Argument::Output));
    element = terms.remake(element, operands);
  }
  const Tile &update = raiseMap(function, demand);
  auto isProduct = [](const Tile *input) { return input->is(Tile::Kind::Product); };
  if (llvm::count_if(update.inputs, isProduct) != 1)
    declineAt(specimen, "irregular-product", "A step adds a function of several products.");
  Tile &step = tiles.emplace_back(*update.inputs.front());
  for (Expr start : step.start.elements)
    if (!start || !start->isConst(0))
      declineAt(specimen, "irregular-product", "A product that is scaled is not one run of keys.");
  step.start = std::move(before);
  step.update = &update;
  return step;
}

// Chooses the rule for a matrix, and holds the one for carried tiles.

#include "passes/recovery/raise/Raiser.h"

using namespace resass;
using namespace resass::recovery;

/// A sum that is spread over lanes is a List of its parts.
static llvm::ArrayRef<Expr> partsOf(const Expr &element) {
  return element->is(Opcode::List) ? element->args() : llvm::ArrayRef(element);
}

static bool isCarried(Expr element) {
  return llvm::all_of(partsOf(element), [](Expr part) { return part->is(Opcode::Carried); });
}

Tile &Raiser::add(Tile::Kind kind, const Matrix &elements) {
  return tiles.emplace_back(Tile{kind, elements});
}

const Tile &Raiser::raise(const Matrix &elements, const Demand &demand) {
  std::vector<Expr> all = elements.elements;
  std::ranges::replace(all, nullptr, terms.constant(0, 1));
  std::pair key(terms.make(Opcode::List, 0, all), elements.width);
  if (const Tile *tile = known.lookup(key))
    return *tile;

  // The majority chooses the rule, which then names any element that differs.
  auto most = [&](auto accepts) {
    int64_t lead = 0;
    for (Expr element : elements.elements)
      lead += !element ? 0 : accepts(element) ? 1 : -1;
    return lead > 0;
  };
  auto reduces = [&](Expr term) { return term->is(Opcode::List) || isReduction(term); };
  const Tile *tile = nullptr;
  if (most([](Expr term) { return term->is(Opcode::Dot); }))
    tile = &raiseProduct(elements, demand);
  else if (most([&](Expr term) { return isUpdate(term); }))
    tile = &raiseUpdate(elements, demand);
  else if (most(isCarried))
    tile = &raiseCarried(elements);
  else if (demand.readsTiles && most(isRead) && !llvm::all_equal(elements.elements))
    tile = &raiseLoad(elements, demand);
  else if (elements.width == 1 && most(reduces))
    tile = &raiseReduction(elements, nullptr);
  else
    tile = &raiseMap(elements, demand);
  return *(known[key] = tile);
}

const Tile &Raiser::raiseCarried(const Matrix &elements) {
  Tile &tile = add(Tile::Kind::Carried, elements);
  for (const Expr &element : elements.elements) {
    if (!element)
      declineAt(*llvm::find_if(elements.elements, std::identity()), "irregular-element",
                "Only some elements of a tile use what the loop carries.");
    for (Expr part : partsOf(element)) {
      const CarriedValue *value =
          part->is(Opcode::Carried) ? &execution.carried[part->value] : nullptr;
      if (value && !tile.iteration)
        tile.iteration = value->iteration;
      if (!value || !value->next || value->iteration != tile.iteration)
        declineAt(part, "irregular-element", "The loop doesn't carry this value to its next step.");
    }
  }
  return tile;
}

const Tile &Raiser::follow(const Tile &carried, Expr CarriedValue::*value, const Path &path,
                           const Demand &demand) {
  Matrix elements = carried.terms;
  for (Expr &element : elements.elements) {
    std::vector<Expr> parts;
    for (Expr part : partsOf(element))
      if (!parts.emplace_back(execution.carried[part->value].*value))
        declineAt(part, "undefined-value", "The loop begins with a value that nothing wrote.");
    for (Expr &part : parts)
      if (part->is(Opcode::Carried) && !execution.carried[part->value].iteration)
        part = execution.carried[part->value].entry->arg(path.arrival);
    element = element->is(Opcode::List) ? sumOfParts(std::move(parts)) : parts.front();
  }
  return raise(elements, demand);
}

#include "passes/recovery/raise/Shuffles.h"

#include "passes/recovery/symbolic/Rewrite.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/Sequence.h"

using namespace resass;
using namespace resass::recovery;

Expr recovery::nearestProduct(Expr value) {
  llvm::SmallSetVector<Expr, 16> queue;
  queue.insert(value);
  for (size_t i = 0; i < queue.size(); ++i) {
    if (queue[i]->is(Opcode::Dot))
      return queue[i];
    if (queue[i]->uses & UsesDot)
      queue.insert_range(queue[i]->args());
  }
  return nullptr;
}

/// A number that rises from line to line of a factor: the sum of the addresses that it begins with.
static Poly placeOfLine(Algebra &algebra, Expr line) {
  Expr first = algebra.terms.half(line->arg(0), 0);
  if (Expr product = nearestProduct(first))
    return placeOfLine(algebra, product->arg(0)) + placeOfLine(algebra, product->arg(1));
  Expr read = walk(first, [](Expr part) {
    return part->is(Opcode::Load) ? Visit::Stop : part->width == 1 ? Visit::Skip : Visit::Descend;
  });
  return read ? algebra.address(read->arg(0)) + int64_t(read->value) : 0;
}

/// For each of the products, the number of its line of one factor.
static std::vector<unsigned> numberLines(Algebra &algebra, llvm::ArrayRef<Expr> products,
                                         unsigned side) {
  llvm::MapVector<Expr, int64_t> places;
  Poly origin = placeOfLine(algebra, products.front()->arg(side));
  for (Expr product : products)
    if (auto [entry, isNew] = places.try_emplace(product->arg(side)); isNew) {
      Poly distance = placeOfLine(algebra, product->arg(side)) - origin;
      entry->second =
          distance.isConstant() ? distance.constant() : distance.parts().front().coefficient;
    }
  auto sorted = llvm::to_vector(llvm::make_second_range(places));
  llvm::sort(sorted);
  std::vector<unsigned> numbers;
  for (Expr product : products)
    numbers.push_back(llvm::lower_bound(sorted, places[product->arg(side)]) - sorted.begin());
  return numbers;
}

Shuffle recovery::unshuffle(Algebra &algebra, Matrix &values) {
  auto products = llvm::map_to_vector(values.elements, nearestProduct);
  unsigned rows = values.rows(), width = values.width;
  auto isOfOneLine = [&](unsigned side) {
    return llvm::all_of(llvm::ArrayRef(products).take_front(width),
                        [&](Expr product) { return product->arg(side) == products[0]->arg(side); });
  };
  if (llvm::is_contained(products, nullptr) || isOfOneLine(0) || isOfOneLine(1) ||
      !llvm::isPowerOf2_32(rows))
    return {};

  // The rows' factor is the one that is computed.
  unsigned side = !(products.front()->arg(0)->uses & UsesDot);
  std::vector<int64_t> stored(products.size(), -1);
  for (auto [position, row, column] : llvm::enumerate(numberLines(algebra, products, side),
                                                      numberLines(algebra, products, !side))) {
    if (row >= rows || column >= width || stored[row * width + column] >= 0)
      return {};
    stored[row * width + column] = int64_t(position);
  }

  Shuffle shuffle = {rows};
  for (auto [size, distance] : {std::pair(rows, width), {width, 1U}})
    for (unsigned bit = 1; bit < size; bit *= 2)
      llvm::append_values(shuffle, stored[size_t{bit} * distance] / width,
                          stored[size_t{bit} * distance] % width);
  Matrix plain{{}, width};
  for (auto [number, position] : llvm::enumerate(stored)) {
    std::array<int64_t, 2> place{};
    size_t bits = number / width + number % width * rows;
    for (size_t i = 1; bits; bits /= 2, i += 2)
      for (size_t axis : {0, 1})
        place[axis] += bits % 2 ? shuffle[i + axis] : 0;
    if (place != std::array<int64_t, 2>{position / width, position % width})
      return {};
    plain.elements.push_back(values.elements[position]);
  }
  values = std::move(plain);
  return shuffle;
}

// The rule for products: each element sums pairs from one row of each factor.
//
// A chain of tensor-core instructions may run through several steps of a loop. Its last piece that
// reads one regular stretch of memory is the product, and the rest is what that starts from.

#include "passes/recovery/raise/Hidden.h"
#include "passes/recovery/raise/Raiser.h"
#include "support/Error.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <numeric>

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

namespace {
/// The factors of some links of a chain, each a List of Lists of words, and what they add to.
struct Chain {
  std::array<Expr, 2> factors{};
  Expr start = nullptr;
};
} // namespace

static bool continues(Expr link, Expr dot) {
  return link->is(Opcode::Dot) && link->value == dot->value;
}

static Chain unchain(Terms &terms, Expr dot, unsigned links, Witnesses *witnesses = nullptr) {
  llvm::SmallVector<Expr, 16> left, right;
  Expr link = dot;
  for (; left.size() < links && continues(link, dot); link = link->arg(2)) {
    left.push_back(link->arg(0));
    right.push_back(link->arg(1));
    if (witnesses)
      witnesses->insert(link->origin);
  }
  terms.origin = dot->origin;
  return {{terms.make(Opcode::List, 0, left), terms.make(Opcode::List, 0, right)}, link};
}

/// A List of a factor's elements, and for each the List that it came in.
static std::pair<std::vector<Expr>, std::vector<Expr>> elementsOf(Terms &terms, Expr factor,
                                                                  Element type) {
  std::vector<Expr> elements, lines;
  for (Expr line : factor->args())
    for (Expr word : line->args())
      for (unsigned shift = 0; shift < word->width; shift += bitsOf(type)) {
        terms.origin = line->origin;
        elements.push_back(
            2 * bitsOf(type) == word->width
                ? terms.half(word, shift != 0)
                : terms.make(Opcode::Trunc, bitsOf(type),
                             terms.binary(Opcode::LShr, word, terms.constant(shift))));
        lines.push_back(line);
      }
  return {elements, lines};
}

/// The elements of a List that aren't padding, in the order in which they lie in memory. Nothing
/// unless all are read from one line of a tensor; if it `mustBeEven`, without gaps and with one
/// bound.
std::optional<std::vector<unsigned>> Raiser::orderOf(Expr line, bool mustBeEven) {
  std::vector<unsigned> order;
  std::vector<Access> reads(line->count);
  std::vector<int64_t> places(line->count);
  std::optional<Monomial> unit;
  for (auto [i, element] : llvm::enumerate(line->args())) {
    if (element->isConst(0))
      continue;
    if (!isRead(element))
      return std::nullopt;
    order.push_back(i);
    reads[i] = readOf(terms, element, "a factor");
    Poly distance = reads[i].place(algebra) - reads[order.front()].place(algebra);
    if (distance == 0)
      continue;
    unit = unit ? unit : distance.isConstant() ? Monomial() : distance.parts().front().monomial;
    places[i] = distance.coefficient(*unit);
    if (distance != Poly(*unit, places[i]))
      return std::nullopt;
  }
  llvm::stable_sort(order, [&](unsigned a, unsigned b) { return places[a] < places[b]; });
  if (order.size() < 2)
    return std::nullopt;
  for (size_t n = 2; mustBeEven && n < order.size(); ++n)
    if (places[order[n]] - places[order[n - 1]] != places[order[1]] - places[order[0]])
      return std::nullopt;
  if (!mustBeEven)
    return order;
  try {
    auto inOrder = llvm::map_to_vector(order, [&](unsigned i) { return reads[i]; });
    Side side = place(algebra, inOrder, 1, line->arg(0)->width / 8, "a factor").rowSide;
    // More elements than this share a bound only if they are whole steps.
    constexpr unsigned longestVector = 16;
    if (side.grouped.empty() || side.group <= longestVector)
      return order;
  } catch (const Decline &) {
    return std::nullopt;
  }
  return std::nullopt;
}

/// The operations that lead from products to a weight.
static llvm::SmallVector<Opcode> recipeOf(Expr weight) {
  llvm::SmallVector<Opcode> recipe;
  walk(weight, [&](Expr part) {
    if (!(part->uses & UsesDot) || part->is(Opcode::Dot))
      return Visit::Skip;
    recipe.push_back(part->op);
    return Visit::Descend;
  });
  llvm::sort(recipe);
  return recipe;
}

/// One damaged line must not cut the chain, so that the rule can name it. Two elements are asked.
unsigned Raiser::linksOfLastPiece(const Matrix &elements) {
  auto dots = llvm::filter_to_vector(elements.elements,
                                     [](Expr term) { return term && term->is(Opcode::Dot); });
  unsigned all = unchain(terms, dots.front(), UINT_MAX).factors[0]->count;
  // A softmax rescales between its steps.
  if (kind == Factors::Softmax &&
      (dots.front()->arg(0)->uses | dots.front()->arg(1)->uses) & UsesDot)
    return all;
  auto isRegular = [&](Expr dot, unsigned links) {
    Witnesses passed;
    return llvm::all_of(unchain(terms, dot, links, &passed).factors, [&](Expr factor) {
      std::vector<Expr> line = elementsOf(terms, factor, dot->variant<Element>()).first;
      // A step passes each instruction once, and may have a mask where the one before it has none.
      if (factor->uses & UsesDot)
        return passed.size() == links &&
               recipeOf(line.front()) == recipeOf(line[line.size() - line.size() / links]);
      if (llvm::any_of(line, isRead))
        return orderOf(terms.make(Opcode::List, 0, line), /*mustBeEven=*/true).has_value();
      auto isEven = [&](ArrayRef<Expr> reads) {
        return reads.size() == 1 ||
               orderOf(terms.make(Opcode::List, 0, reads), /*mustBeEven=*/true);
      };
      return (kind >= Factors::Weights && llvm::all_of(readsBehind(line, inRuns), isEven)) ||
             llvm::all_of(readsBehind(line, inBytes), isEven) ||
             llvm::all_of(readsBehind(line, inWords), isEven);
    });
  };
  for (unsigned links = all; links; --links)
    if (isRegular(dots.front(), links) || isRegular(dots.back(), links))
      return links;
  return all;
}

/// The factor that most of a row or column has. All must have it.
static Expr commonFactor(ArrayRef<Expr> factors, ArrayRef<Expr> dots, Expr specimen) {
  auto present = llvm::filter_to_vector(factors, std::identity());
  if (present.empty())
    declineAt(specimen, "irregular-element", "Nothing uses one row or column of a product.");
  Expr usual = present[mostCommon<Expr, ById>(present)];
  for (auto [factor, dot] : llvm::zip(factors, dots)) {
    if (!factor || factor == usual)
      continue;
    Expr link = dot;
    for (auto [own, expected] : llvm::zip(factor->args(), usual->args()))
      if (own != expected || !link->arg(2)->is(Opcode::Dot))
        break;
      else
        link = link->arg(2);
    declineAt(link, "irregular-product",
              "An element of a matrix product has other operands than its row or column.");
  }
  return usual;
}

/// Whether the instructions' first factor belongs to the matrix's columns.
static bool isTurned(const Matrix &dots) {
  int64_t lead = 0;
  for (size_t i = 1; i < dots.elements.size(); ++i)
    if (Expr a = dots.elements[i - 1], b = dots.elements[i]; a && b && i % dots.width)
      lead += int{a->arg(1) == b->arg(1)} - int{a->arg(0) == b->arg(0)};
  return lead > 0;
}

const Tile &Raiser::raiseProduct(const Matrix &elements, const Demand &demand) {
  Expr specimen =
      *llvm::find_if(elements.elements, [](Expr term) { return term && term->is(Opcode::Dot); });
  for (Expr element : elements.elements)
    if (element && !continues(element, specimen))
      declineAt(element, "irregular-product",
                "An accumulator is not the result of the same product as the others.");
  Tile &tile = add(Tile::Kind::Product, elements);
  tile.start.width = elements.width;
  unsigned links = linksOfLastPiece(elements);
  bool turned = isTurned(elements);
  std::array<Matrix, 2> chains = {Matrix{{}, elements.width}, Matrix{{}, elements.width}};
  for (Expr element : elements.elements) {
    Chain chain = element ? unchain(terms, element, links, &tile.witnesses) : Chain{};
    for (unsigned side : {0, 1})
      chains[side].elements.push_back(chain.factors[side ^ turned]);
    tile.start.elements.push_back(chain.start);
  }
  chains[1] = chains[1].transposed();

  Matrix none{{},
              unsigned(elementsOf(terms, unchain(terms, specimen, links).factors[0],
                                  specimen->variant<Element>())
                           .first.size())};
  std::array<Matrix, 2> factors = {none, none}, lines = factors;
  for (unsigned side : {0, 1}) {
    Matrix dots = side ? elements.transposed() : elements;
    for (unsigned row = 0; row < dots.rows(); ++row) {
      if (!side && kind == Factors::Weights && llvm::none_of(dots.row(row), std::identity())) {
        for (Matrix *matrix : {&factors[side], &lines[side]})
          matrix->elements.resize(matrix->elements.size() + matrix->width);
        continue;
      }
      Expr factor = commonFactor(chains[side].row(row), dots.row(row), specimen);
      auto [own, itsLines] = elementsOf(terms, factor, specimen->variant<Element>());
      if (own.size() != factors[side].width)
        declineAt(factor, "irregular-product", "The sums of a product differ in length.");
      llvm::append_range(factors[side].elements, own);
      llvm::append_range(lines[side].elements, itsLines);
    }
  }

  // A sum has no order of its own, so it takes that of a factor in memory.
  std::optional<std::vector<unsigned>> order;
  for (bool mustBeEven : {true, false})
    for (const Matrix &factor : llvm::reverse(factors))
      for (unsigned row : {0U, factor.rows() - 1})
        order = order || !factor.at(row, 0)
                    ? order
                    : orderOf(terms.make(Opcode::List, 0, factor.row(row)), mustBeEven);
  // Values may be converted on their way, as from a cache in fp8.
  if (!order && kind >= Factors::Weights)
    for (Rewriter *spell : {&inBytes, &inRuns})
      for (const std::vector<Expr> &reads : readsBehind(factors[1].row(0), *spell))
        if (!order && reads.size() == factors[1].width)
          order = orderOf(terms.make(Opcode::List, 0, reads), /*mustBeEven=*/false);
  if (!order) {
    auto odd = std::ranges::find_if_not(factors[1].elements, isRead);
    Expr unwritten = nullptr;
    if (odd != factors[1].elements.end()) {
      unwritten = findFirst(*odd, Opcode::Undefined);
    } else {
      // This names a stray read, if there is one.
      auto reads = llvm::map_to_vector(factors[1].row(0),
                                       [&](Expr read) { return readOf(terms, read, "a factor"); });
      arrange(algebra, reads, 1, factors[1].at(0, 0)->width / 8, "a factor");
    }
    declineAt(unwritten ? unwritten : specimen, "irregular-product",
              "Neither factor of a product is a line of a tensor in global memory.");
  }
  for (unsigned side : {0, 1}) {
    // A size that isn't a power of two is padded with zeros.
    for (unsigned column = 0; order->size() < factors[side].width && column < factors[side].width;
         ++column)
      for (unsigned row = 0; !llvm::is_contained(*order, column) && row < factors[side].rows();
           ++row)
        if (Expr element = factors[side].at(row, column); element && !element->isConst(0))
          declineAt(element, "irregular-element", "Only some rows of a factor are padded.");
    Matrix factor = factors[side].withColumns(*order), itsLines = lines[side].withColumns(*order);
    auto takesProduct = [](Expr element) { return element && element->uses & UsesDot; };
    bool isComputed = kind == Factors::Weights ? llvm::any_of(factor.elements, takesProduct)
                                               : takesProduct(factor.elements.front());
    if (isComputed && !side && kind >= Factors::Weights)
      tile.draws = takeDraws(terms, factor);
    for (Expr &weight : factor.elements)
      if (isComputed && kind == Factors::Weights && weight) {
        weight = tile.draws.elements.empty() ? weight : readSigns(weight);
        weight =
            isAlways(weight, 0) ? terms.constant(0, weight->width) : withoutFills(terms, weight);
      }
    tile.inputs.push_back(&raiseUsedRows(factor, {{demand.stored[side], nullptr},
                                                  !isComputed || kind == Factors::Weights,
                                                  side ? "a second factor" : "a first factor",
                                                  &itsLines,
                                                  false,
                                                  side == 1}));
  }
  return tile;
}

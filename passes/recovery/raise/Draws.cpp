// Each bit of an element's row or key either moves its field among the words of one call of the
// generator, or adds something to the counters. Both are guessed from the elements that have only
// one such bit, and then checked on all.

#include "passes/recovery/raise/Draws.h"

#include "passes/recovery/symbolic/Mixing.h"
#include "passes/recovery/symbolic/Rewrite.h"

#include <numeric>

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

static bool isRandomField(Expr term) {
  std::optional<WordField> field = isRandom(term) ? fieldOf(term) : std::nullopt;
  return field && !(term->uses & (UsesData | UsesUndefined)) && field->word->op < Opcode::FAdd &&
         !field->word->is(Opcode::Pack);
}

/// What a draw is compared with may lie in either half of a register, and get there in many ways.
static Expr asPlainField(Terms &terms, Expr term) {
  std::optional<WordField> field = fieldOf(term);
  if (!field || term->width == 32)
    return term;
  Expr moved = terms.binary(Opcode::LShr, field->word, terms.constant(field->offset));
  return terms.make(Opcode::Trunc, term->width,
                    terms.both(moved, terms.constant(llvm::maxUIntN(field->bits))));
}

Matrix recovery::takeDraws(Terms &terms, Matrix &elements) {
  Matrix fields{{}, elements.width};
  for (auto [place, element] : llvm::enumerate(elements.elements)) {
    if (!element || !isRandom(element))
      continue;
    fields.elements.resize(elements.elements.size());
    Expr &field = fields.elements[place];
    Expr named = Rewriter(
        terms,
        [&](Expr part) -> Expr {
          field = field || !isRandomField(part) ? field : part;
          return part == field    ? terms.argument(Argument::Draw, part->width)
                 : isRandom(part) ? nullptr
                                  : part;
        },
        [&](Expr part) {
          return part->is(Opcode::FCmp) && isDrawn(part)
                     ? terms.remake(part, {part->arg(0), asPlainField(terms, part->arg(1))})
                     : part;
        })(element);
    if (isRandom(named))
      declineAt(element, "dropout", "A weight takes more than one pseudo-random number.");
    element = named;
  }
  return fields;
}

std::pair<Expr, Expr> recovery::splitDropped(Terms &terms, Expr weight) {
  if (weight->is(Opcode::FNarrow)) {
    auto [isKept, kept] = splitDropped(terms, weight->arg(0));
    return {isKept, terms.remake(weight, kept)};
  }
  for (unsigned arm : {1, 2})
    if (weight->is(Opcode::Select) && isDrawn(weight->arg(0)) && weight->arg(3 - arm)->isConst(0))
      return {arm == 1 ? weight->arg(0) : terms.negation(weight->arg(0)), weight->arg(arm)};
  return {nullptr, weight};
}

/// Whether an atom is the carry of an addition of words, and not a shift.
static bool isCarry(Algebra &algebra, Expr atom) {
  return atom->is(Opcode::High) && !algebra.congruent(atom->arg(0)).withoutConstant().over(2);
}

namespace {

class DrawFitter {
public:
  DrawFitter(Algebra &algebra, const Matrix &fields, const std::array<Poly, 2> &first)
      : mixing(algebra), algebra(algebra), terms(algebra.terms), fields(fields), first(first),
        sizes{fields.rows(), fields.width},
        specimen(*llvm::find_if(fields.elements, std::identity())) {}

  Draw fit() {
    demand(llvm::all_of(sizes, llvm::isPowerOf2_32));
    Draw draw{.bits = fieldAt(0).bits, .width = specimen->width};
    std::vector<size_t> wordPlaces = {0};
    for (unsigned axis : {1, 0})
      for (unsigned number = 0; 1U << number < sizes[axis]; ++number) {
        Bit bit{axis, number};
        auto distance = int32_t(fieldAt(placeOf(bit)).offset);
        if (!distance && !generalize({fieldAt(0).word, fieldAt(placeOf(bit)).word}, bit)) {
          distance = int32_t(32 * wordPlaces.size());
          for (size_t place : std::vector(wordPlaces))
            wordPlaces.push_back(place | placeOf(bit));
        }
        if (!distance) {
          counted.push_back(bit);
          continue;
        }
        demand(isAligned(axis, number + 1) && wordPlaces.size() <= mostWords);
        draw.distances[axis].resize(number);
        draw.distances[axis].push_back(distance);
      }
    for (size_t place : wordPlaces) {
      Specimens words = {fieldAt(place).word};
      for (Bit bit : counted)
        words.push_back(fieldAt(place | placeOf(bit)).word);
      demand(draw.words.emplace_back(generalize(words, counted)));
    }
    check(draw);
    return draw;
  }

private:
  static constexpr size_t mostWords = 8;

  /// Of the row or of the key.
  struct Bit {
    unsigned axis, number;
  };
  /// A term, and what it is where one more of some bits is set.
  using Specimens = llvm::SmallVector<Expr>;
  /// A number made of the bits of a position from `low` up to `high`, or from there on.
  struct Run {
    unsigned axis, low;
    std::optional<unsigned> high;
  };

  void demand(bool holds, Expr blamed = nullptr) const {
    if (!holds)
      declineAt(blamed ? blamed : specimen, "dropout",
                "The weights' pseudo-random bits are not one function of their row and key.");
  }

  size_t placeOf(Bit bit) const { return size_t{bit.axis ? 1 : fields.width} << bit.number; }
  bool isAligned(unsigned axis, unsigned bits) const {
    return first[axis].over(int64_t{1} << bits).has_value();
  }

  WordField fieldAt(size_t place) {
    demand(fields.elements[place]);
    WordField field = fieldOf(fields.elements[place]).value();
    field.word = mixing.plain(field.word);
    return field;
  }

  Poly atomOf(Run run) {
    Expr number =
        terms.binary(Opcode::AShr, terms.argument(run.axis ? Argument::Key : Argument::Row),
                     terms.constant(run.low));
    if (run.high)
      number = terms.binary(Opcode::And, number, terms.constant((1 << (*run.high - run.low)) - 1));
    runs.try_emplace(number, run);
    return Poly::atom(number);
  }

  /// `rest` plus what each bit of one axis adds, as a function of the absolute position. How that
  /// goes on beyond the tile is guessed so as to leave the least of the tile's own position.
  std::optional<Poly> alongAxis(unsigned axis, Poly rest, std::vector<Poly> steps, unsigned width) {
    auto reduced = [&](const Poly &poly) { return width == 32 ? poly.asWord() : poly; };
    std::optional<Poly> best;
    std::vector<Poly> beyond = {reduced(steps.back() * 2), 0};
    if (std::optional<Poly> tiles = first[axis].over(sizes[axis]); tiles && !tiles->isConstant()) {
      const Poly::Part &lead = tiles->parts().back();
      Poly &matched = beyond.emplace_back();
      for (const Poly::Part &part : rest.parts())
        if (std::optional<Monomial> factor = part.monomial.over(lead.monomial))
          matched += Poly(*factor, part.coefficient / lead.coefficient);
    }
    size_t fewest = SIZE_MAX;
    for (const Poly &next : beyond) {
      steps.resize(llvm::Log2_32(sizes[axis]));
      steps.push_back(next);
      Poly sum, remaining = rest;
      bool isValid = true;
      for (unsigned low = 0, high = 1; low < steps.size(); low = high++) {
        while (high < steps.size() && steps[high] == reduced(steps[high - 1] * 2))
          ++high;
        if (steps[low] == 0)
          continue;
        bool isLast = high == steps.size();
        isValid &= isAligned(axis, isLast ? low : high);
        sum += steps[low] * atomOf({axis, low, isLast ? std::nullopt : std::optional(high)});
        if (isLast && isValid)
          remaining = reduced(rest - steps[low] * first[axis].over(int64_t{1} << low).value());
      }
      if (isValid && remaining.parts().size() < fewest) {
        fewest = remaining.parts().size();
        best = reduced(remaining + sum);
      }
    }
    return best;
  }

  /// The upper word of a counter of 64 bits adds carries, each of which is a counter of its own.
  Expr generalizeCounter(std::vector<Poly> values, ArrayRef<Bit> bits, unsigned width) {
    std::map<std::pair<Poly, int64_t>, std::vector<Poly>> carries;
    for (Poly &value : values) {
      for (const Poly::Part &part : std::vector(value.parts())) {
        Expr atom = part.monomial.front();
        if (part.monomial.size() > 1 || !isCarry(algebra, atom))
          continue;
        const Poly &sum = algebra.congruent(atom->arg(0));
        carries[{sum.withoutConstant(), part.coefficient}].push_back(sum);
        value = value - Poly(part.monomial, part.coefficient);
      }
    }
    Poly sum = values.front();
    for (unsigned axis : {0, 1}) {
      std::vector<Poly> steps(llvm::Log2_32(sizes[axis]));
      for (auto [bit, value] : llvm::zip(bits, ArrayRef(values).drop_front()))
        if (Poly step = value - values.front(); bit.axis == axis)
          steps[bit.number] = width == 32 ? step.asWord() : step;
      std::optional<Poly> fit = alongAxis(axis, sum, steps, width);
      if (!fit)
        return nullptr;
      sum = *fit;
    }
    for (auto &[kind, sums] : carries) {
      Expr whole = sums.size() == values.size() ? generalizeCounter(sums, bits, 64) : nullptr;
      if (!whole)
        return nullptr;
      sum += Poly({terms.half(whole, 1)}, kind.second);
    }
    return algebra.toTerm(sum, width);
  }

  Expr generalizeAnew(const Specimens &own, ArrayRef<Bit> bits) {
    Expr model = own.front();
    if (llvm::all_of(own, isCounter)) {
      std::vector<Poly> values;
      for (Expr counter : own)
        values.push_back(algebra.congruent(counter));
      terms.origin = model->origin;
      return generalizeCounter(values, bits, 32);
    }
    bool isNest = model->is(Opcode::Xor) && model->width == 32;
    std::vector<Specimens> operands;
    for (Expr term : own) {
      Specimens list = isNest ? mixing.operandsOf(term) : Specimens(term->args());
      if (term->op != model->op || term->value != model->value || term->width != model->width ||
          isCounter(term) || (!operands.empty() && list.size() != operands.size()))
        return nullptr;
      operands.resize(list.size());
      for (auto [all, operand] : llvm::zip(operands, list))
        all.push_back(operand);
    }
    Specimens found;
    for (const Specimens &all : operands)
      if (!found.emplace_back(generalize(all, bits)))
        return nullptr;
    if (!isNest)
      return terms.remake(model, found);
    terms.origin = model->origin;
    llvm::sort(found, ById());
    return std::accumulate(found.begin() + 1, found.end(), found.front(),
                           [&](Expr a, Expr b) { return terms.binary(Opcode::Xor, a, b); });
  }

  /// Null unless the specimens differ in their counters alone.
  Expr generalize(const Specimens &own, ArrayRef<Bit> bits) {
    auto key = std::pair(terms.make(Opcode::List, 0, own), bits.size() == 1 ? placeOf(bits[0]) : 0);
    if (auto known = done.find(key); known != done.end())
      return known->second;
    Expr result = generalizeAnew(own, bits);
    return done[key] = result;
  }

  Rewriter placing(std::array<unsigned, 2> place) {
    return {terms, [this, place](Expr part) -> Expr {
              auto found = runs.find(part);
              if (found == runs.end())
                return part->uses & UsesArgument ? nullptr : part;
              auto [axis, low, high] = found->second;
              return high ? terms.constant((place[axis] & ((1 << *high) - 1)) >> low)
                          : algebra.toTerm(first[axis].over(int64_t{1} << low).value() +
                                           (place[axis] >> low));
            }};
  }

  void check(const Draw &draw) {
    std::map<std::array<unsigned, 2>, std::vector<Expr>> calls;
    for (auto [number, field] : llvm::enumerate(fields.elements)) {
      if (!field)
        continue;
      std::array place = {unsigned(number / fields.width), unsigned(number % fields.width)};
      unsigned position = 0;
      for (auto [own, distances] : llvm::zip(place, draw.distances))
        for (auto [bit, distance] : llvm::enumerate(distances))
          if (distance && own >> bit & 1) {
            position += distance;
            own ^= 1 << bit;
          }
      std::vector<Expr> &words = calls[place];
      if (words.empty()) {
        Rewriter placed = placing(place);
        for (Expr word : draw.words)
          words.push_back(mixing.plain(placed(word)));
      }
      WordField own = fieldAt(number);
      demand(own.bits == draw.bits && field->width == draw.width && position / 32 < words.size() &&
                 own.word == words[position / 32] && std::cmp_equal(own.offset, position % 32),
             field);
    }
  }

  Mixing mixing;
  Algebra &algebra;
  Terms &terms;
  const Matrix &fields;
  const std::array<Poly, 2> &first;
  std::array<unsigned, 2> sizes;
  Expr specimen;
  /// The bits that go into the counters.
  std::vector<Bit> counted;
  llvm::DenseMap<Expr, Run> runs;
  llvm::DenseMap<std::pair<Expr, size_t>, Expr> done;
};

} // namespace

Draw recovery::fitDraw(Algebra &algebra, const Matrix &fields, const std::array<Poly, 2> &first) {
  return DrawFitter(algebra, fields, first).fit();
}

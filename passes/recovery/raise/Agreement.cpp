#include "passes/recovery/raise/Agreement.h"

#include "passes/recovery/raise/Integers.h"
#include "passes/recovery/raise/Spelling.h"
#include "support/Error.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <ranges>

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

void recovery::declineAt(Expr term, const std::string &cause, const std::string &sentence) {
  if (!term->is(Opcode::Undefined))
    throw Decline(cause, sentence, term->origin);
  switch (reasonOf(term)) {
  case Undefined::UnwrittenShared:
    throw Decline("unwritten-shared", "An output depends on shared memory that nothing wrote.",
                  term->origin);
  case Undefined::RacingShared:
    throw Decline("shared-race", "An output depends on shared memory that is still being written.",
                  term->origin);
  case Undefined::EarlierTile:
    throw Decline("loop-shape", "A block's tile depends on the one that it made before.",
                  term->origin);
  case Undefined::Register:
    break;
  }
  throw Decline("undefined-value", "An output depends on a register that nothing wrote.",
                term->origin);
}

Affine recovery::fitAffine(ArrayRef<int64_t> values, size_t columns,
                           llvm::function_ref<void(size_t)> reject) {
  auto usualStep = [&](size_t distance, bool withinRow) -> int64_t {
    std::vector<int64_t> steps;
    for (size_t i = distance; i < values.size(); ++i)
      if (!withinRow || i % columns)
        steps.push_back(values[i] - values[i - distance]);
    return steps.empty() ? 0 : steps[mostCommon<int64_t>(steps)];
  };
  Affine fit{usualStep(columns, false), usualStep(1, true)};
  std::vector<int64_t> rests;
  for (auto [i, value] : llvm::enumerate(values))
    rests.push_back(value - fit.perRow * (i / columns) - fit.perColumn * (i % columns));
  int64_t rest = rests[mostCommon<int64_t>(rests)];
  for (auto [i, own] : llvm::enumerate(rests))
    if (own != rest)
      reject(i);
  fit.rest = rest;
  return fit;
}

Matrix Matrix::transposed() const {
  Matrix turned{{}, rows()};
  turned.elements.reserve(elements.size());
  for (unsigned column = 0; column < width; ++column)
    for (unsigned row = 0; row < turned.width; ++row)
      turned.elements.push_back(at(row, column));
  return turned;
}

Matrix Matrix::withColumns(ArrayRef<unsigned> columns) const {
  Matrix chosen{{}, static_cast<unsigned>(columns.size())};
  for (unsigned row = 0; row < rows(); ++row)
    for (unsigned column : columns)
      chosen.elements.push_back(at(row, column));
  return chosen;
}

Area Area::varying() const {
  Area part{.rowGroup = rowGroup};
  llvm::copy_if(inequalities, std::back_inserter(part.inequalities),
                [](const Affine &bound) { return bound.perRow || bound.perColumn; });
  return part;
}

Poly Area::lineOf(Algebra &algebra, const Poly &row) const {
  if (rowGroup == 1)
    return row;
  Terms &terms = algebra.terms;
  bool shifts = llvm::isPowerOf2_32(rowGroup);
  return algebra.congruent(
      terms.binary(shifts ? Opcode::AShr : Opcode::SDiv, algebra.toTerm(row),
                   terms.constant(shifts ? llvm::Log2_32(rowGroup) : rowGroup)));
}

Expr Area::contains(Algebra &algebra, const Poly &row, const Poly &column) const {
  Terms &terms = algebra.terms;
  Expr all = terms.truth(true);
  for (Expr other : others)
    all = terms.both(all, other);
  for (const Affine &inequality : inequalities)
    all = terms.both(all, terms.less(terms.constant(-1),
                                     algebra.toTerm(inequality.at(lineOf(algebra, row), column))));
  return all;
}

/// A compiler that knows a size to be a multiple of 16 tests any one of 16 neighbours for them all.
/// The bound that is the same as `size + constants >= 0` for such a size, if there is one.
static std::optional<Affine> fitGrouped(Algebra &algebra, const Poly &size,
                                        ArrayRef<int64_t> constants, size_t columns) {
  // A count of steps is no size.
  if (llvm::any_of(size.parts(), [](const Poly::Part &part) {
        return part.coefficient % 16 &&
               (part.monomial.front()->is(Opcode::SDiv) || part.monomial.uses() & UsesIteration);
      }))
    return std::nullopt;
  for (int64_t group : {2, 4, 8, 16}) {
    auto groupOf = [&](int64_t constant) { return constant & -group; };
    auto slopeTo = [&](size_t last, size_t count) {
      int64_t span = groupOf(constants[last]) - groupOf(constants.front());
      return !span ? 0 : (span + (span < 0 ? -group : group)) / static_cast<int64_t>(count);
    };
    Affine fit{slopeTo(constants.size() - columns, constants.size() / columns),
               slopeTo(columns - 1, columns)};
    int64_t first = groupOf(constants.front()) + (fit.perRow + fit.perColumn < 0 ? group - 1 : 0);
    fit.rest = first;
    auto agrees = [&](int64_t i) {
      auto [row, column] = std::div(i, static_cast<int64_t>(columns));
      return groupOf(constants[i]) == groupOf(first + fit.perRow * row + fit.perColumn * column);
    };
    if (std::ranges::all_of(std::views::iota(int64_t{0}, std::ssize(constants)), agrees) &&
        algebra.assumeMultiple(size, group))
      return fit;
  }
  return std::nullopt;
}

Area recovery::fitArea(Algebra &algebra, ArrayRef<Expr> conditions, size_t columns,
                       ArrayRef<Expr> sources, const Poly &whole, const std::string &what) {
  auto reject = [&](size_t i) {
    Expr comparison = negated(conditions[i]) ? negated(conditions[i]) : conditions[i];
    declineAt(comparison->is(Opcode::Const) ? sources[i] : comparison, "irregular-condition",
              "One element's condition doesn't fit the rest of " + what + ".");
  };
  // Conditions of one kind differ only in their constants.
  using Kind = std::pair<std::vector<Poly>, std::vector<uint32_t>>;
  std::map<Kind, size_t> kinds;
  std::unordered_map<Expr, std::pair<Conjunction, size_t>> forms;
  std::vector<size_t> kindOf;
  for (Expr condition : conditions) {
    auto [entry, isNew] = forms.try_emplace(condition);
    auto &[form, number] = entry->second;
    if (isNew) {
      if (condition->uses & (UsesData | UsesUndefined))
        declineAt(condition, "irregular-condition", "Tensor data decides " + what + ".");
      form = toConjunction(algebra, condition, &whole);
      Kind kind;
      llvm::append_range(kind.first, llvm::make_first_range(form.inequalities));
      llvm::transform(form.others, std::back_inserter(kind.second), [](Expr e) { return e->id; });
      number = kinds.try_emplace(std::move(kind), kinds.size()).first->second;
    }
    kindOf.push_back(number);
  }
  size_t usual = mostCommon<size_t>(kindOf);
  for (auto [i, kind] : llvm::enumerate(kindOf))
    if (kind != kindOf[usual])
      reject(i);

  const Conjunction &model = forms.at(conditions[usual]).first;
  Area area{{}, model.others};
  for (auto [position, variable] : llvm::enumerate(llvm::make_first_range(model.inequalities))) {
    std::vector<int64_t> constants;
    for (Expr condition : conditions)
      constants.push_back(
          std::next(forms.at(condition).first.inequalities.begin(), position)->second);
    if (Poly slack = variable + std::ranges::min(constants);
        algebra.range(slack).high <= INT32_MAX && algebra.rangeAtAnySize(slack).low >= 0)
      continue;
    std::optional<size_t> odd;
    std::optional<Affine> fit =
        fitAffine(constants, columns, [&](size_t i) { odd = odd.value_or(i); });
    if (odd)
      fit = fitGrouped(algebra, variable, constants, columns);
    if (!fit)
      reject(odd.value());
    area.inequalities.push_back(fit.value());
    area.inequalities.back().rest += variable;
  }
  return area;
}

static bool isCode(Expr term) { return term->is(Opcode::LShr) && term->arg(1)->is(Opcode::List); }

/// Those that `element` takes out of words, in the order of the words' inputs.
static llvm::SmallVector<Expr> codesIn(Expr element, ArrayRef<Function::Input> inputs) {
  llvm::SmallVector<Expr> codes;
  auto inputOf = [&](Expr part) { return std::ranges::find(inputs, part, &Function::Input::term); };
  walk(element, [&](Expr part) {
    if (!(part->uses & UsesLoad) || part->is(Opcode::Dot) || part->is(Opcode::Load) ||
        inputOf(part) != inputs.end())
      return Visit::Skip;
    if (isCode(part))
      codes.push_back(part);
    return Visit::Descend;
  });
  std::ranges::stable_sort(codes, {}, [&](Expr code) { return inputOf(code->arg(0)); });
  return codes;
}

Expr Function::abstract(Expr element, ArrayRef<Input> inputs, std::vector<int64_t> &constants,
                        llvm::DenseMap<Expr, Expr> *sources) {
  Terms &terms = algebra.terms;
  // An integer on its way into a float may depend on the element's place. Its constant part
  // becomes a slot, so that the shapes of all elements are equal.
  auto slotted = [&](Expr integer) {
    const Poly &poly = algebra.congruent(integer);
    Expr slot =
        terms.leaf(Opcode::Argument, static_cast<uint64_t>(Argument::FirstSlot) + constants.size());
    constants.push_back(poly.constant());
    return terms.binary(Opcode::Add, algebra.toTerm(poly.withoutConstant()), slot);
  };
  Rewriter rewrite(terms, [&](Expr part) -> Expr {
    for (const Input &input : inputs)
      if (input.term == part)
        return terms.argument(input.stands, part->width);
    // A compiler fuses the multiplication that ends an input into the addition that takes it.
    for (const Input &input : inputs)
      if (input.stands == Argument::Score && input.term->is(Opcode::FMul) &&
          part->is(Opcode::FFma) && part->args().drop_back() == input.term->args()) {
        witnesses.insert(part->origin);
        Expr addend = rewrite(part->arg(2));
        terms.origin = part->origin;
        return terms.make(Opcode::FAdd, 32, {terms.argument(input.stands), addend}, part->value);
      }
    // Each code has a slot of its own, also where two lie at the same place in their words.
    if (isCode(part)) {
      Expr word = rewrite(part->arg(0));
      return terms.remake(part, {word, slotted(part->arg(1)->arg(0))});
    }
    auto isIndex = [&] {
      return !(part->uses & (UsesData | UsesUndefined)) &&
             (!(part->uses & UsesLoad) || !walk(part, [&](Expr inner) {
               bool isInput = std::ranges::count(inputs, inner, &Input::term);
               return isInput ? Visit::Stop : Visit::Descend;
             }));
    };
    if (part->is(Opcode::Dot) || part->is(Opcode::Load) || part->args().empty() ||
        (part->is(Opcode::FToI) && isIndex()))
      return part;
    if (part->uses & UsesData || part->is(Opcode::FNarrow))
      witnesses.insert(part->origin);
    Expr shape = nullptr;
    if (part->is(Opcode::IToF) && isIndex()) {
      Expr integer = algebra.canonical(part->arg(0));
      shape = terms.remake(part, integer->is(Opcode::Abs)
                                     ? terms.remake(integer, slotted(integer->arg(0)))
                                     : slotted(integer));
    } else {
      shape = terms.remake(part, llvm::map_to_vector(part->args(), std::ref(rewrite)));
    }
    if (sources)
      sources->try_emplace(shape, part);
    return shape;
  });
  // The order of a sum's operands differs among elements, so it must not number the slots.
  for (Expr code : codesIn(element, inputs))
    rewrite(code);
  Expr shape = rewrite(element);
  return shape->uses & (UsesData | UsesUndefined) ? prune(terms, shape) : shape;
}

void Function::add(Expr element, ArrayRef<Input> inputs) {
  elements.push_back(element);
  inputsOf.emplace_back(inputs);
  shapes.push_back(abstract(element, inputs, constantsOf.emplace_back(), nullptr));
}

/// Blames the innermost operation of the element that the usual shape doesn't have.
void Function::declineOdd(size_t element, Expr usual) {
  llvm::DenseMap<Expr, Expr> sources;
  std::vector<int64_t> constants;
  Expr odd = abstract(elements[element], inputsOf[element], constants, &sources);
  llvm::DenseSet<Expr> expected;
  walk(usual, [&](Expr part) {
    expected.insert(part);
    return part->is(Opcode::Dot) ? Visit::Skip : Visit::Descend;
  });
  // A wrong operand is not at fault; the instruction that takes it is.
  for (;;) {
    const Expr *inner = llvm::find_if(odd->args(), [&](Expr arg) {
      return arg->is(Opcode::Undefined) ||
             (arg->uses & UsesArgument && sources.count(arg) && !expected.count(arg));
    });
    if (inner == odd->args().end())
      break;
    odd = *inner;
  }
  declineAt(sources.lookup_or(odd, odd->is(Opcode::Undefined) ? odd : elements[element]),
            "irregular-element", "One element of " + what + " is computed unlike the rest.");
}

std::optional<Expr> Function::finishUnfused(size_t columns) {
  Rewriter unfuse = unfusing(algebra.terms);
  llvm::transform(shapes, shapes.begin(), std::ref(unfuse));
  return llvm::all_equal(shapes) ? std::optional(finish(columns)) : std::nullopt;
}

Expr Function::finish(size_t columns) {
  Terms &terms = algebra.terms;
  Poly row = Poly::atom(terms.argument(Argument::Row)),
       column = Poly::atom(terms.argument(Argument::Key));
  size_t usual = mostCommon<Expr, ById>(shapes);
  Expr shape = shapes[usual];
  for (auto [i, own] : llvm::enumerate(shapes))
    if (own != shape || constantsOf[i].size() != constantsOf[usual].size())
      declineOdd(i, shape);
  if (shape->uses & (UsesData | UsesUndefined)) {
    auto isStray = [](Expr part) {
      return part->is(Opcode::Dot) || part->is(Opcode::Carried) || part->is(Opcode::Undefined);
    };
    Expr reader = walk(shape, [&](Expr part) {
      return isStray(part) || llvm::any_of(part->args(), isStray) ? Visit::Stop : Visit::Descend;
    });
    const Expr *unwritten =
        llvm::find_if(reader->args(), [](Expr e) { return e->is(Opcode::Undefined); });
    declineAt(unwritten == reader->args().end() ? reader : *unwritten, "irregular-element",
              "A value from another element or step enters " + what + ".");
  }
  for (size_t slot = 0; slot < constantsOf[usual].size(); ++slot) {
    auto constants = llvm::map_to_vector(constantsOf, [&](const auto &own) { return own[slot]; });
    std::optional<Poly> fit = fitIntegers(algebra, constants, columns);
    if (!fit)
      fit = fitAffine(constants, columns, [&](size_t i) {
              declineAt(findFirst(elements[i], Opcode::IToF), "irregular-element",
                        "One element of " + what + " uses an index unlike the rest.");
            }).at(row, column);
    Expr placeholder =
        terms.leaf(Opcode::Argument, static_cast<uint64_t>(Argument::FirstSlot) + slot);
    Expr sum = walk(shape, [&](Expr part) {
      bool isSum = part->is(Opcode::Add) && llvm::is_contained(part->args(), placeholder);
      return isSum || part == placeholder ? Visit::Stop : Visit::Descend;
    });
    if (sum)
      shape = replace(terms, shape, sum,
                      algebra.toTerm(algebra.congruent(sum) - Poly::atom(placeholder) + *fit));
  }
  return shape;
}

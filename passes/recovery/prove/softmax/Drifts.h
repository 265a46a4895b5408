// How a function of a row's state changes if its weights are made relative to another number.
#pragma once

#include "passes/recovery/prove/scores/Reals.h"
#include "passes/recovery/prove/softmax/Powers.h"

#include <cmath>
#include <functional>

namespace resass::recovery {

/// What happens to a term when the maximum grows by d, and the sums shrink to match. It grows by
/// `rate * d`, or is multiplied by 2 to that power.
struct Drift {
  Powers rate;
  bool isFactor = false;

  bool isNone() const { return rate.constant == 0; }
  bool mayBe(bool factor) const { return isNone() || isFactor == factor; }
  Drift operator-() const {
    Drift opposite = *this;
    opposite.rate.constant = -rate.constant;
    return opposite;
  }
};

class Drifts {
public:
  /// Empty for a term that changes in any other way.
  using Result = std::optional<Drift>;

  /// `scale` is the exponents' c. With `isDivided`, the accumulators are over the sum already.
  Drifts(Terms &terms, const RealPoly &scale, bool isDivided) : none{Powers(terms.constant(0))} {
    Drift max{Powers(terms.constant(floatOne))}, sum{max.rate, true};
    sum.rate.constant = -scale.begin()->second;
    for (Expr factor : scale.begin()->first)
      sum.rate.multiply(Powers(factor));
    known = {{terms.argument(Argument::Max), max},
             {terms.argument(Argument::Sum), sum},
             {terms.argument(Argument::Output), isDivided ? none : sum}};
  }

  Result of(Expr term) {
    if (!(term->uses & UsesArgument))
      return none;
    if (auto found = known.find(term); found != known.end())
      return found->second;
    llvm::SmallVector<Drift, 3> args;
    for (Expr arg : term->args()) {
      Result own = of(arg);
      if (!own)
        return std::nullopt;
      args.push_back(*own);
    }
    return known[term] =
               llvm::all_of(args, std::mem_fn(&Drift::isNone)) ? none : combine(term, args);
  }

private:
  static Result addRates(Drift a, const Drift &b, bool isFactor) {
    if (!a.mayBe(isFactor) || !b.mayBe(isFactor))
      return std::nullopt;
    if (a.isNone() || b.isNone())
      return a.isNone() ? b : a;
    if (a.rate.factors != b.rate.factors || a.rate.scalings != b.rate.scalings)
      return std::nullopt;
    double total = a.rate.constant + b.rate.constant;
    a.rate.constant = std::abs(total) <= roundingSlack * std::abs(b.rate.constant) ? 0 : total;
    return a;
  }

  static Result common(const Drift &a, const Drift &b) {
    Result difference = addRates(a, -b, a.isFactor);
    return difference && difference->isNone() ? Result(a) : std::nullopt;
  }

  static Result ofSum(const Drift &a, const Drift &b) {
    return a.mayBe(false) ? addRates(a, b, false) : common(a, b);
  }

  static Result ofProduct(Expr term, llvm::ArrayRef<Drift> args) {
    for (unsigned i = 0; i < 2; ++i)
      if (!args[i].mayBe(true) && args[1 - i].isNone())
        return Drift{Powers(term->arg(1 - i)).multiply(args[i].rate)};
    return addRates(args[0], args[1], true);
  }

  static Result combine(Expr term, llvm::ArrayRef<Drift> args) {
    const Drift &first = args.front();
    switch (term->op) {
    case Opcode::FNeg:
      return first.isFactor ? first : -first;
    case Opcode::FAdd:
      return ofSum(first, args[1]);
    case Opcode::FMul:
      return ofProduct(term, args);
    case Opcode::FFma:
      if (Result product = ofProduct(term, args))
        return ofSum(*product, args[2]);
      return std::nullopt;
    case Opcode::Select:
      for (unsigned arm : {1, 2})
        if (term->arg(arm)->isConst(0) && args[3 - arm].isFactor)
          return args[3 - arm];
      return common(args[1], args[2]);
    case Opcode::FApprox:
      if (first.isFactor && term->value >> variantShift == rcpVariant)
        return -first;
      if (first.isFactor ? isLogarithm(term) : isPowerOfTwo(term))
        return Drift{first.rate, !first.isFactor};
      return std::nullopt;
    default:
      return std::nullopt;
    }
  }

  Drift none;
  std::map<Expr, Result, ById> known;
};

} // namespace resass::recovery

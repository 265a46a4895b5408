#include "passes/recovery/prove/softmax/Powers.h"

#include "passes/recovery/prove/scores/Reals.h"

#include <bit>
#include <cmath>

using namespace resass;
using namespace resass::recovery;

Powers::Powers(Expr term) {
  if (term->is(Opcode::Const)) {
    constant = std::bit_cast<float>(static_cast<uint32_t>(term->value));
  } else if (term->is(Opcode::FMul) && term->width == 32) {
    multiply(Powers(term->arg(0))).multiply(Powers(term->arg(1)));
  } else if (term->is(Opcode::FApprox) && term->value >> variantShift == rcpVariant) {
    multiply(Powers(term->arg(0)), -1);
  } else if (term->is(Opcode::Select)) {
    Powers ratio(term->arg(1)), other(term->arg(2));
    ratio.multiply(other, -1);
    if (ratio.factors.empty() && ratio.scalings.empty() && std::isnormal(ratio.constant)) {
      ratio.scalings[term->arg(0)] = std::exchange(ratio.constant, 1);
      multiply(ratio).multiply(other);
    } else {
      factors[term] = 1;
    }
  } else {
    factors[term] = 1;
  }
}

Powers &Powers::multiply(const Powers &other, int power) {
  constant *= std::pow(other.constant, power);
  for (auto [factor, own] : other.factors)
    factors[factor] += own * power;
  for (auto [condition, scale] : other.scalings)
    scalings.try_emplace(condition, 1).first->second *= std::pow(scale, power);
  std::erase_if(factors, [](const auto &factor) { return factor.second == 0; });
  std::erase_if(scalings, [](const auto &scaling) { return scaling.second == 1; });
  return *this;
}

/// Whether `value` is `multiple * log2(x)` from `low` to twice that.
static bool fitsLogarithm(const RealPoly &value, Expr x, double low, double multiple) {
  // A polynomial of so low a degree can't stray between so many points.
  constexpr unsigned highestDegree = 16, points = 1024;
  for (const Monomial &monomial : llvm::make_first_range(value))
    if (monomial.size() > highestDegree || llvm::count(monomial, x) != std::ssize(monomial))
      return false;
  for (unsigned point = 0; point <= points; ++point) {
    double at = low + low * point / points, error = -multiple * std::log2(at);
    for (const auto &[monomial, coefficient] : value)
      error += coefficient * std::pow(at, monomial.size());
    if (!(std::abs(error) <= roundingSlack * std::abs(multiple)))
      return false;
  }
  return true;
}

Expr recovery::withPlainLogarithm(Algebra &algebra, Expr term,
                                  llvm::function_ref<bool(Expr)> isPositive) {
  if (term->width != 32 || (!term->is(Opcode::FAdd) && !term->is(Opcode::FFma)))
    return term;
  RealPoly value = realValue(term);
  auto linearIn = [&](Opcode op) {
    return llvm::find_if(value, [&](const auto &part) {
      return part.first.size() == 1 && part.first.front()->is(op);
    });
  };
  auto exponentPart = linearIn(Opcode::IToF), mantissaPart = linearIn(Opcode::Sub);
  if (exponentPart == value.end() || mantissaPart == value.end())
    return term;
  // On the bits, with `high = (x - low) & -unit`, the mantissa `x - high` is from `low` to twice
  // that.
  constexpr uint32_t unit = 1 << 23;
  Expr exponent = exponentPart->first.front(), mantissa = mantissaPart->first.front();
  Expr x = mantissa->arg(0), high = mantissa->arg(1);
  if (!isPositive(x) || !high->is(Opcode::And) || !high->arg(1)->isConst(-unit))
    return term;
  Poly start = algebra.congruent(x);
  start = (start - algebra.congruent(high->arg(0))).asWord();
  auto multiple = static_cast<float>(exponentPart->second * unit);
  value.erase(exponentPart);
  if (!start.isConstant() || start.constant() < floatHalf || start.constant() > floatOne ||
      !(exponent->value & signedBit) || exponent->arg(0)->width != 32 ||
      !algebra.equal(exponent->arg(0), high) ||
      !fitsLogarithm(value, mantissa, std::bit_cast<float>(static_cast<uint32_t>(start.constant())),
                     multiple))
    return term;
  Terms &terms = algebra.terms;
  return terms.binary(Opcode::FMul, terms.make(Opcode::FApprox, 32, x, lg2Variant << variantShift),
                      terms.constant(std::bit_cast<uint32_t>(multiple)));
}

#include "passes/recovery/prove/softmax/Powers.h"

#include <bit>
#include <cmath>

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

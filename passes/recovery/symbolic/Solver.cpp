#include "passes/recovery/symbolic/Solver.h"

#include "passes/recovery/symbolic/Rewrite.h"
#include "support/Error.h"

#include <chrono>
#include <map>
#include <numeric>
#include <z3++.h>

using namespace resass::recovery;

static constexpr unsigned effortLimit = 20'000'000;
/// Z3 doesn't count the work on huge coefficients as effort.
static constexpr std::chrono::milliseconds timeLimit{30'000};

class Solver::Translator {
public:
  explicit Translator(Algebra &algebra) : algebra(algebra) {}

  bool isImpossible(Expr term) {
    // Limits are only ever added, so a proof stays one.
    if (impossible.contains(term))
      return true;
    conditions.clear();
    monomials.clear();
    unknowns.clear();
    names = 0;
    z3::expr_vector facts(context);
    facts.push_back(condition(term));
    // Last, because translating may have added limits.
    for (auto &[product, variable] : unknowns) {
      Range values = algebra.rangeAtAnySize(Poly(product, 1));
      if (product.size() > 1 && !values.within(INT32_MIN, INT32_MAX))
        continue;
      facts.push_back(variable >= number(static_cast<int64_t>(values.low)) &&
                      variable <= number(static_cast<int64_t>(values.high)));
    }
    // Many terms give one formula, as where each thread spells a condition in its own way.
    z3::expr question = z3::mk_and(facts);
    auto known = answers.find(question.id());
    if (known == answers.end())
      known = answers.try_emplace(question.id(), question, contradict(facts, term->origin)).first;
    if (known->second.second)
      impossible.insert(term);
    return known->second.second;
  }

private:
  bool contradict(const z3::expr_vector &facts, uint32_t origin) {
    z3::solver solver(context, z3::solver::simple());
    solver.set("rlimit", effortLimit);
    // These cuts take most of the time where sizes are divided, and decide nothing more.
    solver.set("arith.enable_hnf", false);
    solver.set("timeout", static_cast<unsigned>(timeLimit.count()));
    solver.add(facts);
    auto begin = std::chrono::steady_clock::now();
    z3::check_result result = solver.check();
    // Going on without the answer would make the output depend on the machine's speed.
    if (result == z3::unknown && std::chrono::steady_clock::now() - begin >= timeLimit)
      throw resass::Decline("too-large", "A condition on the sizes is too hard to decide.", origin);
    return result == z3::unsat;
  }

  z3::expr number(int64_t value) { return context.int_val(value); }

  z3::expr fresh(const z3::sort &sort) {
    return context.constant(context.int_symbol(static_cast<int>(names++)), sort);
  }

  z3::expr condition(Expr term) {
    if (auto known = conditions.find(term); known != conditions.end())
      return known->second;
    return conditions.emplace(term, translateCondition(term)).first->second;
  }

  z3::expr translateCondition(Expr term) {
    auto operand = [&](unsigned i) { return condition(term->arg(i)); };
    bool onWords = !term->args().empty() && term->arg(0)->width == 32;
    switch (term->op) {
    case Opcode::Const:
      return context.bool_val(term->value != 0);
    case Opcode::And:
      return operand(0) && operand(1);
    case Opcode::Or:
      return operand(0) || operand(1);
    case Opcode::Xor:
      return operand(0) != operand(1);
    case Opcode::Select:
      return z3::ite(operand(0), operand(1), operand(2));
    default:
      break;
    }
    if (onWords && term->is(Opcode::Eq))
      return value(term->arg(0)) == value(term->arg(1));
    if (onWords && term->is(Opcode::SLt))
      return value(term->arg(0)) < value(term->arg(1));
    if (onWords && term->is(Opcode::ULt))
      return unsignedValue(term->arg(0)) < unsignedValue(term->arg(1));
    return fresh(context.bool_sort());
  }

  z3::expr value(Expr term) { return polynomial(algebra.value(term), 1); }

  z3::expr unsignedValue(Expr term) {
    z3::expr word = value(term);
    return z3::ite(word < 0, word + number(int64_t{1} << 32), word);
  }

  z3::expr polynomial(const Poly &poly, int64_t divisor) {
    z3::expr sum = number(poly.constant() / divisor);
    for (const Poly::Part &part : poly.parts())
      sum = sum + number(part.coefficient / divisor) * monomial(part.monomial);
    return sum;
  }

  z3::expr monomial(const Monomial &product) {
    if (auto known = monomials.find(product); known != monomials.end())
      return known->second;
    return monomials.emplace(product, translateMonomial(product)).first->second;
  }

  z3::expr translateMonomial(const Monomial &product) {
    for (Expr factor : product)
      if (factor->width == 1)
        return z3::ite(condition(factor), monomial(*product.over({factor})), number(0));
    if (product.size() == 1)
      return atom(product.front());
    return product.empty() ? number(1) : unknown(product);
  }

  z3::expr unknown(const Monomial &product) {
    return unknowns.emplace(product, fresh(context.int_sort())).first->second;
  }

  z3::expr atom(Expr term) {
    auto operand = [&](unsigned i) { return value(term->arg(i)); };
    if (term->width == 32 && !picksQuotient(term)) {
      if (term->is(Opcode::SMin))
        return z3::min(operand(0), operand(1));
      if (term->is(Opcode::SMax))
        return z3::max(operand(0), operand(1));
      if (term->is(Opcode::UMin) && algebra.range(term).low == 0)
        return z3::min(unsignedValue(term->arg(0)), unsignedValue(term->arg(1)));
      if (term->is(Opcode::Abs) && algebra.range(term).low == 0)
        return z3::abs(operand(0));
      if (halvesParameter(term))
        return unsignedValue(term->arg(0)) / 2;
      if (term->is(Opcode::Select))
        return z3::ite(condition(term->arg(0)), operand(1), operand(2));
      if (term->is(Opcode::SDiv) && term->arg(1)->is(Opcode::Const)) {
        z3::expr dividend = operand(0), divisor = operand(1);
        return z3::ite(dividend >= 0, dividend / divisor, -(-dividend / divisor));
      }
      if (term->is(Opcode::High) && algebra.range(term).within(-(1 << 30), 1 << 30)) {
        const Poly &whole = algebra.congruent(term->arg(0));
        int64_t common = std::gcd(int64_t{1} << 32, whole.constant());
        for (const Poly::Part &part : whole.parts())
          common = std::gcd(common, part.coefficient);
        return polynomial(whole, common) / number((int64_t{1} << 32) / common);
      }
    }
    return unknown({term});
  }

  Algebra &algebra;
  z3::context context;
  unsigned names = 0;
  std::set<Expr, ById> impossible;
  /// By Z3's number for a formula, which stays its own as long as the formula is kept.
  std::map<unsigned, std::pair<z3::expr, bool>> answers;
  std::map<Expr, z3::expr, ById> conditions;
  std::map<Monomial, z3::expr> monomials, unknowns;
};

Solver::Solver(Algebra &algebra)
    : algebra(algebra), translator(std::make_unique<Translator>(algebra)) {}

Solver::~Solver() = default;

bool Solver::proves(Expr given, Expr claim) {
  Expr exception = algebra.terms.both(given, algebra.terms.negation(claim));
  return exception->isConst(0) || translator->isImpossible(exception);
}

Expr Solver::decide(Expr given, Expr condition) {
  for (bool holds : {true, false})
    if (proves(given, holds ? condition : algebra.terms.negation(condition)))
      return algebra.terms.truth(holds);
  return nullptr;
}

Expr Solver::simplify(Expr given, Expr term) {
  Terms &terms = algebra.terms;
  if (Expr zero = terms.constant(0); proves(given, terms.equal(term, zero)))
    return zero;
  Rewriter rewrite(terms, [&](Expr part) -> Expr {
    if (part->is(Opcode::Load) || part->uses & UsesFloat)
      return part;
    if (!part->is(Opcode::SMin) && !part->is(Opcode::SMax))
      return nullptr;
    for (unsigned i : {0, 1}) {
      Expr kept = part->arg(i), other = part->arg(1 - i);
      Expr loses = part->is(Opcode::SMin) ? terms.less(other, kept) : terms.less(kept, other);
      if (proves(given, terms.negation(loses)))
        return rewrite(kept);
    }
    return nullptr;
  });
  return algebra.canonical(rewrite(term));
}

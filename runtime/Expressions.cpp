// The C API's expressions. No exception leaves it.

#include "runtime/Failure.h"
#include "runtime/sidecar/ExprText.h"

#include <bitset>
#include <memory>
#include <stdexcept>

using namespace resass::sidecar;
using resass::runtime::fail;
using resass::runtime::failOnNull;

static_assert(RESASS_MOST_READS >= ExprPool::maxNodes);

struct ResassExpressions {
  ExprPool pool;
  ExprParser parser{pool};
};

namespace {

/// Lists the reads of parameters below one expression.
class ReadFinder {
public:
  ReadFinder(const ExprPool &pool, ResassReads &reads) : pool(pool), reads(reads) {
    reads.count = 0;
  }

  void addAll(Expr expr, bool withConditions) {
    const ExprNode &node = pool[expr];
    if (enter(expr) && (withConditions || node.width > 1))
      for (Expr operand : std::span(node.operands).first(operandCount(node.op)))
        addAll(operand, withConditions);
  }

  /// Returns whether `expr` is defined. If it isn't, no later read could change that.
  bool addUsed(Expr expr, const ExprValues &values) {
    const ExprNode &node = pool[expr];
    auto [first, second, third] = node.operands;
    unsigned count = operandCount(node.op);
    if (enter(expr) && count > 0 && addUsed(first, values) && count > 1)
      addUsed(node.op == Op::Select && !values.holds(first) ? third : second, values);
    return values[expr].has_value();
  }

private:
  bool enter(Expr expr) {
    if (seen[expr.index])
      return false;
    seen[expr.index] = true;
    if (pool[expr].op == Op::Param)
      reads.offsets[reads.count++] = pool[expr].immediate;
    return true;
  }

  const ExprPool &pool;
  ResassReads &reads;
  std::bitset<ExprPool::maxNodes> seen;
};

LaunchInputs inputsOf(const ResassLaunch &launch, unsigned smCount) {
  return {std::to_array(launch.grid), std::to_array(launch.block),
          std::span(static_cast<const uint8_t *>(launch.params), launch.paramBytes), smCount};
}

int64_t numberOf(uint64_t bits, unsigned width) {
  return width == 1 ? static_cast<int64_t>(bits) : signedValue(bits, width);
}

template <typename Action>
ResassStatus reportingErrors(Action action) {
  try {
    return action();
  } catch (const std::bad_alloc &) {
    return fail(RESASS_OUT_OF_MEMORY, "out of memory while reading an expression");
  } catch (const std::exception &error) {
    return fail(RESASS_BAD_ARGUMENT, "%s", error.what());
  }
}

} // namespace

ResassStatus resass_new_expressions(const char *const *definitions, size_t count,
                                    ResassExpressions **expressions) {
  if (expressions)
    *expressions = nullptr;
  if (!expressions || (count && !definitions))
    return failOnNull(__func__);
  return reportingErrors([&] {
    auto made = std::make_unique<ResassExpressions>();
    for (const char *definition : std::span(definitions, count))
      made->parser.define(definition ? definition : "");
    *expressions = made.release();
    return RESASS_OK;
  });
}

void resass_free_expressions(ResassExpressions *expressions) { delete expressions; }

ResassStatus resass_parse_expression(ResassExpressions *expressions, const char *text,
                                     unsigned *expression) {
  if (!expressions || !text || !expression)
    return failOnNull(__func__);
  return reportingErrors([&] {
    *expression = expressions->parser.parse(text).index;
    return RESASS_OK;
  });
}

ResassStatus resass_list_reads(const ResassExpressions *expressions, unsigned expression,
                               int withConditions, ResassReads *reads) {
  if (!expressions || !reads)
    return failOnNull(__func__);
  return reportingErrors([&] {
    ReadFinder(expressions->pool, *reads).addAll({expression}, withConditions);
    return RESASS_OK;
  });
}

ResassStatus resass_evaluate(const ResassExpressions *expressions, unsigned expression,
                             const ResassLaunch *launch, unsigned smCount, int64_t *value,
                             ResassReads *reads) {
  if (!expressions || !launch || (launch->paramBytes && !launch->params) || !value || !reads)
    return failOnNull(__func__);
  return reportingErrors([&] {
    const ExprPool &pool = expressions->pool;
    Expr expr{expression};
    ExprValues values(pool, inputsOf(*launch, smCount));
    ReadFinder(pool, *reads).addUsed(expr, values);
    std::optional<uint64_t> bits = values[expr];
    if (!bits)
      return resass::runtime::refuse("expression", "its value is undefined");
    *value = numberOf(*bits, pool.width(expr));
    return RESASS_OK;
  });
}

ResassStatus resass_evaluate_all(const ResassExpressions *expressions, const unsigned *numbers,
                                 size_t count, const ResassLaunch *launch, unsigned smCount,
                                 int64_t *values, unsigned char *defined) {
  if (!expressions || !launch || (launch->paramBytes && !launch->params) ||
      (count && (!numbers || !values || !defined)))
    return failOnNull(__func__);
  return reportingErrors([&] {
    ExprValues all(expressions->pool, inputsOf(*launch, smCount));
    for (size_t i = 0; i < count; ++i) {
      // This throws for a number that is no expression's.
      unsigned width = expressions->pool.width({numbers[i]});
      std::optional<uint64_t> bits = all[{numbers[i]}];
      defined[i] = bits.has_value();
      values[i] = numberOf(bits.value_or(0), width);
    }
    return RESASS_OK;
  });
}

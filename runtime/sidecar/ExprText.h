// Expressions as text, such as `ceildivsi(%0, 128)` with the definition `%0 = param.i32(180)`.
#pragma once

#include "runtime/sidecar/Expr.h"

#include <string>

namespace resass::sidecar {

class ExprPrinter {
public:
  /// `roots` are all the expressions that will be printed, so that sharing can be seen.
  ExprPrinter(const ExprPool &pool, std::span<const Expr> roots);

  /// Shared and long subexpressions go to `definitions`, and the text refers to them.
  std::string print(Expr expr);
  const std::vector<std::string> &definitions() const { return lines; }

private:
  void countUse(Expr expr);
  std::string spell(const ExprNode &node);

  const ExprPool &pool;
  std::map<Expr, unsigned> uses;
  std::map<Expr, std::string> names;
  std::vector<std::string> lines;
};

/// Adds what it reads to a pool. Bad text throws InputError.
class ExprParser {
public:
  explicit ExprParser(ExprPool &pool) : pool(pool) {}

  /// Reads `%name = expression`.
  void define(std::string_view text);
  Expr parse(std::string_view text);

private:
  Expr parseRest();
  Expr parseTerm(unsigned depth);
  Expr parseLiteral();
  Expr parseCall(Op op, unsigned depth);
  unsigned parseWidth();
  uint32_t parseIndex();
  std::string_view parseWord();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  [[noreturn]] void fail(const std::string &problem) const;

  ExprPool &pool;
  std::map<std::string, Expr, std::less<>> names;
  std::string_view whole, rest;
};

} // namespace resass::sidecar

#include "runtime/sidecar/ExprText.h"

#include "support/Error.h"

#include <cctype>
#include <charconv>

namespace resass::sidecar {
namespace {

/// Longer subexpressions get a name, which also keeps printed text well below `maxNesting`.
constexpr size_t maxInlineLength = 60;
constexpr unsigned maxNesting = 64;

template <typename Integer>
std::optional<Integer> toInteger(std::string_view digits) {
  Integer value{};
  auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  return error == std::errc() && end == digits.end() ? std::optional(value) : std::nullopt;
}

} // namespace

ExprPrinter::ExprPrinter(const ExprPool &pool, std::span<const Expr> roots) : pool(pool) {
  for (Expr root : roots)
    countUse(root);
}

void ExprPrinter::countUse(Expr expr) {
  if (uses[expr]++ == 0)
    for (unsigned i = 0; i < operandCount(pool[expr].op); ++i)
      countUse(pool[expr].operands[i]);
}

std::string ExprPrinter::print(Expr expr) {
  if (auto named = names.find(expr); named != names.end())
    return named->second;
  std::string text = spell(pool[expr]);
  if (operandCount(pool[expr].op) == 0 || (uses[expr] == 1 && text.size() <= maxInlineLength))
    return text;
  std::string name = "%" + std::to_string(lines.size());
  lines.push_back(name + " = " + text);
  return names[expr] = name;
}

std::string ExprPrinter::spell(const ExprNode &node) {
  std::string type = "i" + std::to_string(node.width);
  if (node.op == Op::Constant) {
    if (node.width == 1)
      return node.immediate ? "true" : "false";
    std::string number = std::to_string(signedValue(node.immediate, node.width));
    return node.width == 32 ? number : number + ":" + type;
  }
  std::string text(opName(node.op));
  unsigned count = operandCount(node.op);
  if (node.op == Op::Param || count == 1)
    text += "." + type;
  text += '(';
  if (count == 0 && node.op != Op::SmCount)
    text += std::to_string(node.immediate);
  for (unsigned i = 0; i < count; ++i)
    text += (i ? ", " : "") + print(node.operands[i]);
  return text + ')';
}

void ExprParser::define(std::string_view text) {
  whole = rest = text;
  expect("%");
  std::string name(parseWord());
  expect("=");
  if (!names.emplace(name, parseRest()).second)
    fail("%" + name + " is defined twice");
}

Expr ExprParser::parse(std::string_view text) {
  whole = rest = text;
  return parseRest();
}

Expr ExprParser::parseRest() {
  try {
    Expr expr = parseTerm(0);
    if (rest.find_first_not_of(' ') != std::string_view::npos)
      fail("text follows the expression");
    return expr;
  } catch (const std::invalid_argument &error) {
    fail(error.what());
  }
}

Expr ExprParser::parseTerm(unsigned depth) {
  if (depth > maxNesting)
    fail("it is nested too deeply");
  if (accept("%")) {
    std::string_view name = parseWord();
    auto found = names.find(name);
    if (found == names.end())
      fail("%" + std::string(name) + " is not defined before its use");
    return found->second;
  }
  if (!rest.empty() && (rest[0] == '-' || (rest[0] >= '0' && rest[0] <= '9')))
    return parseLiteral();
  std::string_view word = parseWord();
  if (word == "true" || word == "false")
    return pool.constant(word == "true", 1);
  std::optional<Op> op = opNamed(word);
  if (!op || op == Op::Constant)
    fail("there is no operator '" + std::string(word) + "'");
  return parseCall(*op, depth);
}

Expr ExprParser::parseLiteral() {
  std::optional<int64_t> value = toInteger<int64_t>(parseWord());
  unsigned width = accept(":") ? parseWidth() : 32;
  Expr expr = pool.constant(value.value_or(0), width);
  if (value != signedValue(pool[expr].immediate, width))
    fail("a number is not a signed integer of " + std::to_string(width) + " bits");
  return expr;
}

Expr ExprParser::parseCall(Op op, unsigned depth) {
  unsigned count = operandCount(op), width = 0;
  if (op == Op::Param || count == 1) {
    expect(".");
    width = parseWidth();
  }
  expect("(");
  uint32_t index = count == 0 && op != Op::SmCount ? parseIndex() : 0;
  std::array<Expr, 3> operands;
  for (unsigned i = 0; i < count; ++i) {
    if (i)
      expect(",");
    operands[i] = parseTerm(depth + 1);
  }
  expect(")");

  switch (op) {
  case Op::Param:
    return pool.param(index, width);
  case Op::GridDim:
    return pool.gridDim(index);
  case Op::BlockDim:
    return pool.blockDim(index);
  case Op::SmCount:
    return pool.smCount();
  case Op::Select:
    return pool.select(operands[0], operands[1], operands[2]);
  default:
    return count == 1 ? pool.cast(op, operands[0], width)
                      : pool.binary(op, operands[0], operands[1]);
  }
}

unsigned ExprParser::parseWidth() {
  expect("i");
  return parseIndex();
}

uint32_t ExprParser::parseIndex() {
  std::optional<uint32_t> value = toInteger<uint32_t>(parseWord());
  if (!value)
    fail("expected an unsigned number");
  return *value;
}

std::string_view ExprParser::parseWord() {
  accept("");
  size_t length = 0;
  while (length < rest.size() && (std::isalnum(static_cast<unsigned char>(rest[length])) ||
                                  rest[length] == '_' || rest[length] == '-'))
    ++length;
  if (length == 0)
    fail("expected a name or a number");
  std::string_view word = rest.substr(0, length);
  rest.remove_prefix(length);
  return word;
}

bool ExprParser::accept(std::string_view token) {
  while (rest.starts_with(' '))
    rest.remove_prefix(1);
  if (!rest.starts_with(token))
    return false;
  rest.remove_prefix(token.size());
  return true;
}

void ExprParser::expect(std::string_view token) {
  if (!accept(token))
    fail("expected '" + std::string(token) + "'");
}

void ExprParser::fail(const std::string &problem) const {
  throw InputError("bad expression '" + std::string(whole.substr(0, 100)) + "': " + problem);
}

} // namespace resass::sidecar

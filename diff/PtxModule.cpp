#include "diff/PtxModule.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

static bool isWordLetter(char letter) {
  return (letter >= '0' && letter <= '9') || ((letter | 32) >= 'a' && (letter | 32) <= 'z') ||
         letter == '_' || letter == '$' || letter == '%' || letter == '.';
}

static bool holdsWord(const PtxStatement &statement, std::string_view word) {
  return std::ranges::find(statement, word) != statement.end();
}

static bool isFunctionHead(const PtxStatement &statement) {
  return holdsWord(statement, ".entry") || holdsWord(statement, ".func");
}

std::string_view PtxReader::restOfLine() {
  std::string_view line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(line.size());
  return line;
}

std::string_view PtxReader::nextWord() {
  while (!rest.empty()) {
    if (rest.starts_with("//"))
      restOfLine();
    else if (rest.starts_with("/*"))
      rest.remove_prefix(std::min(rest.find("*/", 2), rest.size() - 2) + 2);
    else if (static_cast<uint8_t>(rest[0]) <= ' ')
      rest.remove_prefix(1);
    else
      break;
  }
  size_t size = 0;
  if (rest.starts_with('"'))
    size = std::min(rest.find('"', 1), rest.size() - 1) + 1;
  else
    // As in `ld.shared::cta`.
    while (size < rest.size() && (isWordLetter(rest[size]) || rest.substr(size).starts_with("::")))
      size += rest[size] == ':' ? 2 : 1;
  std::string_view word = rest.substr(0, std::max<size_t>(size, 1));
  rest.remove_prefix(word.size());
  return word;
}

bool PtxReader::read(PtxStatement &statement) {
  statement.clear();
  // Braces also enclose vectors and initial values, which no function's head has.
  bool isHead = false;
  for (std::string_view word; !(word = nextWord()).empty();) {
    if (word == ".loc" || word == ".file") {
      restOfLine();
    } else if (word == ".section") {
      rest.remove_prefix(std::min(rest.find('}'), rest.size() - 1) + 1);
    } else if (word == "{" && isHead) {
      rest = {word.begin(), rest.end()};
      break;
    } else {
      statement.push_back(word);
      isHead |= word == ".entry" || word == ".func";
      if (word == ".version" || word == ".target" || word == ".address_size") {
        PtxReader line(restOfLine());
        while (!(word = line.nextWord()).empty())
          statement.push_back(word);
        break;
      }
      // A kernel's head can hold `.pragma "nounroll";`.
      bool endsPragma = isHead && statement.size() > 2 && statement.end()[-3] == ".pragma";
      if ((word == ";" && !endsPragma) || (statement.size() == 1 && (word == "{" || word == "}")) ||
          (statement.size() == 2 && word == ":"))
        break;
    }
  }
  return !statement.empty();
}

std::string_view diff::declaredName(const PtxStatement &statement) {
  if (!statement[0].starts_with('.') || statement[0] == ".alias")
    return {};
  int depth = 0;
  for (std::string_view word : statement) {
    depth += (word == "(") - (word == ")");
    if (!depth && isWordLetter(word[0]) && word[0] != '.' && (word[0] < '0' || word[0] > '9'))
      return word;
  }
  return {};
}

std::string_view diff::textOf(const PtxStatement &statement) {
  return {statement.front().begin(), statement.back().end()};
}

PtxModule::PtxModule(std::string given) : text(std::move(given)) {
  PtxReader reader(text);
  for (PtxStatement statement; reader.read(statement);) {
    PtxDeclaration declaration{declaredName(statement), textOf(statement),
                               holdsWord(statement, ".entry")};
    if (statement[0] == ".target" && statement.size() > 1)
      target = statement[1].substr(statement[1].find('_') + 1);
    if (declaration.name.empty() || statement[0] == ".target") {
      preamble.push_back(declaration.text);
      continue;
    }
    if (isFunctionHead(statement) && statement.back() != ";") {
      if (declaration.isKernel || holdsWord(statement, ".visible") || holdsWord(statement, ".weak"))
        functions.push_back(declarations.size());
      for (int depth = 0; reader.read(statement);) {
        declaration.text = {declaration.text.begin(), statement.back().end()};
        depth += (statement[0] == "{") - (statement[0] == "}");
        if (depth == 0)
          break;
      }
      byName.erase(declaration.name);
    }
    byName.try_emplace(declaration.name, declarations.size());
    declarations.push_back(declaration);
  }
}

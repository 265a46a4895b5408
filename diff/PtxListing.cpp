#include "diff/PtxListing.h"

#include "diff/Names.h"

#include <algorithm>
#include <set>
#include <span>

using namespace resass;
using namespace resass::diff;

static std::vector<PtxStatement> statementsOf(std::string_view text) {
  std::vector<PtxStatement> all;
  PtxReader reader(text);
  for (PtxStatement statement; reader.read(statement);)
    all.push_back(statement);
  return all;
}

static bool isLabel(const PtxStatement &statement) {
  return statement.size() == 2 && statement[1] == ":";
}

/// As in `.reg .b32 %r<12>;`.
static bool declaresRange(const PtxStatement &statement) {
  return statement[0] == ".reg" && statement.size() > 4 && statement.end()[-4] == "<";
}

namespace {
class PtxLister {
public:
  PtxLister(const PtxModule &module, PtxListing &listing) : module(module), listing(listing) {}

  void run(uint32_t declaration) {
    for (std::string_view directive : module.preamble)
      std::ranges::move(list(directive), std::back_inserter(listing.lines));
    ownName = module.declarations[declaration].name;
    reach(declaration);
    // Listing appends to `reached`.
    std::vector<std::vector<PtxLine>> parts;
    for (size_t done = 0; done < reached.size();)
      parts.push_back(list(module.declarations[reached[done++]].text));
    // The order in which they are first used is the compiler's choice.
    std::ranges::stable_sort(std::span(parts).subspan(1), {},
                             [](const auto &lines) { return lines.empty() ? 0 : lines[0].shape; });
    for (std::vector<PtxLine> &lines : parts)
      std::ranges::move(lines, std::back_inserter(listing.lines));
  }

private:
  using Numbers = std::map<std::string_view, uint32_t>;
  struct Registers {
    Hash type;
    bool isRange, isPlain;
  };

  void reach(uint32_t declaration) {
    if (isReached.insert(declaration).second)
      reached.push_back(declaration);
  }

  std::vector<PtxLine> list(std::string_view text) {
    std::vector<PtxStatement> statements = statementsOf(text);
    locals.clear(), registers.clear(), localNumbers.clear();
    std::set<std::string_view> used;
    for (const PtxStatement &statement : statements) {
      findLocals(statement, &statement == statements.data());
      if (!isLabel(statement))
        used.insert(statement.begin(), statement.end());
    }
    // Labels that nothing names are for the debugger.
    std::vector<PtxLine> lines;
    for (const PtxStatement &statement : statements)
      if (!(declaresRange(statement) && registers[statement[2]].isPlain) &&
          (!isLabel(statement) || used.contains(statement[0])))
        lines.push_back(lineOf(statement));
    return lines;
  }

  void findLocals(const PtxStatement &statement, bool isFirst) {
    if (isFirst) {
      for (std::string_view word : statement)
        if (word.find("_param_") != word.npos && !module.byName.contains(word))
          locals.insert(word);
    } else if (statement[0] == ".reg") {
      // Inline assembly can declare a name again in a scope, and a vector has parts.
      bool isSimple = statement.size() == (declaresRange(statement) ? 7 : 4);
      for (std::string_view word : std::span(statement).subspan(1)) {
        if (word[0] != '%')
          continue;
        auto [known, isNew] = registers.try_emplace(word);
        known->second = {mix(0, statement[1]), declaresRange(statement), isNew && isSimple};
      }
    } else if (isLabel(statement)) {
      locals.insert(statement[0]);
    } else if (statement[0] == ".local" || statement[0] == ".shared") {
      locals.insert(declaredName(statement));
    }
  }

  PtxLine lineOf(const PtxStatement &statement) {
    PtxLine line;
    for (size_t i = 0; i < statement.size(); ++i) {
      std::string_view word = statement[i];
      if ((word == ".maxnreg" || word == ".minnctapersm") && i > 0 && i + 1 < statement.size())
        listing.limits = mixAll(listing.limits, word, statement[++i]);
      else
        line.shape = mix(line.shape, line.words.emplace_back(describe(word)).shape);
    }
    return line;
  }

  PtxWord describe(std::string_view word) {
    auto numbered = [&](Numbers &numbers, Hash shape, bool isRegister = false) {
      auto [known, isNew] = numbers.try_emplace(word, listing.nameCount);
      listing.nameCount += isNew;
      return PtxWord{word, shape, known->second, isRegister};
    };
    std::string_view stem = word.substr(0, word.find_last_not_of("0123456789") + 1);
    auto known = registers.find(word);
    if (known == registers.end())
      known = registers.find(stem);
    if (known != registers.end() && known->second.isPlain &&
        known->second.isRange == (known->first != word))
      return numbered(localNumbers, known->second.type, true);
    if (locals.contains(word))
      return numbered(localNumbers, 0);
    auto declared = module.byName.find(word);
    if (declared == module.byName.end())
      return {word, mix(0, word)};
    reach(declared->second);
    return numbered(moduleNumbers,
                    word == ownName || isLiteral(word) ? 1 : mix(1, stableName(word)));
  }

  const PtxModule &module;
  PtxListing &listing;
  std::string_view ownName;
  std::vector<uint32_t> reached;
  std::set<uint32_t> isReached;
  /// Of the declaration that is being listed. A range of registers goes by its stem.
  std::set<std::string_view> locals;
  std::map<std::string_view, Registers> registers;
  Numbers localNumbers, moduleNumbers;
};
} // namespace

PtxListing::PtxListing(const PtxModule &module, uint32_t function) {
  PtxLister(module, *this).run(module.functions[function]);
}

Hash PtxListing::digest() const {
  Hash hash = limits;
  for (const PtxLine &line : lines) {
    hash = mix(hash, line.shape);
    for (const PtxWord &word : line.words)
      hash = mix(hash, word.name);
  }
  return hash;
}

std::string PtxLine::text() const {
  std::string result;
  for (size_t i = 0; i < words.size(); ++i)
    (result += i && words[i - 1].text.end() != words[i].text.begin() ? " " : "") += words[i].text;
  return result;
}

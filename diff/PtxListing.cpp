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
      list(directive);
    ownName = module.declarations[declaration].name;
    reach(declaration);
    // Listing appends to `reached`.
    for (size_t done = 0; done < reached.size();)
      list(module.declarations[reached[done++]].text);
  }

private:
  using Numbers = std::map<std::string_view, uint32_t>;

  void reach(uint32_t declaration) {
    if (isReached.insert(declaration).second)
      reached.push_back(declaration);
  }

  void list(std::string_view text) {
    std::vector<PtxStatement> statements = statementsOf(text);
    locals.clear(), ranges.clear(), localNumbers.clear();
    std::set<std::string_view> used;
    for (const PtxStatement &statement : statements) {
      findLocals(statement, &statement == statements.data());
      if (!isLabel(statement))
        used.insert(statement.begin(), statement.end());
    }
    // Labels that nothing names are for the debugger.
    for (const PtxStatement &statement : statements)
      if (!declaresRange(statement) && (!isLabel(statement) || used.contains(statement[0])))
        addLine(statement);
  }

  void findLocals(const PtxStatement &statement, bool isFirst) {
    if (isFirst) {
      for (std::string_view word : statement)
        if (word.find("_param_") != word.npos && !module.byName.contains(word))
          locals.insert(word);
    } else if (declaresRange(statement)) {
      for (std::string_view word : std::span(statement).first(statement.size() - 4))
        ranges[statement.end()[-5]] = mix(ranges[statement.end()[-5]], word);
    } else if (isLabel(statement)) {
      locals.insert(statement[0]);
    } else if (statement[0] == ".local" || statement[0] == ".shared") {
      locals.insert(declaredName(statement));
    }
  }

  void addLine(const PtxStatement &statement) {
    PtxLine line{textOf(statement)};
    for (size_t i = 0; i < statement.size(); ++i) {
      std::string_view word = statement[i];
      if ((word == ".maxnreg" || word == ".minnctapersm") && i + 1 < statement.size())
        listing.limits = mixAll(listing.limits, word, statement[++i]);
      else
        line.shape = mix(line.shape, shapeOfWord(word, line));
    }
    listing.lines.push_back(std::move(line));
  }

  Hash shapeOfWord(std::string_view word, PtxLine &line) {
    auto number = [&](Numbers &numbers, Hash shape) {
      auto [known, isNew] = numbers.try_emplace(word, listing.nameCount);
      listing.nameCount += isNew;
      line.names.push_back(known->second);
      return shape;
    };
    std::string_view stem = word.substr(0, word.find_last_not_of("0123456789") + 1);
    if (auto range = ranges.find(stem); range != ranges.end() && stem != word)
      return number(localNumbers, range->second);
    if (locals.contains(word))
      return number(localNumbers, 0);
    auto declared = module.byName.find(word);
    if (declared == module.byName.end())
      return mix(0, word);
    reach(declared->second);
    return number(moduleNumbers, word == ownName || isLiteral(word) ? 1 : mix(1, stableName(word)));
  }

  const PtxModule &module;
  PtxListing &listing;
  std::string_view ownName;
  std::vector<uint32_t> reached;
  std::set<uint32_t> isReached;
  /// Of the declaration that is being listed: its own names, and the type of each range of
  /// registers.
  std::set<std::string_view> locals;
  std::map<std::string_view, Hash> ranges;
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
    for (uint32_t name : line.names)
      hash = mix(hash, name);
  }
  return hash;
}

std::string PtxLine::text() const {
  PtxStatement words;
  PtxReader(source).read(words);
  std::string result;
  for (size_t i = 0; i < words.size(); ++i)
    (result += i && words[i - 1].end() != words[i].begin() ? " " : "") += words[i];
  return result;
}

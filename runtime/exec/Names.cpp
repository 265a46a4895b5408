#include "runtime/exec/Names.h"

#include <algorithm>
#include <vector>

using namespace resass;

static constexpr size_t nameWidth = 64, headWidth = 40;

/// The word that holds `place`, but not much of a mangled one.
static std::string wordAt(const std::string &name, size_t place) {
  constexpr size_t reach = 12;
  constexpr const char *separators = " ,<>()";
  size_t start = name.find_last_of(separators, place - 1) + 1;
  size_t end = std::min(name.find_first_of(separators, place), name.size());
  start = std::max(start, place - reach);
  return name.substr(start, std::clamp(end, place + 1, place + reach) - start);
}

/// The head, and a word for each place at which `name` parts from another of `alike`.
static std::string tellApart(const std::string &name, const std::vector<std::string> &alike) {
  std::set<size_t> places;
  for (const std::string &other : alike)
    if (other != name)
      places.insert(std::ranges::mismatch(name, other).in1 - name.begin());
  std::string text = name.substr(0, places.empty() ? nameWidth - 3 : headWidth) + "...";
  for (size_t place : places)
    text += wordAt(name, place) + "...";
  return text;
}

std::map<std::string, std::string>
exec::shortNames(const std::set<std::string> &symbols,
                 const std::function<std::string(std::string_view)> &demangle) {
  std::map<std::string, std::string> names;
  std::map<std::string, std::vector<std::string>> byStart;
  for (const std::string &symbol : symbols) {
    std::string name = symbol.empty() ? "(unnamed)" : demangle(symbol);
    if (name.starts_with("void "))
      name.erase(0, 5);
    if (name.size() > nameWidth)
      byStart[name.substr(0, headWidth)].push_back(name);
    names[symbol] = name;
  }
  for (auto &[symbol, name] : names)
    if (name.size() > nameWidth)
      name = tellApart(name, byStart[name.substr(0, headWidth)]);
  return names;
}

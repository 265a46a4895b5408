// Expands parts, alternatives and enumerations for one architecture.

#include "lifter/isa/Description.h"
#include "lifter/isa/Text.h"

#include <algorithm>

namespace resass::isa {

/// "sm89", "sm90..", "..sm89" or "sm86..sm89"
static bool isArchRange(std::string_view item) {
  return item.starts_with("..sm") || (item.starts_with("sm") && isDigit(item.at(2)));
}

bool Expander::includes(std::string_view archs) const {
  auto bound = [&](std::string_view name) {
    if (name.empty())
      return arch;
    std::optional<Arch> found = findArch("sm_" + std::string(name.substr(2)));
    if (!found)
      badDescription("unknown architecture", archs);
    return *found;
  };
  size_t dots = archs.find("..");
  if (dots == std::string_view::npos)
    return arch == bound(archs);
  return bound(archs.substr(0, dots)) <= arch && arch <= bound(archs.substr(dots + 2));
}

const Description::Definition *Expander::select(const Description::Definitions &definitions,
                                                std::string_view name) const {
  for (auto [at, end] = definitions.equal_range(name); at != end; ++at)
    if (includes(at->second.archs))
      return &at->second;
  return nullptr;
}

std::vector<Expander::Items> Expander::expand(std::string_view text) {
  std::vector<Items> all;
  for (std::string_view alternative : split(text, '|')) {
    std::vector<Items> heads(1);
    for (std::string_view item : split(alternative, ' ')) {
      std::vector<Items> tails = expandItem(item), joined;
      for (const Items &head : heads) {
        for (const Items &tail : tails) {
          Items &items = joined.emplace_back();
          items.reserve(head.size() + tail.size());
          items.insert(items.end(), head.begin(), head.end());
          items.insert(items.end(), tail.begin(), tail.end());
        }
      }
      heads = std::move(joined);
      if (heads.empty())
        break;
    }
    std::ranges::move(heads, std::back_inserter(all));
  }
  return all;
}

std::vector<Expander::Items> Expander::expandItem(std::string_view item) {
  if (item[0] == '(')
    return expand(item.substr(1, item.size() - 2));
  if (isArchRange(item))
    return std::vector<Items>(includes(item) ? 1 : 0);
  if (const auto *part = select(Description::get().parts, cut(item, '(').first))
    return expand(substitute(*part, item));
  return {{item}};
}

/// The part's body with each $PARAMETER replaced by the call's argument.
std::string_view Expander::substitute(const Description::Definition &part, std::string_view call) {
  if (part.parameters.empty())
    return part.body;
  std::string_view list = cut(call, '(').second;
  std::vector<std::string_view> arguments = split(list.substr(0, list.size() - 1), ',');
  if (arguments.size() != part.parameters.size())
    badDescription("wrong number of arguments", call);
  std::string text(part.body);
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string name = '$' + std::string(part.parameters[i]);
    for (size_t at = 0; (at = text.find(name, at)) != std::string::npos;)
      text.replace(at, name.size(), arguments[i]);
  }
  return keep(std::move(text));
}

/// As a shell does: "A{B,C}" is AB AC, and "N{8..24..8}" is N8 N16 N24.
void Expander::expandBraces(std::string_view text, std::vector<std::string_view> &names) {
  if (text.find('{') == std::string_view::npos)
    return names.push_back(text);
  auto [before, rest] = cut(text, '{');
  auto [list, after] = cut(rest, '}');
  auto add = [&](std::string_view middle) {
    expandBraces(keep(std::string(before).append(middle).append(after)), names);
  };
  for (std::string_view entry : split(list, ',')) {
    if (entry.find("..") == std::string_view::npos) {
      add(entry);
      continue;
    }
    std::vector<std::string_view> range = split(entry, '.');
    uint64_t step = range.size() > 4 ? toNumber(range[4]) : 1;
    for (uint64_t n = toNumber(range[0]); n <= toNumber(range[2]); n += step)
      add(std::to_string(n));
  }
}

const Enumeration &Expander::enumeration(std::string_view text, bool isFlag) {
  auto [entry, isNew] = enumerations.try_emplace({text, isFlag});
  Enumeration &choices = entry->second;
  if (!isNew)
    return choices;

  std::vector<std::string_view> names;
  if (isLower(text[0])) {
    const auto *definition = select(Description::get().enumerations, text);
    if (!definition)
      badDescription("unknown enumeration", text);
    for (std::string_view word : split(definition->body, ' '))
      expandBraces(word, names);
  } else {
    if (isFlag && text[0] != '{')
      names.emplace_back("-");
    expandBraces(text, names);
  }

  size_t value = 0, step = 1;
  for (std::string_view name : names) {
    if (auto [key, rest] = cut(name, '='); key == "step") {
      step = toNumber(rest);
      continue;
    } else if (!rest.empty()) {
      value = toNumber(key);
      name = rest;
    }
    choices.resize(std::max(choices.size(), value + 1));
    auto [spelling, weight] = cut(name, '*');
    Choice &choice = choices[std::exchange(value, value + step)];
    choice.isValid = spelling != "?";
    choice.weight = weight.empty() ? 1 : toNumber(weight);
    if (choice.isValid && spelling != "-" && !spelling.empty()) {
      choice.text = spelling.substr(spelling[0] == '.');
      choice.tokens = split(choice.text, '.');
    }
  }
  return choices;
}

} // namespace resass::isa

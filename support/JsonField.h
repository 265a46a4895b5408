// Reads JSON documents with errors that say where. A target that includes this links nlohmann_json.
#pragma once

#include "support/Error.h"

#include <nlohmann/json.hpp>
#include <set>

namespace resass::json {

using Json = nlohmann::ordered_json;

/// A value of the document, with its path for errors.
struct Field {
  const Json &json;
  std::string path;

  void require(bool condition, const std::string &problem) const {
    if (!condition)
      throw InputError((path.empty() ? "the document" : path) + " " + problem);
  }

  Field operator[](const std::string &key) const {
    require(json.is_object(), "is not an object");
    require(json.contains(key), "lacks '" + key + "'");
    return {json[key], path.empty() ? key : path + "." + key};
  }

  std::optional<Field> find(std::string_view key) const {
    return json.contains(key) ? std::optional((*this)[std::string(key)]) : std::nullopt;
  }

  /// A field that this version doesn't know might change what a launch should do.
  void allowOnly(std::initializer_list<std::string_view> keys) const {
    require(json.is_object(), "is not an object");
    for (const auto &item : json.items())
      require(!item.key().empty() && std::ranges::find(keys, item.key()) != keys.end(),
              "has the unknown field '" + item.key() + "'");
  }

  std::string text() const {
    require(json.is_string(), "is not a string");
    return json.get<std::string>();
  }

  /// Empty if the object lacks `key`.
  std::string optionalText(std::string_view key) const {
    return json.contains(key) ? find(key)->text() : "";
  }

  bool flag() const {
    require(json.is_boolean(), "is not true or false");
    return json.get<bool>();
  }

  uint32_t number() const {
    require(json.is_number_unsigned() && json.get<uint64_t>() <= UINT32_MAX,
            "is not an unsigned integer of 32 bits");
    return json.get<uint32_t>();
  }

  uint64_t wideNumber() const {
    require(json.is_number_unsigned(), "is not an unsigned integer");
    return json.get<uint64_t>();
  }

  std::vector<Field> items() const {
    require(json.is_array(), "is not an array");
    std::vector<Field> fields;
    for (const Json &item : json)
      fields.push_back({item, path + "[" + std::to_string(fields.size()) + "]"});
    return fields;
  }

  std::vector<Field> triple() const {
    require(json.size() == 3, "does not have three items");
    return items();
  }

  std::array<uint32_t, 3> sizes() const {
    std::vector<Field> axes = triple();
    return {axes[0].number(), axes[1].number(), axes[2].number()};
  }
};

/// Throws InputError. A byte order mark may come first.
inline Json parse(std::string_view text) {
  constexpr int maxDepth = 16;
  // The parser would keep the last of two equal keys, and drop the other without a word.
  std::array<std::set<std::string>, maxDepth + 2> keys;
  auto check = [&](int depth, Json::parse_event_t event, Json &value) {
    if (depth > maxDepth)
      throw InputError("the document is nested too deeply");
    if (event == Json::parse_event_t::object_start)
      keys[depth + 1].clear();
    else if (event == Json::parse_event_t::key && !keys[depth].insert(value).second)
      throw InputError("an object has the field " + value.dump() + " twice");
    return false;
  };
  try {
    // This pass keeps nothing: with a callback, the parser searches an array after each object.
    std::ignore = Json::parse(text, check);
    return Json::parse(text);
  } catch (const Json::parse_error &error) {
    auto line = 1 + std::ranges::count(text.substr(0, error.byte - 1), '\n');
    throw InputError("it is not valid JSON (at byte " + std::to_string(error.byte) + ", in line " +
                     std::to_string(line) + ")");
  } catch (const Json::exception &) {
    throw InputError("it is not valid JSON");
  }
}

} // namespace resass::json

#include "web/engine/Summary.h"

#include "web/engine/View.h"

#include <cxxabi.h>

using namespace resass;
using namespace resass::diff;

/// The demangler recurses, and a browser's stack is small.
static std::string demangled(const std::string &symbol) {
  constexpr size_t longest = 4096;
  if (!symbol.starts_with("_Z") || symbol.size() > longest)
    return symbol;
  std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

std::string web::functionsOf(OpenFile &file, unsigned part) {
  const OpenFile::Listing &listing = file.list(part);
  JsonWriter json;
  json.array(listing.entries, [&](const Entry &entry) {
    json.object([&] {
      json["file"].number(entry.file);
      json["image"].number(part);
      json["index"].number(entry.index);
      json["symbol"].text(entry.name);
      json["name"].text(demangled(entry.name));
      json["arch"].text(entry.target);
      json["isPtx"].flag(entry.isPtx);
      json["isSupported"].flag(entry.isPtx || entry.architecture.isSupported());
      json["isKernel"].flag(entry.isKernel);
      json["instructions"].number(listing.instructions[entry.index]);
    });
  });
  return json.take();
}

static std::vector<Resource> figuresOf(const Code &code, const std::optional<Program> &program) {
  std::vector<Resource> resources = program ? program->resources : resourcesOf(code);
  if (const Function *function = code.selection.function; function && resources.empty())
    return {{"instructions", "", static_cast<uint32_t>(function->instructionCount())},
            {"registers", "", function->registers}};
  return resources;
}

/// Most functions of two builds are, and that is much quicker to tell than to compare them.
static bool isUntouched(const Code &a, const Code &b) {
  const Function *left = a.selection.function, *right = b.selection.function;
  if (!left || !right || asText(left->code) != asText(right->code))
    return false;
  return (a.entry.index == b.entry.index && a.data->isCopyOf(b.data)) || digestOf(a) == digestOf(b);
}

std::string web::summaryOf(const FunctionPair &pair) {
  JsonWriter json;
  auto write = [&](const char *side, const std::vector<Resource> &resources) {
    json[side].object([&] {
      for (const Resource &resource : resources)
        json[resource.key].number(resource.amount);
    });
  };
  json.object([&] {
    if (isUntouched(pair.a, pair.b)) {
      json["verdict"].text("identical");
      json["reasons"].array([] {});
      std::vector<Resource> resources = figuresOf(pair.a, std::nullopt);
      write("a", resources);
      write("b", resources);
      return;
    }
    Outcome outcome(pair, {});
    writeVerdict(json, outcome);
    write("a", figuresOf(pair.a, outcome.a));
    write("b", figuresOf(pair.b, outcome.b));
  });
  return json.take();
}

#include "tools/resass-replay/Trial.h"

#include "support/Sha256.h"
#include "verify/gpu/Conversion.h"

#include <algorithm>
#include <cxxabi.h>
#include <filesystem>
#include <iomanip>
#include <sstream>

namespace resass::replay {
namespace {

std::string demangle(std::string_view symbol) {
  std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(std::string(symbol).c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : std::string(symbol);
}

void requireSameParameters(const Function &original, const Function &second) {
  if (original.parameters != second.parameters)
    throw InputError("its kernel takes other parameters than the original, and it has no sidecar");
}

void requireVariables(const cases::Case &launch, const Cubin &cubin) {
  for (const cases::Buffer &buffer : launch.buffers) {
    if (buffer.variable.empty())
      continue;
    auto symbol = std::ranges::find(cubin.symbols, buffer.variable, &elf::Symbol::name);
    if (symbol == cubin.symbols.end())
      throw InputError("it has no variable '" + buffer.variable + "'");
    if (symbol->size < buffer.bytes())
      throw InputError("its variable '" + buffer.variable + "' has " +
                       std::to_string(symbol->size) + " bytes, and the case's buffer has " +
                       std::to_string(buffer.bytes()));
  }
}

} // namespace

Selection TrialReader::select(const std::string &path, Query query) {
  query.architecture = Architecture::parse("sm_90");
  Selection &selection = selections[{path, query.kernel, query.image}];
  if (!selection.function)
    selection = naming(path, [&] {
      return libraries.try_emplace(path, path, demangle).first->second.selectFunction(query);
    });
  return selection;
}

void TrialReader::add(const std::string &casesPath, const std::string &original,
                      const std::string &second, const Query &query) {
  std::optional<sidecar::Original> source;
  if (!second.empty() && std::filesystem::exists(second + std::string(sidecar::fileSuffix)))
    source = gpu::examineConversion(second).original;

  for (const std::string &path : cases::casePaths(casesPath)) {
    Trial trial{cases::readCase(path)};
    Query choice = query;
    if (choice.kernel.empty())
      choice.kernel = source ? source->symbol : trial.launch.kernel;
    trial.original = select(original, choice);
    const Function &kernel = *trial.original.function;
    naming(original, [&] { requireVariables(trial.launch, trial.original.cubin()); });
    naming(path, [&] {
      packParameters(trial.launch, kernel, std::vector<uint64_t>(trial.launch.buffers.size()));
    });

    if (source) {
      // A conversion of an sm_80 kernel can only be run against that kernel's sm_90 build.
      if (!source->hasCode(sha256(kernel.code), sha256(kernel.constants)) &&
          source->symbol != kernel.name)
        throw InputError(second + " was converted from another kernel than that in " + original);
      if (std::ranges::any_of(trial.launch.buffers,
                              [](const cases::Buffer &each) { return !each.variable.empty(); }))
        throw InputError(path + ": a converted kernel has no variables to set");
      trial.converted = second;
    } else if (!second.empty()) {
      trial.recompiled = select(second, {kernel.name});
      naming(second, [&] {
        requireSameParameters(kernel, *trial.recompiled->function);
        requireVariables(trial.launch, trial.recompiled->cubin());
      });
    }
    trials.push_back(std::move(trial));
  }
}

void TrialReader::addList(const std::string &listPath) {
  std::string text =
      naming(listPath, [&] { return std::string(asText(InputFile(listPath).bytes())); });
  std::istringstream lines(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0));
  size_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::istringstream words(line.starts_with('#') ? "" : line);
    std::vector<std::string> paths;
    for (std::string word; words >> std::quoted(word);)
      paths.push_back(std::filesystem::path(listPath).parent_path() / word);
    if (paths.size() == 1 || paths.size() > 3)
      throw InputError(listPath + ": line " + std::to_string(number) +
                       " is not CASES ORIGINAL [SECOND]");
    if (!paths.empty())
      add(paths[0], paths[1], paths.size() == 3 ? paths[2] : "", {});
  }
  if (trials.empty())
    throw InputError(listPath + ": it lists nothing");
}

} // namespace resass::replay

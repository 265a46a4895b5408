#include "port/Replace.h"

#include "port/Entries.h"
#include "port/Rewrite.h"

#include <map>

using namespace resass;
using namespace resass::port;

namespace {
/// What a host program or a linker finds in a cubin by name.
struct Exports {
  explicit Exports(const Cubin &cubin) : architecture(cubin.architecture) {
    isObject = isRelocatable(cubin.elf);
    for (const Function &function : cubin.functions)
      if (function.isKernel)
        kernels[function.name] = &function;
    for (const elf::Symbol &symbol : cubin.symbols)
      if (symbol.size && symbol.section < cubin.elf.sections.size())
        if (std::string_view title = cubin.elf.sections[symbol.section].title;
            title.starts_with(".nv.global") || title == ".nv.constant3")
          variables[symbol.name] = symbol.size;
  }

  /// Why these can't stand in for `old`, or nothing.
  std::string misfit(const Exports &old) const {
    if (architecture != old.architecture)
      return "it is for " + architecture.name() + ", not " + old.architecture.name();
    if (isObject != old.isObject)
      return "only one of the two is relocatable code";
    for (auto [name, kernel] : old.kernels) {
      auto found = kernels.find(name);
      if (found == kernels.end())
        return "it lacks the kernel " + kernel->name;
      if (found->second->parameters != kernel->parameters)
        return "its kernel " + kernel->name + " has other parameters";
    }
    for (auto [name, size] : old.variables)
      if (auto found = variables.find(name); found == variables.end() || found->second != size)
        return "it lacks the variable " + std::string(name) + " of " + std::to_string(size) +
               " bytes";
    return "";
  }

  size_t namesSharedWith(const Exports &other) const {
    auto count = [](const auto &own, const auto &others) {
      return std::ranges::count_if(own, [&](const auto &e) { return others.contains(e.first); });
    };
    return count(kernels, other.kernels) + count(variables, other.variables);
  }

  Architecture architecture;
  bool isObject;
  std::map<std::string_view, const Function *> kernels;
  std::map<std::string_view, uint64_t> variables;
};
} // namespace

/// Templates put the same kernel into many images, so the one that shares most names is meant.
static unsigned chooseImage(const Library &library, const Query &query, const Exports &edited) {
  std::vector<std::pair<unsigned, std::string>> best;
  std::pair<size_t, bool> bestRank;
  library.forEachImage(query, [&](const LoadedImage &image) {
    if (!query.kernel.empty() && std::ranges::none_of(image.cubin.functions, [&](const auto &f) {
          return library.nameContains(f.name, query.kernel);
        }))
      return;
    Exports old(image.cubin);
    std::string misfit = edited.misfit(old);
    std::pair rank(old.namesSharedWith(edited), misfit.empty());
    if (rank > bestRank)
      best.clear();
    if (rank >= bestRank)
      best.emplace_back(image.number, misfit);
    bestRank = std::max(rank, bestRank);
  });
  if (best.empty())
    throw InputError("no kernel matches '" + query.kernel + "'");
  auto [number, misfit] = best.front();
  if (!bestRank.first && !query.image)
    throw InputError("no image for " + query.architecture->name() +
                     " has a kernel or variable of the new cubin");
  if (!misfit.empty())
    throw InputError("the new cubin can't stand in for image " + std::to_string(number) + ": " +
                     misfit);
  if (best.size() > 1)
    throw InputError("the choice is ambiguous: the new cubin fits " + std::to_string(best.size()) +
                     " images, such as " + std::to_string(number) + " and " +
                     std::to_string(best[1].first) + "; pick one with --image");
  return number;
}

Replaced port::replace(const Library &library, Query query, const Cubin &cubin) {
  if (!query.architecture && !query.image)
    query.architecture = cubin.architecture;
  unsigned number = chooseImage(library, query, Exports(cubin));
  Splices splices;
  Modules modules(library.bytes());
  for (const Module &module : modules.all)
    for (const Module::Entry &entry : module.entries)
      if (entry.image.kind == CodeKind::Cubin && entry.image.number == number &&
          !std::ranges::equal(LoadedImage(entry.image).cubin.bytes(), cubin.bytes()))
        replaceImage(library.bytes(), module, entry, cubin, splices);
  return {number, rewrite(library.bytes(), splices)};
}

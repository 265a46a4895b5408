#include "lifter/container/Library.h"

#include <algorithm>
#include <map>
#include <set>

using namespace resass;

namespace {
/// Where a function, or a whole image, can be found.
struct Candidate {
  unsigned image;
  Architecture architecture;
  size_t function = 0;
  bool isKernel = false;
};
using CandidatesByName = std::map<std::string, std::vector<Candidate>>;
} // namespace

static constexpr size_t listedCandidates = 8;

/// Keeps the candidates of the architecture asked for, or else of the newest that can be
/// converted, or else of the newest that can be read.
static void keepBestArchitecture(std::vector<Candidate> &candidates, const Query &query) {
  auto rank = [&](const Candidate &candidate) {
    Architecture architecture = candidate.architecture;
    return std::tuple(architecture == query.architecture, architecture.isConvertible(),
                      architecture.isSupported(), architecture);
  };
  auto best = rank(std::ranges::max(candidates, {}, rank));
  std::erase_if(candidates, [&](const Candidate &candidate) { return rank(candidate) != best; });
}

static std::string listImageNumbers(const std::vector<Candidate> &candidates) {
  std::string text;
  for (size_t i = 0; i < std::min(candidates.size(), listedCandidates); ++i)
    text += (i ? ", " : "") + std::to_string(candidates[i].image);
  return candidates.size() > listedCandidates ? text + ", ..." : text;
}

/// A line's worth of `name`: its start, and the stretch from `differs` on, where it parts from the
/// other names listed. Instances of one template differ only deep inside.
static std::string abbreviate(const std::string &name, size_t differs) {
  constexpr size_t width = 110, head = 40, context = 10;
  if (name.size() <= width)
    return name;
  if (differs <= head + context + 3)
    return name.substr(0, width - 3) + "...";
  size_t room = width - head - 6, start = std::min(differs - context, name.size() - room);
  return name.substr(0, head) + "..." + name.substr(start, room) +
         (start + room < name.size() ? "..." : "");
}

static std::string listNames(const CandidatesByName &matches) {
  std::vector<std::string> names;
  for (auto it = matches.begin(); it != matches.end() && names.size() < listedCandidates; ++it)
    names.push_back(it->first);
  size_t shared = std::ranges::mismatch(names.front(), names.back()).in1 - names.front().begin();
  std::string text;
  for (const std::string &name : names)
    text += "\n  " + abbreviate(name, shared);
  if (matches.size() > names.size())
    text += "\n  and " + std::to_string(matches.size() - names.size()) + " more";
  return text;
}

/// Device functions count only where no kernel matches, so that a helper doesn't make the file's
/// one kernel ambiguous.
static void preferKernels(CandidatesByName &matches) {
  auto isHelper = [](const auto &match) { return !match.second.front().isKernel; };
  if (!std::ranges::all_of(matches, isHelper))
    std::erase_if(matches, isHelper);
}

Library::Library(const std::string &path, Demangler demangler)
    : Library(std::make_shared<const InputFile>(path), std::move(demangler)) {}

Library::Library(std::shared_ptr<const InputFile> opened, Demangler demangler)
    : file(std::move(opened)), contents(file->bytes()), demangler(std::move(demangler)) {
  images = findImages(contents, [&] { file->releasePages(); });
}

Library::Library(Bytes bytes, Demangler demangler)
    : contents(bytes), demangler(std::move(demangler)), images(findImages(bytes)) {}

std::string Library::demangle(std::string_view symbol) const {
  return demangler ? demangler(symbol) : std::string(symbol);
}

bool Library::nameContains(std::string_view symbol, std::string_view part) const {
  return symbol.find(part) != symbol.npos || demangle(symbol).find(part) != symbol.npos;
}

void Library::forEachImage(const Query &query,
                           const std::function<void(const LoadedImage &)> &visit) const {
  if (query.image && (*query.image < 1 || *query.image > images.size()))
    throw InputError("there is no image " + std::to_string(*query.image) + "; the file has " +
                     std::to_string(images.size()));
  std::set<Architecture> others;
  bool visited = false;
  for (const Image &image : images) {
    if (query.image && image.number != *query.image)
      continue;
    if (query.architecture && image.sm && image.sm != query.architecture->sm) {
      others.insert({image.sm});
      continue;
    }
    LoadedImage loaded(image);
    Architecture found = loaded.cubin.architecture;
    if (Architecture wanted = query.architecture.value_or(found);
        found.sm == wanted.sm && found.specific >= wanted.specific) {
      visited = true;
      visit(loaded);
    } else {
      others.insert(found);
    }
    if (file)
      file->releasePages();
  }
  if (visited)
    return;
  std::string message = "there is no code for " + query.architecture->name() + ", only for";
  for (Architecture other : others)
    message += " " + other.name();
  throw InputError(message);
}

Selection Library::load(unsigned number, std::optional<size_t> function) const {
  auto image = std::make_shared<const LoadedImage>(images[number - 1]);
  return {image, function ? &image->cubin.functions[*function] : nullptr};
}

Selection Library::selectFunction(const Query &query) const {
  CandidatesByName matches;
  forEachImage(query, [&](const LoadedImage &image) {
    const std::vector<Function> &functions = image.cubin.functions;
    for (size_t i = 0; i < functions.size(); ++i)
      matches[functions[i].name].push_back(
          {image.number, image.cubin.architecture, i, functions[i].isKernel});
  });
  if (matches.empty())
    throw InputError("the file holds no kernel");

  bool exact = matches.contains(query.kernel);
  std::erase_if(matches, [&](const auto &match) {
    return exact ? match.first != query.kernel : !nameContains(match.first, query.kernel);
  });
  if (matches.empty())
    throw InputError("no kernel matches '" + query.kernel + "'" +
                     (query.architecture ? " for " + query.architecture->name() : "") +
                     "; `resass list` shows them all");
  preferKernels(matches);
  if (matches.size() > 1)
    throw InputError("the choice is ambiguous: " + std::to_string(matches.size()) +
                     (query.kernel.empty() ? " kernels are in the file"
                                           : " kernels match '" + query.kernel + "'") +
                     "; pick one with --kernel" + listNames(matches));

  std::vector<Candidate> &candidates = matches.begin()->second;
  keepBestArchitecture(candidates, query);
  // Every translation unit that uses a template kernel carries a copy of it.
  Selection first = load(candidates.front().image, candidates.front().function);
  for (const Candidate &other : std::span(candidates).subspan(1))
    if (!std::ranges::equal(load(other.image, other.function).function->code, first.function->code))
      throw InputError("the choice is ambiguous: different kernels have this name in images " +
                       listImageNumbers(candidates) + "; pick one with --image");
  return first;
}

Selection Library::selectImage(const Query &query) const {
  if (!query.kernel.empty())
    return selectFunction(query);
  std::vector<Candidate> all, candidates;
  forEachImage(query, [&](const LoadedImage &image) {
    all.push_back({image.number, image.cubin.architecture});
    if (!image.cubin.functions.empty())
      candidates.push_back(all.back());
  });
  // nvcc links an image without code into every program.
  if (candidates.empty())
    candidates = all;
  keepBestArchitecture(candidates, query);
  if (candidates.size() > 1)
    throw InputError("the choice is ambiguous: the file has " + std::to_string(candidates.size()) +
                     " images for " + candidates.front().architecture.name() + " (" +
                     listImageNumbers(candidates) + "); pick one with --kernel or --image");
  return load(candidates.front().image, std::nullopt);
}

#include "tools/resass/Launched.h"

#include "runtime/exec/Names.h"
#include "support/Sha256.h"
#include "tools/resass/Input.h"

#include <format>

using namespace resass;
using namespace resass::cli;

static std::vector<Launched> launchedByName(const exec::Recording &recording,
                                            const std::string &name) {
  double seconds = 0;
  for (const exec::RecordedKernel &kernel : recording.kernels)
    seconds += kernel.seconds();
  bool isSymbol = std::ranges::count(recording.kernels, name, &exec::RecordedKernel::symbol);
  auto contains = [&](const std::string &text) { return text.find(name) != text.npos; };
  std::vector<Launched> found;
  for (size_t place = 0; const exec::RecordedKernel &kernel : recording.kernels) {
    std::string rank = "@" + std::to_string(++place);
    if (name.empty() || name == rank || name == kernel.symbol ||
        (!isSymbol && (contains(kernel.symbol) || contains(Input::demangle(kernel.symbol)))))
      found.push_back({rank, kernel, seconds > 0 ? kernel.seconds() / seconds : 0});
  }
  return found;
}

static void findCode(std::vector<Launched> &found, const Library &library) {
  std::map<std::string, unsigned> numbers;
  library.forEachImage({}, [&](const LoadedImage &image) {
    numbers.try_emplace(sha256(image.cubin.bytes()), image.number);
  });
  std::map<unsigned, Selection> images;
  for (Launched &kernel : found) {
    auto number = numbers.find(kernel.recorded.imageSha256);
    if (number == numbers.end())
      continue;
    if (!images.contains(number->second))
      images[number->second] = library.selectImage({.image = number->second});
    const Selection &image = images[number->second];
    const std::vector<Function> &functions = image.cubin().functions;
    if (auto function = std::ranges::find(functions, kernel.recorded.symbol, &Function::name);
        function != functions.end())
      kernel.selection = {image.image, &*function};
  }
}

std::vector<Launched> cli::findLaunched(const std::string &folder, const Query &query,
                                        const std::function<const Library &()> &library) {
  std::vector<Launched> found = launchedByName(exec::Recording::read(folder), query.kernel);
  auto wasSaved = [](const Launched &kernel) { return !kernel.recorded.imageSha256.empty(); };
  if (std::ranges::any_of(found, wasSaved))
    findCode(found, library());
  for (Launched &kernel : found)
    if (wasSaved(kernel) && !kernel.selection.image)
      kernel.recorded.problem = "its image is missing or damaged; record again";
  std::erase_if(found, [&](const Launched &kernel) {
    const LoadedImage *image = kernel.selection.image.get();
    return (query.image && (!image || image->number != query.image)) ||
           (query.architecture &&
            (!image || image->cubin.architecture.sm != query.architecture->sm));
  });
  if (found.empty() && !query.kernel.empty())
    throw InputError("no recorded kernel matches '" + query.kernel + "'");
  return found;
}

const Launched &cli::selectLaunched(const std::vector<Launched> &found) {
  constexpr size_t listed = 8;
  std::vector<const Launched *> readable;
  for (const Launched &kernel : found)
    if (kernel.selection.image)
      readable.push_back(&kernel);
  if (readable.empty())
    throw InputError(found.empty() ? "no recorded kernel matches"
                                   : "the kernel can't be read: " + found.front().recorded.problem);
  if (readable.size() == 1)
    return *readable.front();
  auto first = std::span(readable).first(std::min(listed, readable.size()));
  std::set<std::string> symbols;
  for (const Launched *kernel : first)
    symbols.insert(kernel->recorded.symbol);
  std::map<std::string, std::string> names = exec::shortNames(symbols, Input::demangle);
  std::string text = std::format("the choice is ambiguous: {} recorded kernels match; pick one "
                                 "with --kernel and its rank",
                                 readable.size());
  for (const Launched *kernel : first)
    text += std::format("\n  {:<4} {:5.1f}%  {}", kernel->rank, 100 * kernel->share,
                        names.at(kernel->recorded.symbol));
  if (readable.size() > listed)
    text += std::format("\n  and {} more", readable.size() - listed);
  throw InputError(text);
}

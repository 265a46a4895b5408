#include "tools/resass-exec/Report.h"

#include <cinttypes>
#include <cxxabi.h>
#include <memory>
#include <set>

using namespace resass;
using namespace resass::exec;

/// Names run to thousands of characters. `record.json` has them whole.
static std::string shortName(const std::string &symbol) {
  constexpr size_t width = 64;
  if (symbol.empty())
    return "(unnamed)";
  std::unique_ptr<char, void (*)(void *)> demangled(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free);
  std::string name = demangled ? demangled.get() : symbol;
  if (name.starts_with("void "))
    name.erase(0, 5);
  return name.size() <= width ? name : name.substr(0, width - 3) + "...";
}

static std::string counted(uint64_t count, const char *one, const char *many) {
  return std::to_string(count) + " " + (count == 1 ? one : many);
}

void exec::reportRecording(const Recording &run, const std::string &folder) {
  constexpr size_t listed = 10;
  double seconds = 0;
  uint64_t launches = 0;
  std::map<std::string, size_t> unsaved;
  for (const RecordedKernel &kernel : run.kernels) {
    seconds += kernel.seconds();
    launches += kernel.launches();
    if (kernel.imageSha256.empty())
      ++unsaved[kernel.problem];
  }
  std::fprintf(stderr, "resass-exec: recorded %s of %s in %s\n",
               counted(launches, "launch", "launches").c_str(),
               counted(run.kernels.size(), "kernel", "kernels").c_str(), folder.c_str());
  if (run.kernels.empty())
    return;
  std::fprintf(stderr, "%6s %11s %9s %7s  %s\n", "share", "ms", "launches", "shapes", "kernel");
  for (size_t i = 0; i < std::min(listed, run.kernels.size()); ++i) {
    const RecordedKernel &kernel = run.kernels[i];
    if (kernel.seconds() > 0)
      std::fprintf(stderr, "%5.1f%% %11.3f", 100 * kernel.seconds() / seconds,
                   1e3 * kernel.seconds());
    else
      std::fprintf(stderr, "%6s %11s", "-", "-");
    std::fprintf(stderr, " %9" PRIu64 " %7zu  %s\n", kernel.launches(), kernel.shapes.size(),
                 shortName(kernel.symbol).c_str());
  }
  for (const auto &[problem, count] : unsaved)
    std::fprintf(stderr, "No image of %s: %s.\n", counted(count, "kernel", "kernels").c_str(),
                 problem.c_str());
}

static const char *outcomeText(Outcome outcome) {
  switch (outcome) {
  case Outcome::Replaced:
    return "replaced";
  case Outcome::Agreed:
    return "checked, and both agree";
  case Outcome::Differed:
    return "checked, and they DIFFER";
  case Outcome::FellBack:
    return "not replaced: ";
  default:
    return "left alone: ";
  }
}

void exec::reportUse(const std::map<Label, Counts> &launches) {
  struct Line {
    uint64_t launches = 0;
    std::set<std::string> symbols;
  };
  std::map<std::pair<Outcome, std::string>, Line> lines;
  uint64_t all = 0, replaced = 0;
  for (const auto &[label, counts] : launches) {
    Line &line = lines[{label.outcome, label.reason}];
    line.launches += counts.launches;
    line.symbols.insert(label.symbol);
    all += counts.launches;
    replaced += label.outcome == Outcome::Replaced ? counts.launches : 0;
  }
  std::fprintf(stderr, "resass-exec: replaced %" PRIu64 " of %s\n", replaced,
               counted(all, "launch", "launches").c_str());
  for (const auto &[what, line] : lines) {
    std::string kernels = line.symbols.size() == 1
                              ? shortName(*line.symbols.begin())
                              : std::to_string(line.symbols.size()) + " kernels";
    std::fprintf(stderr, "%9" PRIu64 "  %s%s  [%s]\n", line.launches, outcomeText(what.first),
                 what.second.c_str(), kernels.c_str());
  }
}

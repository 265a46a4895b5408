#include "tools/resass-exec/Report.h"

#include "runtime/exec/Reasons.h"
#include "tools/resass-exec/Advice.h"

#include <algorithm>
#include <cinttypes>

using namespace resass;
using namespace resass::exec;

static constexpr size_t listedKernels = 10;

static void printShare(double seconds, double whole) {
  if (seconds > 0)
    std::fprintf(stderr, "%5.1f%% %11.3f", 100 * seconds / whole, 1e3 * seconds);
  else
    std::fprintf(stderr, "%6s %11s", "-", "-");
}

void exec::reportRecording(const Recording &run, const std::string &folder) {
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
  auto longest = std::span(run.kernels).first(std::min(listedKernels, run.kernels.size()));
  std::set<std::string> symbols;
  for (const RecordedKernel &kernel : longest)
    symbols.insert(kernel.symbol);
  std::map<std::string, std::string> names = namesForReport(symbols);
  std::fprintf(stderr, "%6s %11s %9s %7s  %s\n", "share", "ms", "launches", "shapes", "kernel");
  for (const RecordedKernel &kernel : longest) {
    printShare(kernel.seconds(), seconds);
    std::fprintf(stderr, " %9" PRIu64 " %7zu  %s\n", kernel.launches(), kernel.shapes.size(),
                 names.at(kernel.symbol).c_str());
  }
  for (const auto &[problem, count] : unsaved)
    std::fprintf(stderr, "No image of %s: %s.\n", counted(count, "kernel", "kernels").c_str(),
                 problem.c_str());
}

static bool wasReplaced(const Label &label) { return label.outcome <= Outcome::Routed; }
static bool ranConverted(const Label &label) { return label.outcome <= Outcome::Differed; }
static bool wasLeftAlone(const Label &label) { return label.outcome >= Outcome::Awaited; }

static std::string outcomeText(const Label &label) {
  switch (label.outcome) {
  case Outcome::Replaced:
    return label.reason.empty() ? "replaced" : "replaced, but not checked: " + label.reason;
  case Outcome::Routed:
    return "replaced, in place of PyTorch's default";
  case Outcome::Agreed:
    return "checked, and both agree";
  case Outcome::Differed:
    return "checked, and they DIFFER";
  case Outcome::FellBack:
    return "not replaced: " + label.reason;
  default:
    return "left alone: " + label.reason;
  }
}

RunReport::RunReport(Launches given) : launches(std::move(given)) {
  std::map<std::pair<std::string, std::string>, Row> byKernel;
  for (const auto &[label, counts] : launches) {
    if (label.outcome >= Outcome::Wanted)
      continue;
    byKernel.try_emplace({outcomeText(label), label.symbol}, label)
        .first->second.usage.add(label, counts);
    all.add(label, counts);
  }
  for (const auto &[what, row] : byKernel)
    rows.push_back(row);
  std::ranges::stable_sort(rows, std::greater(), [](const Row &row) { return row.usage.seconds; });
  std::set<std::string> named;
  for (size_t i = 0; i < rows.size(); ++i)
    if (const Row &row = rows[i]; i < listedKernels || !wasLeftAlone(row.label) ||
                                  !row.label.key.empty() || seemsToBeAttention(row.label))
      named.insert(row.label.symbol);
  // Each name that is compared makes the others longer, so the rest are shortened one by one.
  names = namesForReport(named);
  for (const std::string &symbol : all.symbols)
    names.merge(namesForReport({symbol}));
}

void RunReport::printTable() const {
  auto printLine = [&](const std::string &outcome, const Usage &usage) {
    std::string kernels = usage.symbols.size() == 1
                              ? names.at(*usage.symbols.begin())
                              : std::to_string(usage.symbols.size()) + " kernels";
    printShare(usage.seconds, all.seconds);
    std::fprintf(stderr, " %9" PRIu64 "  %s  [%s]\n", usage.launches, outcome.c_str(),
                 kernels.c_str());
  };
  if (!rows.empty())
    std::fprintf(stderr, "%6s %11s %9s\n", "share", "ms", "launches");
  std::map<std::string, Usage> rest;
  for (size_t i = 0; i < rows.size(); ++i)
    if (i < listedKernels || !wasLeftAlone(rows[i].label))
      printLine(outcomeText(rows[i].label), rows[i].usage);
    else
      rest[outcomeText(rows[i].label)].add(rows[i].usage);
  for (const auto &[outcome, usage] : rest)
    printLine(outcome, usage);
  if (all.nodes)
    std::fputs("A launch in a graph counts once, however often the graph ran.\n", stderr);
}

void RunReport::printGain(const Recording &originals) const {
  std::map<std::pair<std::string, Shape>, Counts> known;
  for (const RecordedKernel &kernel : originals.kernels)
    for (const auto &[shape, counts] : kernel.shapes)
      if (counts.timed && shape.grid != Sizes{})
        known[{kernel.codeSha256, shape}] += counts;
  for (const auto &[label, counts] : launches)
    if (label.reason == reasons::racing && counts.timed && label.shape.grid != Sizes{})
      known[{label.codeSha256, label.shape}] += counts;
  double before = 0, after = 0, replaced = 0;
  for (const auto &[label, counts] : launches) {
    if (!wasReplaced(label) || counts.seconds() == 0)
      continue;
    replaced += counts.seconds();
    auto found = known.find({label.codeSha256, label.shape});
    if (counts.after)
      before += counts.seconds() * counts.before / counts.after;
    else if (found != known.end() && label.outcome != Outcome::Routed)
      before += found->second.seconds() / found->second.launches * counts.launches;
    else
      continue;
    after += counts.seconds();
  }
  if (replaced > 0 && after == 0)
    std::fputs("The gain is unknown, as what they replaced was never timed on these shapes.\n",
               stderr);
  if (after == 0)
    return;
  std::fprintf(stderr,
               "The conversions ran %.2f times as fast as what they replaced. "
               "That %s %.3f ms, or %.1f%% of the GPU's time.\n",
               before / after, before >= after ? "saved" : "COST", 1e3 * std::abs(before - after),
               100 * std::abs(before - after) / (all.seconds + before - after));
  if (after < 0.99 * replaced)
    std::fprintf(stderr, "It covers %.0f%% of their time: the other shapes were new.\n",
                 100 * after / replaced);
}

void RunReport::printSwitches() const {
  std::map<std::pair<std::string, std::string>, Counts> awaited, converted;
  for (const auto &[label, counts] : launches)
    if (label.outcome == Outcome::Awaited || label.outcome == Outcome::Wanted ||
        ranConverted(label))
      (ranConverted(label) ? converted : awaited)[{label.symbol, label.key}] +=
          label.outcome == Outcome::Wanted ? Counts() : counts;
  for (const auto &[kernel, counts] : converted) {
    if (!awaited.contains(kernel))
      continue;
    uint64_t earlier = awaited[kernel].launches;
    std::string after = earlier ? ", after " + counted(earlier, "launch", "launches") : "";
    std::fprintf(stderr, "Switched to its conversion %.1f s into the run%s: %s\n",
                 std::chrono::duration<double>(counts.first).count(), after.c_str(),
                 names.at(kernel.first).c_str());
  }
}

void RunReport::printKept() const {
  for (const auto &[label, counts] : launches)
    if (label.outcome == Outcome::Kept && label.reason.empty())
      std::fprintf(stderr,
                   "Routing of %s ended, as looking at its calls cost more than it saved.\n",
                   label.symbol.c_str());
    else if (label.outcome == Outcome::Kept)
      std::fprintf(stderr, "PyTorch's default ran %s of %s: %s.\n",
                   counted(counts.launches, "shape", "shapes").c_str(), label.symbol.c_str(),
                   label.reason.c_str());
}

void RunReport::printAdvice() const {
  constexpr size_t mostAdvice = 3;
  std::set<std::string> given;
  // A route says itself why it has left calls to a closed library.
  bool hasRoute = std::ranges::any_of(launches, [](const auto &each) {
    return each.first.outcome == Outcome::Routed || each.first.outcome == Outcome::Kept;
  });
  for (const Row &row : rows) {
    bool isExplained = hasRoute && row.label.reason.starts_with(reasons::closed);
    std::string advice = ranConverted(row.label) || isExplained ? "" : adviseOn(row.label);
    if (!advice.empty() && row.usage.tookTimeOf(all) && given.size() < mostAdvice &&
        given.insert(advice).second)
      std::fprintf(stderr, "For %s:\n  %s\n", names.at(row.label.symbol).c_str(), advice.c_str());
  }
}

void RunReport::print(const Recording &originals) const {
  Usage replaced;
  for (const Row &row : rows)
    if (wasReplaced(row.label))
      replaced.add(row.usage);
  std::fprintf(stderr, "resass-exec: replaced %" PRIu64 " of %s", replaced.launches,
               counted(all.launches, "launch", "launches").c_str());
  if (all.seconds > 0)
    std::fprintf(stderr, ", with %.1f%% of about %.3f ms on the GPU",
                 100 * replaced.seconds / all.seconds, 1e3 * all.seconds);
  std::fputc('\n', stderr);
  printTable();
  printGain(originals);
  printSwitches();
  printKept();
  printAdvice();
}

bool RunReport::hasConverted() const {
  return std::ranges::any_of(rows, ranConverted, &Row::label);
}

std::set<std::string> RunReport::unconvertedAttention() const {
  std::set<std::string> found;
  for (const Row &row : rows)
    if (!ranConverted(row.label) && seemsToBeAttention(row.label) && row.usage.tookTimeOf(all))
      found.insert(names.at(row.label.symbol));
  return found;
}

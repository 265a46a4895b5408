#include "verify/Verify.h"

#include "dialects/sass/Lift.h"
#include "passes/recovery/Recover.h"
#include "verify/Comparison.h"
#include "verify/Relaunch.h"
#include "verify/launches/MadeCase.h"
#include "verify/launches/Search.h"

#include <format>

using namespace resass;
using namespace resass::verify;

namespace {

struct PlannedCase {
  const char *name;
  launches::Shape shape;
  /// Of the inputs' elements. Large ones make one key take nearly all the weight.
  double deviation;
};

/// Lengths at, just above and just below multiples of 64, from one row to more steps than a ring of
/// buffers has stages.
constexpr PlannedCase plan[] = {
    {"one-tile", {128, 128, 1, 1}, 1},     {"one-row", {1, 1, 2, 1}, 1},
    {"past-an-edge", {129, 257, 2, 1}, 1}, {"short-of-an-edge", {191, 127, 1, 2}, 1},
    {"many-heads", {65, 97, 3, 2}, 1},     {"many-keys", {63, 833, 1, 2}, 1},
    {"many-rows", {449, 385, 1, 1}, 1},    {"large-scores", {256, 256, 2, 1}, 3}};

class Trial {
public:
  Trial(mlir::MLIRContext *context, const Request &request, Report &report)
      : context(context), request(request), report(report), comparison(context, request) {}

  void runGivenCases() {
    for (cases::Case launch : request.cases) {
      Comparison::Reference reference = comparison.runOriginal(launch);
      cases::Results results = resultsOf(launch, reference.memory);
      if (!reference.finding)
        reference.finding = checkOriginal(launch, results);
      for (auto [buffer, contents] : llvm::zip(launch.buffers, results))
        if (buffer.role == cases::Buffer::Role::Output && !reference.finding)
          buffer.expected = contents;
      if (!conclude(launch, reference.finding
                                ? reference.finding
                                : comparison.runConverted(launch, reference, results)))
        return;
    }
  }

  void runMadeCases() {
    std::optional<machine::Dimensions> block = guardedBlock(*request.sidecar);
    if (!block)
      throw Decline("no-launch", "No guard gives the size of the original's block.");
    auto module = sass::liftFunction(context, request.originalImage, request.original);
    recoverTileProgram(*module, {.threads = (*block)[0]});
    launches::Roles roles(*module->getOps<tile::KernelOp>().begin());
    launches::Search search(roles, *block, [&](const auto &draft, llvm::ArrayRef<uint8_t> params) {
      return brokenGuards(*request.sidecar, {draft.grid, draft.block, {}, params.vec()}).size();
    });
    for (auto [index, planned] : llvm::enumerate(plan))
      if (!runPlanned(roles, search, planned, request.seed * std::size(plan) + index))
        return;
  }

  void summarize() {
    if (report.verdict == Verdict::Agrees)
      report.text =
          std::format("In {} of {}, the results were the original's and nothing went wrong.",
                      counted(comparison.runs, "run"), counted(report.cases.size(), "case"));
  }

private:
  static std::string counted(size_t count, const char *noun) {
    return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  }

  std::optional<Finding> checkOriginal(const cases::Case &launch, const cases::Results &results) {
    if (auto changed = cases::findChangedInput(launch, cases::initialContents(launch), results))
      return Finding{Verdict::Undecided, "the original changes an input\n" +
                                             cases::describe(launch, *changed, "before", "after")};
    if (auto wrong = cases::compareWithExpected(launch, results))
      return Finding{Verdict::Undecided,
                     "the original doesn't give what the case expects\n" +
                         cases::describe(launch, *wrong, "expected", "original")};
    return std::nullopt;
  }

  bool runPlanned(const launches::Roles &roles, launches::Search &search,
                  const PlannedCase &planned, uint64_t seed) {
    // The tile program doesn't say all that the original reads, so a draft may be no valid launch.
    constexpr unsigned attempts = 3;
    std::optional<Finding> finding = Finding{Verdict::Undecided, "no launch passes the guards"};
    for (unsigned attempt = 0; attempt < attempts; ++attempt) {
      auto found = search.find(planned.shape, seed * attempts + attempt);
      if (!found)
        continue;
      launches::MadeCase made(roles, found->first, std::move(found->second), planned.deviation,
                              seed);
      cases::Case &launch = made.launch;
      launch.name = planned.name;
      launch.kernel = request.original.name;
      launch.dynamicSharedBytes = comparison.original.dynamicBytesUpTo(Runnable::maxSharedEnd);
      Comparison::Reference reference = comparison.runOriginal(launch, /*notesTouched=*/true);
      finding = reference.finding;
      if (finding)
        continue;
      launch.dynamicSharedBytes = comparison.original.dynamicBytesUpTo(
          llvm::alignTo(reference.outcome.sharedBytesUsed, 1024));
      made.fit(reference.memory);
      cases::Results results = cases::initialContents(launch);
      for (auto [buffer, contents] : llvm::zip(launch.buffers, results))
        contents = buffer.expected.value_or(contents);
      return conclude(
          launch, comparison.runConverted(launch, reference, results,
                                          std::bind_front(&launches::MadeCase::explain, &made)));
    }
    return note({.name = planned.name}, finding);
  }

  bool conclude(const cases::Case &launch, const std::optional<Finding> &finding) {
    report.cases.push_back(launch);
    return note(launch, finding);
  }

  /// Returns whether to go on. A difference outweighs an undecided case.
  bool note(const cases::Case &launch, const std::optional<Finding> &finding) {
    Verdict verdict = finding ? finding->verdict : Verdict::Agrees;
    request.progress(
        llvm::StringRef(std::format("{:<10} {:<17} {}", nameOf(verdict), launch.name, launch.note))
            .rtrim()
            .str());
    if (verdict == Verdict::Differs || (finding && report.verdict == Verdict::Agrees)) {
      report.verdict = verdict;
      report.text = std::format("case {}, {}", launch.name, finding->text);
    }
    return verdict != Verdict::Differs;
  }

  mlir::MLIRContext *context;
  const Request &request;
  Report &report;
  Comparison comparison;
};

} // namespace

Report verify::verify(const Request &request) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  Report report;
  try {
    Trial trial(&context, request, report);
    if (request.cases.empty())
      trial.runMadeCases();
    else
      trial.runGivenCases();
    trial.summarize();
  } catch (const Decline &decline) {
    report.verdict = Verdict::Undecided;
    report.text = std::format("[{}] {}", decline.cause, decline.what());
    if (decline.address)
      report.text += std::format("\n  /*{:04x}*/ {}", *decline.address, decline.instruction);
  }
  return report;
}

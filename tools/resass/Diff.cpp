#include "diff/Callees.h"
#include "diff/Report.h"
#include "tools/resass/DiffBuild.h"
#include "tools/resass/DiffLimits.h"
#include "tools/resass/DiffMarkdown.h"
#include "llvm/ADT/StringExtras.h"

#include <unistd.h>

using namespace resass;
using namespace resass::cli;

/// Takes names with commas between them, or `all` or `none`.
static uint16_t parseClasses(const char *option, llvm::StringRef list) {
  uint16_t classes = 0;
  for (llvm::StringRef item : llvm::split(list, ',')) {
    std::string name = item.trim().lower();
    auto known = std::ranges::find(diff::differenceNames, name);
    unsigned bit = 1U << (known - diff::differenceNames.begin());
    if (name == "all")
      classes |= diff::cosmeticDifferences;
    else if (bit & diff::cosmeticDifferences)
      classes |= bit;
    else if (name != "none" && !name.empty())
      throw InputError(std::string(option) + " takes renamed, moved, reordered, scheduling, " +
                       "respelled, all or none, not '" + item.str() +
                       "'; real changes are always shown");
  }
  return classes;
}

namespace {
class Diff : public Command {
public:
  void declare(Options &options) override {
    a.declare(options, "A");
    b.declareSecond(options, "B");
    options.option("--show", shown,
                   "Also list these classes: renamed,moved,reordered,scheduling,respelled or all");
    options.option("--hide", hidden, "List all classes but these");
    options.option("-U,--context", context, "Lines around each difference; 2 by default");
    options.flag("--brief", isBrief, "Print counts and resources, and no instructions");
    options.choice("--format", format, {"text", "json", "markdown"},
                   "text by default; markdown suits a pull request");
    options.flag("--json", json, "The same as --format json");
    options.option("--fail-on", conditions,
                   "What exits with 1: changes, which is the default, or any of "
                   "changes,registers,spills,occupancy; registers=8 allows 8 more");
    options.choice("--color", colour, {"auto", "always", "never"},
                   "By default, colour is for a terminal without NO_COLOR");
    options.option("--threads", threads[0], "The block size for occupancy");
    options.option("--threads-b", threads[1], "The same for B, if it differs");
    options.option("--dynamic-shared", shared[0], "Dynamic shared bytes for occupancy");
    options.option("--dynamic-shared-b", shared[1], "The same for B, if it differs");
  }

  int run() override {
    if (json && !format.empty() && format != "json")
      throw InputError("--json and --format " + format + " contradict each other");
    if (a.path == "-" && b.path == "-")
      throw InputError("only one of the files can be standard input");
    json |= format == "json";
    DiffStyle style = chooseStyle();
    DiffLimits limits(conditions);
    diff::Launch launchA = launchOf(0), launchB = launchOf(1);
    Query queryA = a.query(), queryB = b.query();
    bool isNarrowed = queryB.architecture || queryA.image || queryB.image;
    if (!queryB.architecture)
      queryB.architecture = queryA.architecture;
    FileBuild buildA(a, queryA), buildB(b, queryB);
    diff::Choice choice{buildA.chosenName, buildB.chosenName, isNarrowed};
    diff::FunctionPairer pairer(buildA, buildB, choice);
    diff::Settings settings = settingsFor(pairer, choice);
    settings.launchA = launchA;
    settings.launchB = launchB;
    return naming(a.path + " or " + b.path, [&] {
      std::vector<diff::EntryPair> pairs = pairer.byName;
      while (!pairer.isDone())
        std::ranges::move(pairer.byCode(), std::back_inserter(pairs));
      if (!queryA.kernel.empty() || !queryB.kernel.empty())
        for (diff::EntryPair pair : std::vector(pairs))
          std::ranges::move(pairCallees(buildA, buildB, pair), std::back_inserter(pairs));
      return report(buildA, buildB, pairs, settings, style, limits);
    });
  }

private:
  static void write(const std::string &text) { std::fwrite(text.data(), 1, text.size(), stdout); }

  bool report(diff::Build &buildA, diff::Build &buildB, std::span<const diff::EntryPair> pairs,
              const diff::Settings &settings, const DiffStyle &style,
              const DiffLimits &limits) const {
    diff::JsonReport document(style.hidden);
    MarkdownReport comment(style, settings);
    diff::Tally tally;
    std::optional<Decline> firstDecline;
    std::string breached;
    for (diff::EntryPair pair : pairs) {
      diff::Outcome outcome(loadPair(buildA, buildB, pair), settings);
      tally.add(outcome);
      if (!firstDecline)
        firstDecline = outcome.decline;
      std::vector<std::string> breaches = limits.breaches(outcome);
      for (const std::string &breach : breaches)
        breached += "resass: over the limit: " + breach + " in " + pair.b->target + " " +
                    printable(pair.b->name) + "\n";
      if (json)
        write(document.add(outcome));
      else if (format == "markdown")
        comment.add(outcome, breaches);
      else if (outcome.kind != diff::Outcome::Kind::Identical || pairs.size() == 1)
        write(describeOutcome(outcome, style));
    }
    write(json                   ? document.finish(tally)
          : format == "markdown" ? comment.finish(tally)
                                 : describeTally(tally, style));
    std::fflush(stdout);
    std::fputs(breached.c_str(), stderr);
    bool fails = !breached.empty() ||
                 (limits.failsOnChanges && tally.overall() == diff::Outcome::Kind::Changed);
    if (!fails && firstDecline)
      throw Decline(*firstDecline);
    return fails;
  }

  DiffStyle chooseStyle() const {
    uint16_t listed = parseClasses("--show", shown);
    if (shown.empty() && (json || !hidden.empty()))
      listed = diff::cosmeticDifferences;
    listed &= ~parseClasses("--hide", hidden);
    const char *refusal = std::getenv("NO_COLOR");
    bool suitsColour = isatty(STDOUT_FILENO) && !(refusal && *refusal);
    return {colour == "always" || (colour == "auto" && suitsColour),
            static_cast<uint16_t>(diff::cosmeticDifferences & ~listed),
            context.value_or(DiffStyle().context), isBrief};
  }

  diff::Launch launchOf(size_t side) const {
    diff::Launch launch{threads[side] ? threads[side] : threads[0],
                        shared[side].value_or(shared[0].value_or(0))};
    if (launch.threads && (*launch.threads < 1 || *launch.threads > 1024))
      throw InputError("a block has 1 to 1024 threads, not " + std::to_string(*launch.threads));
    return launch;
  }

  Input a, b;
  std::string shown, hidden, format, colour = "auto", conditions = "changes";
  std::optional<unsigned> context;
  /// For A and for B.
  std::array<std::optional<unsigned>, 2> threads, shared;
  bool isBrief = false, json = false;
};
} // namespace

std::unique_ptr<Command> cli::createDiff() { return std::make_unique<Diff>(); }

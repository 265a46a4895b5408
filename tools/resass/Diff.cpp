#include "tools/resass/DiffText.h"
#include "tools/resass/Input.h"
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
      throw InputError(std::string(option) + " takes renamed, moved, reordered, scheduling, all " +
                       "or none, not '" + item.str() + "'; real changes are always shown");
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
                   "Also list these classes: renamed,moved,reordered,scheduling or all");
    options.option("--hide", hidden, "List all classes but these");
    options.option("-U,--context", context, "Lines around each difference; 2 by default");
    options.flag("--brief", isBrief, "Print counts and resources, and no instructions");
    options.flag("--json", json, "Print the report as JSON");
    options.choice("--color", colour, {"auto", "always", "never"},
                   "By default, colour is for a terminal without NO_COLOR");
    options.option("--threads", threads[0], "The block size for occupancy");
    options.option("--threads-b", threads[1], "The same for B, if it differs");
    options.option("--dynamic-shared", shared[0], "Dynamic shared bytes for occupancy");
    options.option("--dynamic-shared-b", shared[1], "The same for B, if it differs");
  }

  int run() override {
    DiffStyle style = chooseStyle();
    diff::Launch launchA = launchOf(0), launchB = launchOf(1);
    std::vector<diff::FunctionPair> pairs = choosePairs();
    diff::JsonReport report(style.hidden);
    diff::Tally tally;
    std::optional<Decline> firstDecline;
    for (const diff::FunctionPair &pair : pairs) {
      diff::Outcome outcome = naming(a.path + " or " + b.path, [&] {
        return diff::Outcome(pair, launchA, launchB, pairs.size() > 1);
      });
      tally.add(outcome);
      if (!firstDecline)
        firstDecline = outcome.decline;
      if (json)
        write(report.add(outcome));
      else if (outcome.kind != diff::Outcome::Kind::Identical || pairs.size() == 1)
        write(describeOutcome(outcome, style));
    }
    write(json ? report.finish(tally) : describeTally(tally, style));
    if (tally.overall() == diff::Outcome::Kind::Declined)
      throw Decline(*firstDecline);
    return tally.overall() == diff::Outcome::Kind::Changed;
  }

private:
  static void write(const std::string &text) { std::fwrite(text.data(), 1, text.size(), stdout); }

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

  static std::vector<Selection> functionsOf(Input &input, const Query &query) {
    return input.reading([&] {
      return query.kernel.empty() ? diff::allFunctions(input.library(), query)
                                  : std::vector{input.library().selectFunction(query)};
    });
  }

  std::vector<diff::FunctionPair> choosePairs() {
    if (a.path == "-" && b.path == "-")
      throw InputError("only one of the files can be standard input");
    Query queryA = a.query(), queryB = b.query();
    if (!queryB.architecture)
      queryB.architecture = queryA.architecture;
    std::vector<Selection> inA = functionsOf(a, queryA), inB = functionsOf(b, queryB);
    if (!queryA.kernel.empty() && !queryB.kernel.empty())
      return {{inA[0], inB[0], diff::FunctionPair::Basis::Choice}};
    bool isOneChosen = !queryA.kernel.empty() || !queryB.kernel.empty();
    std::vector<diff::FunctionPair> pairs = diff::pairFunctions(inA, inB, isOneChosen);
    if (isOneChosen)
      std::erase_if(pairs, [](const diff::FunctionPair &pair) {
        return pair.basis == diff::FunctionPair::Basis::None;
      });
    return pairs;
  }

  Input a, b;
  std::string shown, hidden, colour = "auto";
  std::optional<unsigned> context;
  /// For A and for B.
  std::array<std::optional<unsigned>, 2> threads, shared;
  bool isBrief = false, json = false;
};
} // namespace

std::unique_ptr<Command> cli::createDiff() { return std::make_unique<Diff>(); }

// resass-gpu-check: checks and times converted FlashAttention-2 kernels. See
// docs/design/gpu-check.md.

#include "support/Error.h"
#include "tests/gpu/Check.h"
#include "tests/gpu/HostCost.h"
#include "tests/gpu/Timing.h"
#include "verify/gpu/CommandLine.h"
#include "verify/gpu/Isolation.h"

#include <fnmatch.h>
#include <random>

using namespace resass;
using namespace resass::gpu;

namespace {

struct Options {
  std::vector<std::string> plain, causal;
  std::string pairsPath;
  std::string suite = "full";
  std::vector<std::string> patterns;
  KernelTraits traits;
  uint64_t seed = std::random_device()();
  bool eachEntry = false, noCheck = false, noTime = false, verbose = false, probe = false;
  bool hostCost = false;
  TimingOptions timing;
  IsolationOptions isolation;
};

void declareOptions(CLI::App &app, Options &options) {
  app.option_defaults()->always_capture_default();
  app.add_option("--plain", options.plain, "An original without a mask, then its conversions");
  app.add_option("--causal", options.causal, "A causal original, then its conversions");
  app.add_option("--pairs", options.pairsPath,
                 "A file of lines 'plain|causal ORIGINAL CONVERTED' with altered originals")
      ->check(CLI::ExistingFile);
  app.add_option("--suite", options.suite, "The cases")->check(CLI::IsMember(suiteNames()));
  app.add_option("--cases", options.patterns, "Only those whose names match one of these globs");
  app.add_flag("--each-entry", options.eachEntry, "Force each entry point in turn");
  app.add_flag("--no-check", options.noCheck, "Only time");
  app.add_flag("--no-time", options.noTime, "Only check");
  app.add_flag("-v,--verbose", options.verbose, "Print each case's errors");
  app.add_flag("--probe", options.probe, "Only print the name of the Hopper GPU");
  app.add_flag("--host-cost", options.hostCost, "Only time how long launches take to enqueue");
  app.add_option("--seed", options.seed, "Of the data; fresh by default")->default_str("");
  app.add_option("--rounds", options.timing.rounds, "Timed replays")->check(CLI::Range(1, 1000));
  app.add_option("--csv", options.timing.csvPath, "Also write the times here");
  app.add_option("--timeout", options.isolation.timeoutSeconds, "Seconds for one step; 0 for none");
  app.add_flag("--in-process", options.isolation.inProcess, "Don't fork, for compute-sanitizer");
  KernelTraits &traits = options.traits;
  app.add_option("--head-size", traits.headSize)->check(CLI::Range(8, referenceThreads));
  app.add_flag("--bf16", traits.bfloat, "The elements are bf16, not fp16");
  app.add_option("--tile-rows", traits.tileRows, "The original's")->check(CLI::Range(16, 256));
  app.add_option("--tile-keys", traits.tileKeys, "The original's")->check(CLI::Range(16, 256));
  app.add_option("--threads", traits.threads, "The original's")->check(CLI::Range(32, 1024));
}

std::vector<Case> selectCases(const Options &options) {
  std::vector<Case> cases = suiteCases(options.suite, options.traits);
  if (!options.patterns.empty())
    std::erase_if(cases, [&](const Case &each) {
      return std::ranges::none_of(options.patterns, [&](const std::string &pattern) {
        return fnmatch(pattern.c_str(), each.name.c_str(), 0) == 0;
      });
    });
  if (cases.empty())
    throw InputError("no case of the suite '" + options.suite + "' matches");
  return cases;
}

/// Paths in the file are relative to its folder.
void readPairs(const Options &options, std::vector<Pairing> &pairings) {
  std::filesystem::path folder = std::filesystem::path(options.pairsPath).parent_path();
  std::ifstream file(options.pairsPath);
  for (std::string line; std::getline(file, line);) {
    std::string mask, original, converted;
    if (!(std::istringstream(line) >> mask >> original >> converted) && mask.empty())
      continue;
    if (converted.empty() || (mask != "plain" && mask != "causal"))
      throw InputError(options.pairsPath + ": '" + line + "' is not a mask and two paths");
    KernelTraits traits = options.traits;
    traits.causal = mask == "causal";
    for (Pairing &pairing :
         makePairings(traits, folder / original, {folder / converted}, options.eachEntry)) {
      pairing.altered = true;
      pairings.push_back(pairing);
    }
  }
}

std::vector<Pairing> collectPairings(const Options &options) {
  std::vector<Pairing> pairings;
  for (bool causal : {false, true}) {
    const std::vector<std::string> &paths = causal ? options.causal : options.plain;
    if (paths.empty())
      continue;
    KernelTraits traits = options.traits;
    traits.causal = causal;
    std::ranges::move(
        makePairings(traits, paths[0], {paths.begin() + 1, paths.end()}, options.eachEntry),
        std::back_inserter(pairings));
  }
  if (!options.pairsPath.empty())
    readPairs(options, pairings);
  if (pairings.empty())
    throw InputError("nothing to check: give --plain, --causal or --pairs");
  return pairings;
}

/// A kernel that failed its check isn't timed: its speed means nothing.
std::vector<Field> fieldsToTime(const std::vector<Pairing> &pairings,
                                const std::vector<Verdict> &verdicts) {
  std::vector<Field> fields(2);
  for (size_t i = 0; i < pairings.size(); ++i)
    if (verdicts[i] == Verdict::Passed && !pairings[i].altered)
      fields[pairings[i].traits.causal].push_back(pairings[i]);
  std::erase_if(fields, [](const Field &field) { return field.empty(); });
  return fields;
}

int exitCodeOf(const std::vector<Verdict> &verdicts) {
  if (verdicts.front() == Verdict::NoGpu) {
    std::cout << "skipped: no Hopper GPU was found\n";
    return exitSkipped;
  }
  return std::ranges::count(verdicts, Verdict::Passed) == std::ssize(verdicts) ? 0 : exitFailed;
}

int probe(const Options &options) {
  int code = exitCodeOf(runIsolated(1, [](size_t) { return true; }, options.isolation));
  if (code == 0)
    std::cout << gpuName() << '\n';
  return code;
}

int checkAndTime(const Options &options) {
  std::vector<Case> cases = selectCases(options);
  std::vector<Pairing> pairings = collectPairings(options);
  if (options.hostCost) {
    auto time = [&](size_t) {
      timeEnqueueing(pairings, options.seed);
      return true;
    };
    return exitCodeOf(runIsolated(1, time, options.isolation));
  }
  std::vector<Verdict> verdicts(pairings.size(), Verdict::Passed);
  if (!options.noCheck) {
    auto check = [&](size_t i) {
      if (i == 0)
        std::cout << "Checking on " << gpuName() << " with --seed " << options.seed << std::endl;
      return checkPairing(pairings[i], cases, options.seed, options.verbose);
    };
    verdicts = runIsolated(pairings.size(), check, options.isolation);
  }

  std::vector<Field> fields = fieldsToTime(pairings, verdicts);
  std::erase_if(cases, [](const Case &each) { return !each.timed; });
  if (options.noTime || fields.empty() || cases.empty()) {
    if (options.noCheck)
      throw InputError("there is nothing to time, and --no-check was given");
    return exitCodeOf(verdicts);
  }
  auto time = [&](size_t) {
    timeFields(fields, cases, options.seed, options.timing);
    return true;
  };
  verdicts.insert(verdicts.begin(), runIsolated(1, time, options.isolation).front());
  return exitCodeOf(verdicts);
}

} // namespace

int main(int argc, char **argv) try {
  CLI::App app("Checks converted FlashAttention-2 kernels against their originals and float64, "
               "and times them.");
  Options options;
  declareOptions(app, options);
  return runCommandLine(app, argc, argv,
                        [&] { return options.probe ? probe(options) : checkAndTime(options); });
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return exitBadInput;
}

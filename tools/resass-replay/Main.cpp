// resass-replay: runs saved cases on a Hopper GPU. See docs/reference/cases.md.

#include "support/OutputFiles.h"
#include "tools/resass-replay/Replay.h"
#include "verify/gpu/CommandLine.h"
#include "verify/gpu/Isolation.h"
#include "verify/gpu/Stopwatch.h"

#include <format>

using namespace resass;
using namespace resass::replay;
using namespace resass::gpu;

namespace {

struct Options {
  std::string original, second, listPath, csvPath;
  std::vector<std::string> casePaths;
  Query query;
  ReplayOptions replay;
  IsolationOptions isolation;
};

void declareOptions(CLI::App &app, Options &options) {
  auto *original = app.add_option("ORIGINAL", options.original, "A file with the kernel for sm_90");
  app.add_option("SECOND", options.second,
                 "A converted cubin beside its sidecar, or a recompiled one");
  auto *cases =
      app.add_option("--case", options.casePaths, "A case, or a folder of them; repeatable")
          ->allow_extra_args(false);
  auto *kernel = app.add_option("-k,--kernel", options.query.kernel,
                                "If neither the sidecar nor the case names it");
  auto *image = app.add_option("--image", options.query.image, "An image's number in ORIGINAL");
  app.add_option("--list", options.listPath, "A file of lines 'CASES ORIGINAL [SECOND]'")
      ->excludes(original, cases, kernel, image);
  app.set_version_flag("--version", "resass-replay " RESASS_VERSION);
  app.option_defaults()->always_capture_default();
  auto *time =
      app.add_flag("--time", options.replay.time, "Also time the kernels of each case that passes");
  app.add_option("--rounds", options.replay.rounds, "Timed replays")->check(CLI::Range(1, 1000));
  app.add_option("--csv", options.csvPath, "Also write the times here")->needs(time);
  app.add_option(
      "--save", options.replay.saveFolder,
      "Write the cases to this folder, with the original's results as the expected ones");
  app.add_option("--timeout", options.isolation.timeoutSeconds, "Seconds for one step; 0 for none");
  app.add_flag("--in-process", options.isolation.inProcess, "Don't fork, for compute-sanitizer");
  app.footer("Example:\n  resass-replay library.so fast.cubin --case cases --time\n\n"
             "Exit codes: 0 all passed, 1 a case failed, 2 bad input or usage, 77 no Hopper GPU.");
  app.get_formatter()->enable_footer_formatting(false);
}

std::string csvField(const std::string &text) {
  std::ostringstream quoted;
  quoted << std::quoted(text, '"', '"');
  return text.find_first_of(",\"\n") == std::string::npos ? text : quoted.str();
}

void reportTimes(const std::vector<Trial> &trials, const Times *times, const std::string &csvPath) {
  std::string csv = "gpu,case,original_us,second_us,speedup\n", slowest;
  std::vector<double> speedUps;
  for (size_t index = 0; index < trials.size(); ++index) {
    auto [original, second] = times[index];
    const std::string &name = trials[index].launch.name;
    if (original == 0)
      continue;
    csv += std::format("{},{},{:.3f},", csvField(gpuName()), csvField(name), original);
    csv += second == 0 ? ",\n" : std::format("{:.3f},{:.4f}\n", second, original / second);
    if (second == 0)
      continue;
    speedUps.push_back(original / second);
    if (speedUps.back() == std::ranges::min(speedUps))
      slowest = name;
  }
  if (!speedUps.empty())
    std::cout << std::format("Speed of the second kernel: geometric mean {:.3f} x over {} cases, "
                             "worst {:.3f} x ({})\n",
                             geometricMean(speedUps), speedUps.size(), std::ranges::min(speedUps),
                             slowest)
              << std::flush;
  if (!csvPath.empty())
    writeFiles({{csvPath, asBytes(csv)}});
}

int replayAll(const Options &options) {
  TrialReader reader;
  if (!options.listPath.empty())
    reader.addList(options.listPath);
  else if (options.original.empty() || options.casePaths.empty())
    throw InputError("give ORIGINAL and --case, or --list; see --help");
  for (const std::string &path : options.casePaths)
    reader.add(path, options.original, options.second, options.query);
  if (!options.csvPath.empty())
    checkWritable(options.csvPath);
  const std::vector<Trial> &trials = reader.trials;
  std::set<std::string> names;
  for (const Trial &trial : trials)
    if (!options.replay.saveFolder.empty() && !names.insert(trial.launch.name).second)
      throw InputError("--save would write two cases as " + trial.launch.name + ".json");

  auto *times = mapShared<Times>(trials.size());
  auto job = [&](size_t index) { return replayTrial(trials[index], options.replay, times[index]); };
  std::vector<Verdict> verdicts = runIsolated(trials.size(), job, options.isolation);
  if (verdicts.front() == Verdict::NoGpu) {
    std::cout << "skipped: no Hopper GPU was found\n";
    return exitSkipped;
  }
  size_t passed = std::ranges::count(verdicts, Verdict::Passed);
  std::cout << std::format("{} of {} cases passed on {}\n", passed, trials.size(), gpuName());
  reportTimes(trials, times, options.csvPath);
  return passed == trials.size() ? 0 : exitFailed;
}

} // namespace

int main(int argc, char **argv) try {
  CLI::App app("Runs saved cases on a GPU, and compares and times two kernels on them.");
  Options options;
  declareOptions(app, options);
  return runCommandLine(app, argc, argv, [&] { return replayAll(options); });
} catch (const std::exception &error) {
  std::cerr << "resass-replay: error: " << error.what() << '\n';
  return exitBadInput;
}

#include "tools/resass-replay/Replay.h"

#include "tools/resass-replay/Side.h"
#include "verify/gpu/Isolation.h"
#include "verify/gpu/Stopwatch.h"

#include <algorithm>
#include <format>
#include <iostream>

namespace resass::replay {
namespace {

using Finding = std::optional<std::string>;

class Replay {
public:
  explicit Replay(const Trial &trial)
      : trial(trial), launch(trial.launch), initial(initialContents(launch)), buffers(launch) {}

  Finding check(const std::string &saveFolder) {
    cases::Results original, second;
    if (Finding finding = runSide(original))
      return finding;
    if (!saveFolder.empty())
      save(saveFolder, original);
    if (trial.hasSecond()) {
      if (Finding finding = runSide(second))
        return finding;
      if (auto difference = compareResults(launch, original, second))
        return "DIFFERS " + describe(launch, *difference, "original", sides[1].name) +
               describeInstability(original);
    }
    for (size_t index = 0; index < sides.size(); ++index)
      if (auto difference = compareWithExpected(launch, index == 0 ? original : second))
        return "DIFFERS " + describe(launch, *difference, "expected", sides[index].name);
    wroteOutput = original != initial;
    return std::nullopt;
  }

  /// What was compared, after `check` found nothing.
  std::string verdict() const {
    bool expected = std::ranges::any_of(
        launch.buffers, [](const cases::Buffer &buffer) { return buffer.expected.has_value(); });
    std::string text = trial.hasSecond() ? (expected ? "agrees, as expected" : "agrees")
                                         : (expected ? "as expected" : "ran, uncompared");
    return wroteOutput ? text : text + ", but changed no buffer";
  }

  Times time(unsigned rounds) {
    gpu::beginActivity("timing " + launch.name);
    std::vector<gpu::Enqueue> contenders;
    for (const Side &side : sides) {
      side.upload(initial);
      contenders.emplace_back([&side](CUstream stream) { side.enqueue(stream); });
    }
    // Enough for a replay of about a millisecond, which hides the cost of starting the graph.
    double estimate = std::ranges::max(gpu::timeLaunches(contenders, 1, 1));
    int launches = std::clamp(1000 / std::max(estimate, 5.0), 1.0, 200.0);
    std::vector<double> medians = gpu::timeLaunches(contenders, launches, rounds);
    return {medians.front(), trial.hasSecond() ? medians.back() : 0};
  }

private:
  /// Loads and runs the next side.
  Finding runSide(cases::Results &results) {
    gpu::beginActivity(launch.name + (sides.empty() ? ", the original" : ", the second kernel"));
    const Side &side = sides.emplace_back(trial, !sides.empty(), buffers);
    if (Finding refusal = side.refusal())
      return "REFUSED " + *refusal;
    results = side.run(initial);
    if (Finding place = buffers.findStrayWrite())
      return "STRAY WRITE by the " + side.name + " kernel, " + *place;
    if (auto change = findChangedInput(launch, initial, results))
      return "INPUT CHANGED " + describe(launch, *change, "before", side.name);
    return std::nullopt;
  }

  /// A race or the order of atomics in the original is no fault of the second kernel.
  std::string describeInstability(const cases::Results &original) const {
    gpu::beginActivity(launch.name + ", the original once more");
    auto difference = compareResults(launch, original, sides[0].run(initial));
    return difference ? "\n  The original also differs from itself: " +
                            describe(launch, *difference, "first", "second")
                      : "";
  }

  void save(const std::string &folder, const cases::Results &results) const {
    gpu::beginActivity("saving " + launch.name);
    cases::Case copy = launch;
    for (size_t index = 0; index < results.size(); ++index)
      if (copy.buffers[index].role == cases::Buffer::Role::Output)
        copy.buffers[index].expected = results[index];
    cases::writeCases(folder, {&copy, 1});
  }

  const Trial &trial;
  const cases::Case &launch;
  const cases::Results initial;
  const GuardedBuffers buffers;
  std::deque<Side> sides;
  bool wroteOutput = false;
};

} // namespace

bool replayTrial(const Trial &trial, const ReplayOptions &options, Times &times) {
  gpu::beginActivity("preparing " + trial.launch.name);
  Replay replay(trial);
  Finding finding = replay.check(options.saveFolder);
  std::string line =
      std::format("{:32} {}", trial.launch.name, finding ? *finding : replay.verdict());
  if (!finding && options.time) {
    times = replay.time(options.rounds);
    line += std::format(" {:10.2f} us", times.original);
    if (trial.hasSecond())
      line += std::format(" {:10.2f} us {:6.3f} x", times.second, times.original / times.second);
  }
  std::cout << line << std::endl;
  return !finding;
}

} // namespace resass::replay

#include "tests/gpu/HostCost.h"

#include "verify/gpu/Isolation.h"
#include "verify/gpu/Stopwatch.h"

#include <chrono>
#include <format>
#include <iostream>

namespace resass::gpu {
namespace {

/// A sample's launches fit in the driver's queue, so none waits for the GPU.
constexpr int rounds = 61, launchesInSample = 128;

/// So many launches take turns. The longest series have more tensor maps than the runtime keeps.
struct Series {
  const char *name;
  int length;
  bool changesShape;
};
constexpr std::array<Series, 5> allSeries{{{"one launch", 1, false},
                                           {"8 places", 8, false},
                                           {"128 places", 128, false},
                                           {"8 shapes", 8, true},
                                           {"128 shapes", 128, true}}};

class Launches {
public:
  Launches(const Series &series, const KernelTraits &traits, uint64_t seed) {
    for (int i = 0; i < series.length; ++i) {
      int shape = series.changesShape ? i : 0, length = traits.tileRows * (1 + shape % 4);
      Case each{
          .batches = 1 + shape % 3, .heads = 2 + shape % 7, .queries = length, .keys = length};
      Problem &problem = *problems.emplace_back(std::make_unique<Problem>(each, traits, seed));
      launches.push_back(
          problem.launch(outputs.emplace_back(new Outputs(problem.newOutputs()))->results()));
    }
  }

  double microsecondsEach(const Contender &contender, CUstream stream) const {
    synchronize();
    auto start = std::chrono::steady_clock::now();
    for (size_t i = 0; i < launchesInSample; ++i)
      contender.enqueue(launches[i % launches.size()], stream);
    std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    synchronize();
    return time.count() / launchesInSample;
  }

private:
  std::vector<std::unique_ptr<Problem>> problems;
  std::vector<std::unique_ptr<Outputs>> outputs;
  std::vector<Launch> launches;
};

} // namespace

void timeEnqueueing(const std::vector<Pairing> &pairings, uint64_t seed) {
  std::cout << std::format("\nMicroseconds to enqueue a launch for {}: medians of {} samples\n",
                           gpuName(), rounds);
  Owned<CUstream> stream = createStream();
  for (const Pairing &pairing : pairings) {
    std::array contenders{Contender::original(pairing), Contender::converted(pairing)};
    std::cout << std::format("\n{:14.14}  original converted  more\n", pairing.label());
    for (const Series &series : allSeries) {
      beginActivity(std::format("enqueueing {}", series.name));
      Launches launches(series, pairing.traits, seed);
      std::array<std::vector<double>, 2> samples;
      for (int turn = 0; turn < 2 * rounds; ++turn)
        samples[turn % 2].push_back(launches.microsecondsEach(contenders[turn % 2], stream.get()));
      double theirs = median(samples[0]), ours = median(samples[1]);
      std::cout << std::format("{:14} {:9.2f} {:9.2f} {:5.2f}", series.name, theirs, ours,
                               ours - theirs)
                << std::endl;
    }
  }
}

} // namespace resass::gpu

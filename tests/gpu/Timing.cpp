#include "tests/gpu/Timing.h"

#include "verify/gpu/Isolation.h"
#include "verify/gpu/Stopwatch.h"

#include <algorithm>
#include <format>
#include <fstream>
#include <iostream>

namespace resass::gpu {
namespace {

constexpr int longLength = 8192;

double operationsOf(const Case &cell, const KernelTraits &traits) {
  return (traits.causal ? 2.0 : 4.0) * cell.batches * cell.heads * cell.queries * cell.keys *
         traits.headSize;
}

/// Enough for a replay of about a millisecond, which hides the cost of starting the graph.
int launchesPerGraph(double operations) {
  constexpr double operationsPerMicrosecond = 3e8, shortestLaunch = 5;
  return std::max(1.0, 1000 / (shortestLaunch + operations / operationsPerMicrosecond));
}

class SpeedUps {
public:
  void add(const Case &cell, double speedUp) {
    all.push_back(speedUp);
    if (cell.keys >= longLength)
      longCells.push_back(speedUp);
  }

  void print(const std::string &label) const {
    std::cout << std::format("{}: geometric mean {:.3f} x over {} cells", label, geometricMean(all),
                             all.size());
    if (!longCells.empty())
      std::cout << std::format(", {:.3f} x over {} of length >= {}", geometricMean(longCells),
                               longCells.size(), longLength);
    std::cout << std::format(", worst {:.3f} x", std::ranges::min(all)) << std::endl;
  }

private:
  std::vector<double> all, longCells;
};

/// Adds each pairing's speed-ups to its place in `overall`.
void timeField(const Field &field, const std::vector<Case> &cells, uint64_t seed, unsigned rounds,
               std::ostream &csv, std::vector<SpeedUps> &overall) {
  const KernelTraits &traits = field.front().traits;
  const char *mask = traits.causal ? "causal" : "plain";
  beginActivity("loading the kernels to time");
  std::vector<Contender> contenders;
  contenders.push_back(Contender::original(field.front()));
  std::cout << std::format("\n{:14} {:>9}", mask, "original");
  for (const Pairing &pairing : field) {
    contenders.push_back(Contender::converted(pairing));
    std::cout << std::format(" {:>17.17}", pairing.label());
  }
  std::cout << "  best TFLOP/s\n";

  std::vector<SpeedUps> speedUps(field.size());
  for (const Case &cell : cells) {
    beginActivity(std::format("timing {} {}", mask, cell.name));
    Problem problem(cell, traits, seed);
    Outputs outputs = problem.newOutputs();
    Launch launch = problem.launch(outputs.results());
    double operations = operationsOf(cell, traits);
    std::vector<Enqueue> launches;
    for (const Contender &contender : contenders)
      launches.emplace_back([&](CUstream stream) { contender.enqueue(launch, stream); });
    std::vector<double> times = timeLaunches(launches, launchesPerGraph(operations), rounds);

    std::cout << std::format("{:14} {:9.2f}", cell.name, times[0]);
    for (size_t i = 0; i < field.size(); ++i) {
      double time = times[i + 1], speedUp = times[0] / time;
      speedUps[i].add(cell, speedUp);
      overall[i].add(cell, speedUp);
      std::cout << std::format(" {:11.2f} {:4.2f}x", time, speedUp);
      csv << std::format("{},{},{},{},{},{},{},{},{:.3f},{:.3f},{:.4f}\n", gpuName(), mask,
                         cell.batches, cell.heads, cell.keys, traits.headSize, field[i].label(),
                         contenders[i + 1].entry(launch), times[0], time, speedUp);
    }
    std::cout << std::format(" {:13.0f}", operations / std::ranges::min(times) / 1e6) << std::endl;
  }
  for (size_t i = 0; i < field.size(); ++i)
    speedUps[i].print(std::format("{} ({})", field[i].label(), mask));
}

} // namespace

void timeFields(const std::vector<Field> &fields, const std::vector<Case> &cells, uint64_t seed,
                const TimingOptions &options) {
  std::ofstream csv;
  if (!options.csvPath.empty()) {
    csv.exceptions(std::ios::failbit | std::ios::badbit);
    beginActivity("writing " + options.csvPath);
    csv.open(options.csvPath);
  }
  csv << std::unitbuf
      << "gpu,mask,batch,heads,length,head_size,kernel,entry,original_us,converted_us,speedup\n";
  std::cout << std::format("\nMicroseconds a launch on {}: medians of {} graph replays\n",
                           gpuName(), options.rounds);

  auto [smallest, largest] = std::ranges::minmax_element(fields, {}, &Field::size);
  std::vector<SpeedUps> overall(largest->size());
  for (const Field &field : fields)
    timeField(field, cells, seed, options.rounds, csv, overall);
  if (fields.size() < 2 || smallest->size() != largest->size())
    return;
  std::cout << '\n';
  for (size_t i = 0; i < overall.size(); ++i)
    overall[i].print(std::format("{} and {}", fields[0][i].label(), fields[1][i].label()));
}

} // namespace resass::gpu

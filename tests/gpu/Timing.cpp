#include "tests/gpu/Timing.h"

#include "tests/gpu/Isolation.h"

#include <algorithm>
#include <cmath>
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

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

/// Microseconds a launch for each contender. The order rotates, so that none always follows the
/// same neighbour or meets the same clock speed.
std::vector<double> timeCell(const std::vector<Contender> &contenders, const Launch &launch,
                             int launches, unsigned rounds) {
  Owned<CUstream> owner = createStream();
  CUstream stream = owner.get();
  std::vector<Owned<CUgraphExec>> graphs;
  for (const Contender &contender : contenders)
    graphs.push_back(captureGraph(stream, [&] {
      for (int i = 0; i < launches; ++i)
        contender.enqueue(launch, stream);
    }));

  // The warm-up also keeps the GPU busy while the timed replays are enqueued.
  for (const auto &graph : graphs)
    RESASS_DRIVER_CALL(cuGraphLaunch, graph.get(), stream);
  size_t count = graphs.size();
  auto contenderAt = [&](size_t turn) { return (turn + turn / count) % count; };
  std::vector<Owned<CUevent>> marks;
  for (size_t turn = 0; turn <= rounds * count; ++turn) {
    RESASS_DRIVER_CALL(cuEventRecord, marks.emplace_back(createEvent()).get(), stream);
    if (turn < rounds * count)
      RESASS_DRIVER_CALL(cuGraphLaunch, graphs[contenderAt(turn)].get(), stream);
  }
  synchronize();

  std::vector<std::vector<double>> samples(count);
  for (size_t turn = 0; turn < rounds * count; ++turn) {
    float milliseconds = 0;
    RESASS_DRIVER_CALL(cuEventElapsedTime, &milliseconds, marks[turn].get(), marks[turn + 1].get());
    samples[contenderAt(turn)].push_back(1000.0 * milliseconds / launches);
  }
  std::vector<double> medians(count);
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

class SpeedUps {
public:
  void add(const Case &cell, double speedUp) {
    all.push_back(speedUp);
    if (cell.keys >= longLength)
      longCells.push_back(speedUp);
  }

  void print(const std::string &label) const {
    std::cout << std::format("{}: geometric mean {:.3f} x over {} cells", label, mean(all),
                             all.size());
    if (!longCells.empty())
      std::cout << std::format(", {:.3f} x over {} of length >= {}", mean(longCells),
                               longCells.size(), longLength);
    std::cout << std::format(", worst {:.3f} x", std::ranges::min(all)) << std::endl;
  }

private:
  static double mean(const std::vector<double> &values) {
    double logarithms = 0;
    for (double value : values)
      logarithms += std::log(value);
    return std::exp(logarithms / values.size());
  }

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
    std::vector<double> times = timeCell(contenders, launch, launchesPerGraph(operations), rounds);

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

#include "verify/gpu/Stopwatch.h"

#include <algorithm>
#include <cmath>

namespace resass::gpu {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

std::vector<double> timeLaunches(const std::vector<Enqueue> &contenders, int launches,
                                 unsigned rounds) {
  Owned<CUstream> owner = createStream();
  CUstream stream = owner.get();
  std::vector<Owned<CUgraphExec>> graphs;
  for (const Enqueue &enqueue : contenders)
    graphs.push_back(captureGraph(stream, [&] {
      for (int i = 0; i < launches; ++i)
        enqueue(stream);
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

double geometricMean(const std::vector<double> &values) {
  double logarithms = 0;
  for (double value : values)
    logarithms += std::log(value);
  return std::exp(logarithms / values.size());
}

} // namespace resass::gpu

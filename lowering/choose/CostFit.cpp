#include "lowering/choose/CostFit.h"

#include "lowering/Compile.h"
#include "lowering/choose/CostModel.h"
#include "lowering/choose/Tuning.h"
#include "support/JsonField.h"

#include <bit>
#include <cmath>

using namespace resass;
using namespace resass::lowering;

namespace {

/// The tuner times 16-bit attention on as many keys as rows, in whole blocks of the original.
struct TimedShape {
  int64_t planes, length;
};

struct TimedClass {
  int64_t headSize;
  bool uneven;
  uint32_t multiprocessors;
  std::vector<TimedShape> shapes;
};

/// One schedule's estimate, as an expression whose parameters are a shape and the costs.
class ScheduleModel {
public:
  ScheduleModel(const TimedClass &timed, const schedule::Schedule &schedule) : timed(timed) {
    auto input = [&](size_t offset) { return pool.param(offset, 64); };
    sidecar::Expr length = input(offsetof(Inputs, shape.length));
    Workload work{.planes = input(offsetof(Inputs, shape.planes)),
                  .rows = length,
                  .usualKeys = input(offsetof(Inputs, usualKeys)),
                  .mostKeys = length,
                  .uneven = timed.uneven,
                  .bytesPerKey = 4 * timed.headSize};
    time = estimateTime(pool, work, schedule,
                        {input(offsetof(Inputs, costs.launch)), input(offsetof(Inputs, costs.tile)),
                         input(offsetof(Inputs, costs.step))});
  }

  /// For each shape.
  std::vector<uint64_t> estimates(const Costs &costs) const {
    std::vector<uint64_t> all;
    for (TimedShape shape : timed.shapes) {
      // The uneven rows are causal ones.
      Inputs inputs{shape, timed.uneven ? shape.length / 2 + 1 : shape.length, costs};
      auto params = std::bit_cast<std::array<uint8_t, sizeof inputs>>(inputs);
      sidecar::ExprValues values(pool, {.params = params, .smCount = timed.multiprocessors});
      all.push_back(values[time].value());
    }
    return all;
  }

private:
  struct Inputs {
    TimedShape shape;
    int64_t usualKeys;
    Costs costs;
  };

  const TimedClass &timed;
  sidecar::ExprPool pool;
  sidecar::Expr time;
};

} // namespace

/// Least squares in the logarithm, by a search along each cost with ever shorter strides.
static Costs bestCosts(const ScheduleModel &model, const std::vector<double> &nanoseconds) {
  using Point = std::array<double, 3>;
  auto rounded = [](Point point, double scale) {
    auto [launch, tile, step] = point;
    return Costs{std::lround(scale * launch), std::lround(scale * tile), std::lround(scale * step)};
  };
  auto misfit = [&](Point point) {
    // On whole nanoseconds the search would stall. For these shapes, estimates scale with the
    // costs.
    constexpr double scale = 1000;
    double sum = 0;
    for (auto [estimate, time] : llvm::zip(model.estimates(rounded(point, scale)), nanoseconds))
      sum += std::pow(std::log(double(estimate) / scale / time), 2);
    return sum;
  };
  Point best = {2000, 1000, 1000};
  double least = misfit(best);
  for (double stride = 2; stride > 1.001;) {
    Point from = best;
    auto around = [&](double cost) {
      return std::array{cost, std::max(cost / stride, 1.0),
                        std::min(cost * stride, double(Costs::most))};
    };
    for (double launch : around(from[0]))
      for (double tile : around(from[1]))
        for (double step : around(from[2]))
          if (double own = misfit({launch, tile, step}); own < least) {
            least = own;
            best = {launch, tile, step};
          }
    if (best == from)
      stride = std::sqrt(stride);
  }
  return rounded(best, 1);
}

static TimedClass readTimedClass(const json::Field &root) {
  auto count = [](const json::Field &field) {
    constexpr uint32_t most = 1 << 20;
    field.require(field.number() >= 1 && field.number() <= most, "is not between 1 and 2^20");
    return field.number();
  };
  TimedClass timed{count(root["head_size"]), root["uneven"].flag(), count(root["blocks"])};
  for (const json::Field &shape : root["shapes"].items()) {
    std::vector<json::Field> sizes = shape.items();
    shape.require(sizes.size() == 2, "is not a number of planes and a length");
    timed.shapes.push_back({count(sizes[0]), count(sizes[1])});
  }
  root["shapes"].require(!timed.shapes.empty(), "is empty");
  return timed;
}

static std::vector<double> readNanoseconds(const json::Field &microseconds, size_t shapes) {
  std::vector<double> times;
  for (const json::Field &time : microseconds.items()) {
    time.require(time.json.is_number() && time.json.get<double>() > 0, "is not a positive number");
    times.push_back(1000 * time.json.get<double>());
  }
  microseconds.require(times.size() == shapes, "does not have one time for each shape");
  return times;
}

std::string lowering::fitCosts(std::string_view times) {
  json::Json document = json::parse(times), entries = json::Json::array();
  json::Field root{document, ""};
  root["format"].require(root["format"].text() == "resass-tuning-times",
                         "is not resass-tuning-times");
  root["version"].require(root["version"].number() == Tuning::version,
                          "is not " + std::to_string(Tuning::version));
  TimedClass timed = readTimedClass(root);
  json::Field all = root["microseconds"];
  all.require(all.json.is_object() && !all.json.empty(), "names no schedules");
  for (const auto &item : all.json.items()) {
    json::Field own = all[item.key()];
    ScheduleModel model(timed, naming(own.path, [&] { return parseSchedule(item.key()); }));
    Costs costs = bestCosts(model, readNanoseconds(own, timed.shapes.size()));
    entries.push_back({{"schedule", item.key()},
                       {"launch_ns", costs.launch},
                       {"tile_ns", costs.tile},
                       {"step_ns", costs.step},
                       {"estimates_ns", model.estimates(costs)}});
  }
  json::Json fitted{
      {"format", "resass-tuning-costs"}, {"version", Tuning::version}, {"entries", entries}};
  return fitted.dump(2) + "\n";
}

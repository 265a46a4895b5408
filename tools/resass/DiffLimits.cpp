#include "tools/resass/DiffLimits.h"

#include "llvm/ADT/StringExtras.h"

#include <format>

using namespace resass;
using namespace resass::cli;

int64_t Gauge::read(std::span<const diff::Resource> resources) const {
  int64_t sum = 0;
  for (const diff::Resource &resource : resources)
    sum += std::ranges::count(keys, resource.key) * resource.amount;
  return sum;
}

DiffLimits::DiffLimits(std::string_view conditions) {
  for (llvm::StringRef item : llvm::split(conditions, ',')) {
    auto [word, number] = item.split('=');
    std::string name = word.trim().lower();
    const auto *gauge = std::ranges::find(gauges, name, &Gauge::name);
    uint32_t allowance = 0;
    if (name == "changes" && !item.contains('=')) {
      failsOnChanges = true;
      continue;
    }
    if (number = number.trim(); gauge != gauges.end())
      number.consume_back(gauge->unit);
    if (gauge == gauges.end() || (item.contains('=') && number.getAsInteger(10, allowance)))
      throw InputError("--fail-on takes changes, registers, spills or occupancy, the last three " +
                       std::string("with an allowance such as registers=8; not '") + item.str() +
                       "'");
    allowances[gauge - gauges.begin()] = allowance;
  }
}

std::vector<std::string> DiffLimits::breaches(const diff::Outcome &outcome) const {
  std::vector<std::string> found;
  for (size_t i = 0; outcome.comparison && i < gauges.size(); ++i) {
    const Gauge &gauge = gauges[i];
    int64_t before = gauge.read(outcome.comparison->a.resources),
            after = gauge.read(outcome.comparison->b.resources);
    if (const std::optional<uint32_t> &allowance = allowances[i];
        allowance && (gauge.isMoreWorse ? after - before : before - after) > *allowance)
      found.push_back(std::format("{0} {1}{3} -> {2}{3}", gauge.name, before, after, gauge.unit));
  }
  return found;
}

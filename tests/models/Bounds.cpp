#include "tests/models/Bounds.h"

#include "verify/model/Real.h"

#include <bit>
#include <cmath>
#include <map>

namespace resass::probe {

std::optional<Distance> boundOf(const Probe &probe) {
  // The results of these three are fixed-point numbers first, so near zero they have few bits.
  static const std::map<std::string_view, Distance> single = {
      {"SIN", {0, 0x1p-21}}, {"COS", {0, 0x1p-21}}, {"LG2", {2, 0x1p-21}}, {"EX2", {2}},
      {"RCP", {1}},          {"RSQ", {2}},          {"SQRT", {1}},         {"TANH", {256}},
      {"RCP64H", {1}},       {"RSQ64H", {1}}};
  if (probe.name() != "MUFU")
    return std::nullopt;
  Distance bound = single.at(probe.instruction.modifiers.front());
  return probe.instruction.modifiers.size() > 1 ? Distance{1, bound.absolute} : bound;
}

bool isWithin(const Probe &probe, Distance bound, uint32_t model, uint32_t gpu, Distance &worst) {
  Kind kind = probe.kindOf("b");
  model::Format format = kind == Kind::F16    ? model::f16
                         : kind == Kind::BF16 ? model::bf16
                         : kind == Kind::F32  ? model::f32
                                              : model::Format{11, 20};
  if (model == gpu)
    return true;
  if (uint64_t{model ^ gpu} >> format.width() ||
      std::max(format.magnitude(model), format.magnitude(gpu)) >= format.infinity())
    return false;
  auto valueOf = [&](uint32_t bits) {
    return std::bit_cast<double>(model::Real::unpack(format, bits).pack(model::f64));
  };
  double absolute = std::abs(valueOf(model) - valueOf(gpu)), ulps = std::abs(double(model) - gpu);
  if (bound.absolute && ulps > bound.ulps) {
    worst.absolute = std::max(worst.absolute, absolute);
    return absolute <= bound.absolute;
  }
  worst.ulps = std::max(worst.ulps, ulps);
  return ulps <= bound.ulps;
}

} // namespace resass::probe

#include "runtime/exec/interposer/LoadedConversion.h"

#include "runtime/exec/interposer/Handlers.h"
#include "runtime/exec/interposer/Process.h"

#include <set>

using namespace resass;
using namespace resass::exec;

/// The words that the sidecar reads, other than halves of addresses.
static std::vector<uint32_t> findSizes(const sidecar::ExprPool &exprs) {
  std::set<uint32_t> words, halves;
  for (const sidecar::ExprNode &node : exprs.nodes())
    if (node.op == sidecar::Op::Param && node.width == 32)
      words.insert(node.immediate);
    else if (node.op == sidecar::Op::Param && node.width == 64)
      halves.insert({uint32_t(node.immediate), uint32_t(node.immediate + 4)});
  std::erase_if(words, [&](uint32_t offset) { return halves.contains(offset); });
  return {words.begin(), words.end()};
}

LoadedConversion &LoadedConversion::of(const Conversion &conversion) {
  static std::mutex &guard = *new std::mutex;
  static auto &all = *new std::map<std::string, LoadedConversion>;
  std::lock_guard lock(guard);
  return all.try_emplace(conversion.cubinPath, conversion).first->second;
}

// Conversions mostly beat their originals by far, and a framework's default only narrowly.
LoadedConversion::LoadedConversion(const Conversion &conversion)
    : conversion(conversion),
      againstOriginal(conversion.cubinPath + ".times", /*favoursConversion=*/true),
      againstDefault(conversion.cubinPath + ".routes", /*favoursConversion=*/false),
      sizes(findSizes(conversion.sidecar.exprs)) {
  if (settings().checks && conversion.isWhole)
    shielded([&] { checker.emplace(conversion.readOutputs()); });
}

const LoadedConversion::InContext &LoadedConversion::in(const StreamContext &context) {
  uint64_t id = context.id();
  std::lock_guard lock(mutex);
  auto [found, isNew] = loaded.try_emplace(id);
  if (isNew && context.sm() != hopperSm)
    found->second.whyNot = notHopperReason;
  else if (isNew && conversion.isWhole)
    shielded([&] { load(found->second); });
  return found->second;
}

void LoadedConversion::load(InContext &here) {
  std::string cubin = conversion.readCubin();
  try {
    OutsideCapture outside;
    CUdevice device = 0;
    std::array<char, 256> model{};
    RESASS_DRIVER_CALL(cuCtxGetDevice, &device);
    RESASS_DRIVER_CALL(cuDeviceGetName, model.data(), model.size() - 1, device);
    here.contest.race = &againstDefault;
    here.contest.seed.addText(model.data() + conversion.sidecar.cubinSha256);
    here.kernel = new ResassKernel(conversion.sidecar, cubin);
  } catch (const std::runtime_error &error) {
    throw InputError("can't load " + conversion.cubinPath + ": " + error.what());
  }
}

ShapeKey LoadedConversion::shapeOf(const InContext &here, const ResassLaunch &launch) const {
  // Larger words are reals, seeds or parts of addresses, and say nothing about the work.
  constexpr uint32_t largest = 1 << 24;
  ShapeKey shape = here.contest.seed;
  for (uint32_t blocks : launch.grid)
    shape.addSize(blocks);
  Bytes params(static_cast<const uint8_t *>(launch.params), launch.paramBytes);
  for (uint32_t offset : sizes)
    shape.addSize(std::min(resass::load<uint32_t>(params, offset, "a size"), largest));
  return shape;
}

#include "lowering/recompile/Interface.h"

#include "lifter/container/Clusters.h"
#include "lifter/isa/Archs.h"

#include <algorithm>

using namespace resass;

std::set<std::string_view> recompile::managedVariables(const Cubin &cubin) {
  constexpr uint8_t managedFlag = 4;
  std::set<std::string_view> names;
  for (const elf::Symbol &symbol : cubin.symbols)
    if (symbol.type != elf::functionSymbol && symbol.other & managedFlag)
      names.insert(symbol.name);
  return names;
}

void recompile::requirePlainLaunch(const Cubin &cubin, std::span<const Function *const> kernels) {
  for (const Function *kernel : kernels)
    if (runsInClusters(cubin, *kernel))
      throw Decline("no-lowering", "The kernel runs in clusters.");
}

static uint32_t staticSharedBytes(const Cubin &cubin, const Function &kernel) {
  uint32_t reserved = isa::nearestFacts(cubin.architecture.sm).sharedBegin;
  return std::max(kernel.sharedBytes, reserved) - reserved;
}

static std::map<std::string_view, uint64_t> constantPlaces(const Cubin &cubin) {
  std::map<std::string_view, uint64_t> places;
  const elf::Section *bank = cubin.elf.find(".nv.constant3");
  for (const elf::Symbol &symbol : cubin.symbols)
    if (bank && symbol.section == bank - cubin.elf.sections.data() && symbol.size)
      places[symbol.name] = symbol.value;
  return places;
}

void recompile::requireSameInterface(const Cubin &original,
                                     std::span<const Function *const> kernels,
                                     const Cubin &result) {
  auto require = [](bool holds, const char *what) {
    if (!holds)
      throw Decline("launch-abi",
                    std::string("ptxas did not lay out ") + what + " as the original has them.");
  };
  require(constantPlaces(original) == constantPlaces(result), "the constants");
  require(managedVariables(original) == managedVariables(result), "the managed variables");
  for (const Function *kernel : kernels) {
    auto twin = std::ranges::find(result.functions, kernel->name, &Function::name);
    require(twin != result.functions.end(), "the kernels");
    require(kernel->parameters == twin->parameters, "the parameters");
    uint32_t before = staticSharedBytes(original, *kernel),
             after = staticSharedBytes(result, *twin);
    require(after >= before && after < before + 16, "the shared variables");
  }
}

/// A quarter of a multiprocessor has 512 registers for each lane, given out in eights.
static unsigned registersForWarps(unsigned warps) { return std::min(512 / warps / 8 * 8, 255U); }

static unsigned warpsOfQuarter(const Function &kernel) {
  return 512 / ((std::clamp(kernel.registers, 32U, 255U) + 7) / 8 * 8);
}

unsigned recompile::registersForOccupancy(const Function &kernel) {
  return registersForWarps(warpsOfQuarter(kernel));
}

unsigned recompile::registersForLaunch(const Function &kernel) {
  unsigned threads = 1024;
  if (auto block = kernel.requiredThreads ? kernel.requiredThreads : kernel.maxThreads)
    threads = std::clamp((*block)[0] * (*block)[1] * (*block)[2], 1U, threads);
  return registersForWarps(std::min(warpsOfQuarter(kernel), (threads + 127) / 128));
}

std::string recompile::withRegisterLimits(std::string ptx,
                                          const std::map<std::string, unsigned> &limits) {
  for (const auto &[name, limit] : limits)
    ptx.insert(ptx.find("\n{", ptx.find(".entry " + name + "(")),
               "\n.maxnreg " + std::to_string(limit));
  return ptx;
}

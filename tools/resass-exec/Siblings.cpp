#include "tools/resass-exec/Siblings.h"

#include "lifter/isa/Isa.h"

#include <algorithm>
#include <map>
#include <numeric>

using namespace resass;

/// What a kernel computes with. Bounds and masks add other instructions, and unrolling adds more of
/// each in proportion.
static constexpr std::array<std::string_view, 11> arithmeticMnemonics = {
    "HMMA", "IMMA", "MUFU", "FADD", "FMUL", "FFMA", "HADD2", "HMUL2", "F2FP", "I2F", "I2FP"};
using ArithmeticMix = std::array<double, arithmeticMnemonics.size()>;

static ArithmeticMix mixOf(isa::Arch arch, const Function &function) {
  ArithmeticMix mix{};
  isa::Instruction instruction;
  for (uint32_t at = 0; at + instructionBytes <= function.code.size(); at += instructionBytes)
    if (isa::decode(arch, load<isa::Word>(function.code, at, "an instruction"), at, instruction))
      if (const auto *found = std::ranges::find(arithmeticMnemonics, instruction.mnemonic->name);
          found != arithmeticMnemonics.end())
        ++mix[found - arithmeticMnemonics.begin()];
  double sum = std::max(1.0, std::reduce(mix.begin(), mix.end()));
  for (double &share : mix)
    share /= sum;
  return mix;
}

std::vector<const Function *> exec::findSiblings(const Cubin &image, const Function &kernel) {
  // In FlashAttention-2, other bounds are up to 0.05 away, and a bias, a softcap or dropout 0.25.
  constexpr double furthest = 0.12;
  constexpr size_t most = 4;
  std::optional<isa::Arch> arch = isa::findArch(image.architecture.name());
  if (!arch)
    return {};
  ArithmeticMix own = mixOf(*arch, kernel);
  std::multimap<double, const Function *> near;
  for (const Function &other : image.functions) {
    if (&other == &kernel || !other.isKernel || other.parameters != kernel.parameters)
      continue;
    double distance =
        std::transform_reduce(own.begin(), own.end(), mixOf(*arch, other).begin(), 0.0, std::plus(),
                              [](double a, double b) { return std::abs(a - b); });
    if (distance <= furthest)
      near.emplace(distance, &other);
  }
  std::vector<const Function *> siblings;
  for (auto it = near.begin(); it != near.end() && siblings.size() < most; ++it)
    siblings.push_back(it->second);
  return siblings;
}

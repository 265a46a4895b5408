#include "diff/Interface.h"

#include "lifter/flow/Code.h"

using namespace resass;
using namespace resass::diff;

namespace {
struct Trait {
  const char *key, *label;
  std::string value;
};
} // namespace

static std::string joined(std::span<const uint32_t> numbers) {
  std::string text;
  for (uint32_t number : numbers)
    text += (text.empty() ? "" : " x ") + std::to_string(number);
  return text;
}

static std::string clusterOf(const ImageData &image, const Function &function) {
  constexpr uint8_t explicitCluster = 0x3e;
  std::string text;
  for (const info::Record &record : image.attributesOf(function)) {
    if (record.attribute == info::ClusterSize)
      text += ", " + joined(record.words());
    else if (record.attribute == info::MaxClusterSize)
      text += ", at most " + joined(record.words());
    else if (record.attribute == explicitCluster)
      text += ", required";
  }
  return text.empty() ? "any" : text.substr(2);
}

/// Those that aren't resources.
static std::vector<Trait> traitsOf(const ImageData &image, const Function &function) {
  std::string layout;
  for (Function::Parameter parameter : function.parameters)
    layout += (layout.empty() ? "" : ", ") + std::to_string(parameter.size) + " at " +
              std::to_string(parameter.offset);
  return {{"kind", "kind", function.isKernel ? "kernel" : "device function"},
          {"parameters", "parameters", layout.empty() ? "none" : layout},
          {"block", "required block",
           function.requiredThreads ? joined(*function.requiredThreads) : "any"},
          {"cluster", "cluster", clusterOf(image, function)}};
}

Reason diff::reasonOf(std::string key, const std::string &label, const std::string &before,
                      const std::string &after) {
  return {std::move(key), label + ": " + before + " -> " + after};
}

std::vector<Reason> diff::compareInterfaces(const Program &a, const Program &b) {
  std::vector<Reason> reasons;
  for (size_t i = 0; i < a.resources.size(); ++i)
    if (const Resource &left = a.resources[i], &right = b.resources[i];
        left.isInterface && left.amount != right.amount)
      reasons.push_back(reasonOf(left.key, left.label, std::to_string(left.amount),
                                 std::to_string(right.amount)));
  std::vector<Trait> left = traitsOf(*a.image, a.function), right = traitsOf(*b.image, b.function);
  for (size_t i = 0; i < left.size(); ++i)
    if (left[i].value != right[i].value)
      reasons.push_back(reasonOf(left[i].key, left[i].label, left[i].value, right[i].value));
  return reasons;
}

Hash diff::digestOf(const ImageData &image, const Function &function) {
  Hash hash = mixAll(0, image.cubin.architecture.name(), asText(function.code), function.registers,
                     function.sharedBytes, function.stackBytes, function.parameterBytes,
                     joined(function.maxThreads.value_or(Function::Dimensions{})));
  for (const Trait &trait : traitsOf(image, function))
    hash = mix(hash, trait.value);
  for (const elf::Relocation &entry : function.relocations)
    if (entry.symbol < image.cubin.symbols.size())
      hash += mix(entry.offset, image.targetOf(entry));
  try {
    std::vector<isa::Instruction> code =
        flow::decodeFunction(flow::archOf(image.cubin.architecture), function);
    References references = findReferences(image, Constants(image, function), function, code,
                                           flow::analyzeControlFlow(function, code));
    for (const Reference &reference : references.all)
      hash = mixAll(hash, reference.name, reference.contents);
    for (const auto &[name, contents] : references.variables)
      hash = mixAll(hash, name, contents);
  } catch (const Decline &) {
    for (unsigned bank = parameterBank + 1; bank < bankCount; ++bank)
      if (uint32_t section = image.bankOf(function, bank))
        hash = mixAll(hash, bank, image.sectionContents(section));
  }
  return hash;
}

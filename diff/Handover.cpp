#include "diff/Handover.h"

using namespace resass;
using namespace resass::diff;

/// Masks of R0 to R31. R1 is the stack pointer, and R20 and R21 hold the return address.
static constexpr uint32_t linkRegisters = 0x00300002, savedRegisters = 0xffcf0006;

/// Arguments start at R4, and a pointer takes an aligned pair.
static std::optional<uint32_t> argumentsOfSystemCall(const Reading &reading, uint32_t index,
                                                     const Operation &operation) {
  if (operation.name != "CALL" || operation.instruction.isGuarded())
    return std::nullopt;
  const Reference &reference = reading.program.references.all[index];
  const Term pointer = operation.word("a");
  for (auto [name, mask] :
       {std::pair("vprintf", 0xf0), {"malloc", 0x30}, {"free", 0x30}, {"__assertfail", 0x3df0}})
    if (reference.name == name || pointer == termOf({std::string("&") + name}))
      return mask;
  return std::nullopt;
}

Handover::Handover(const Reading &reading, uint32_t index, const Operation &operation) {
  std::optional<uint32_t> arguments = argumentsOfSystemCall(reading, index, operation);
  for (Input input : reading.program.values.inputsOf(index)) {
    if (input.port != Input::Handover || input.value == none)
      continue;
    flow::RegisterId id = reading.program.values.all[input.value].reg;
    uint32_t bit = id < 32 ? 1U << id : 0;
    if (!arguments || bit & (*arguments | linkRegisters))
      hash = mixAll(hash, id, reading.values[input.value]);
    if (arguments && bit & savedRegisters)
      saved[id] = reading.values[input.value];
  }
}

std::optional<Term> Handover::kept(flow::RegisterId id) const {
  auto found = saved.find(id);
  return found == saved.end() ? std::nullopt : std::optional(found->second);
}

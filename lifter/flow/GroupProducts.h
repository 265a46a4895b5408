// Follows the registers of warpgroup products in flight along every path of a function.
#pragma once

#include "lifter/flow/ControlFlow.h"

#include <optional>
#include <string>

namespace resass::flow {

inline bool isGroupProduct(const isa::Instruction &instruction) {
  return instruction.mnemonic->name.ends_with("GMMA");
}

/// An instruction that uses a product's register before the wait for that product.
struct EarlyUse {
  std::string message;
  uint32_t address, productAddress;
};

std::optional<EarlyUse> findEarlyUse(const ControlFlow &graph,
                                     std::span<const isa::Instruction> code);

} // namespace resass::flow

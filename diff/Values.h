// A function in SSA form: which value each instruction reads, whatever register holds it.
#pragma once

#include "diff/Pairing.h"
#include "lifter/flow/Ssa.h"

namespace resass::diff {

/// The contents of one register, from one definition.
struct Value {
  enum class Kind : uint8_t {
    /// What the register held when the block `place` was entered from outside.
    Initial,
    /// Written by the instruction `place`.
    Result,
    /// An argument of the block `place`.
    Join,
    /// What the subroutine that the instruction `place` calls leaves in the register.
    Returned,
  };
  struct Incoming {
    static constexpr uint32_t runningOn = none, outside = none - 1;

    /// The branch, call or return that brings it, or one of the above.
    uint32_t from;
    uint32_t value;
  };

  bool merges() const { return kind == Kind::Join || kind == Kind::Returned; }

  Kind kind;
  flow::RegisterId reg;
  uint32_t place;
  /// Its position among an instruction's results.
  uint32_t ordinal = 0;
  std::vector<Incoming> incoming;
};

/// How an instruction reads a value. An instruction's inputs are sorted by port.
struct Input {
  /// An operand has port `operand + slot`, and what a failed guard would leave in the registers
  /// that it writes has `preserved + slot`. A call to unseen code reads through `handover`.
  enum Port : uint8_t { Guard = 0, Operand = 1, Preserved = 64, Handover = 127 };

  uint8_t port;
  /// `none` where a preserved value can never be observed.
  uint32_t value;
};

/// A run of consecutive values or inputs.
struct Run {
  uint32_t first = 0, count = 0;
};

struct Values {
  std::span<const Input> inputsOf(uint32_t instruction) const {
    return std::span(inputs).subspan(reads[instruction].first, reads[instruction].count);
  }

  std::vector<Value> all;
  std::vector<Input> inputs;
  /// For each instruction.
  std::vector<Run> reads, results;
  /// For each block.
  std::vector<Run> arguments;
};

/// `callees` gives the entry block for each call that stays in the function. Values flow through
/// those, unless a call through a register may enter them too. Any other call reads and writes
/// registers by their names.
Values findValues(std::span<const isa::Instruction> code, const flow::ControlFlow &flow,
                  const flow::SsaPlan &plan, const std::map<uint32_t, uint32_t> &callees);

/// The block into which control runs on from the end of `block`, or `none`.
uint32_t runsOnInto(std::span<const isa::Instruction> code, const flow::ControlFlow &flow,
                    uint32_t block);

/// Visits the inputs that two instructions have at the same place of the same port. Returns false
/// if either has others.
template <typename Visit>
bool zipInputs(std::span<const Input> a, std::span<const Input> b, const Visit &visit) {
  size_t zipped = 0;
  for (size_t i = 0, j = 0; i < a.size() && j < b.size();) {
    if (a[i].port != b[j].port) {
      ++(a[i].port < b[j].port ? i : j);
      continue;
    }
    if (a[i].value != none && b[j].value != none)
      visit(a[i].port, a[i].value, b[j].value);
    ++i, ++j, ++zipped;
  }
  return zipped == a.size() && zipped == b.size();
}

} // namespace resass::diff

// One instruction as terms: what it reads, and what it makes of that.
#pragma once

#include "diff/LiveBytes.h"
#include "diff/Terms.h"

namespace resass::diff {

/// An operand that is read, whether from registers, the instruction or a constant bank.
struct Source {
  Hash hash() const;

  /// With any inversion applied. An address has one if it is 32 bits wide.
  std::vector<Term> words;
  bool negate = false, absolute = false;
  std::string_view suffix;
};

/// What the terms of one program's instructions depend on.
struct Reading {
  /// The term of a value, as far as the way to the block narrows it.
  Term within(uint32_t block, uint32_t value) const;

  const Program &program;
  Terms &terms;
  /// For each value.
  const std::vector<Term> &values;
  std::vector<uint8_t> liveBytes = findLiveBytes(program);
  /// For each block, some predicates that hold there.
  std::vector<std::vector<Term>> conditions;
  /// For each instruction, a name that its partner has too.
  std::vector<Hash> names;
  /// Stands for all the `__constant__` variables.
  Hash variables = 0;
};

struct Operation {
  Operation(const Reading &reading, uint32_t index);

  const Source &source(std::string_view slot) const { return sources[slotOf(slot)]; }
  /// Zero if this form lacks the operand.
  Term word(std::string_view slot, size_t n = 0) const;
  size_t slotOf(std::string_view slot) const;
  bool has(std::string_view modifier) const { return instruction.has(modifier); }
  /// Whether it writes to a register through this slot.
  bool writes(std::string_view slot) const;
  void write(std::string_view slot, std::vector<Term> words) {
    results[slotOf(slot)] = std::move(words);
  }

  /// Of the name, the modifiers and the sources as they are now.
  Hash hash() const;

  const isa::Instruction &instruction;
  Terms &terms;
  /// The mnemonic, which twins on the uniform datapath share.
  std::string_view name;
  std::vector<std::string_view> modifiers;
  Term guard;
  /// The bytes of its result that matter. The others may be given as anything.
  uint8_t liveBytes = allBytes;
  /// For each slot. A result that has no words is an unknown function of `hash`.
  std::vector<Source> sources;
  std::vector<std::vector<Term>> results;
};

/// What a word of a constant bank reads as, if it isn't a literal.
Term termOf(const Datum &datum);

/// Each gives the results that it knows, or puts the sources into their normal order. They are for
/// instructions without effects.
void interpretIntegers(Operation &operation);
void interpretFloats(Operation &operation);

/// Writes `pu` and `pv`, combined with `pp` as the modifiers say.
void writeComparison(Operation &operation, Term outcome);

} // namespace resass::diff

// One instruction, with what a kernel must load for it and store after it. See
// docs/design/models.md.
#pragma once

#include "lifter/isa/Isa.h"

namespace resass::probe {

inline constexpr isa::Arch arch = isa::Arch::Sm90a;
inline constexpr unsigned blockThreads = 128;

/// The parameters are the addresses of the inputs and the results, then the constant operand.
inline constexpr unsigned parameterBase = 0x210, constantOffset = parameterBase + 16;

/// Where the block's shared memory starts, and the words that each thread puts there.
inline constexpr unsigned sharedBase = 0x400, sharedWords = 24;

/// What a source's words hold. Narrow floats fill the word.
enum class Kind : uint8_t {
  Integer,
  Integer64,
  E4M3,
  E5M2,
  F16,
  BF16,
  F32,
  F64,
  /// The upper word of an F64.
  F64High,
  /// One bit for each predicate.
  Predicates,
  /// Where the elements of a sparse matrix belong.
  Sparsity,
  /// Of 16 bytes in shared memory.
  SharedAddress,
};

/// Registers that are loaded or stored. All predicates of a file travel in one word.
struct Port {
  isa::Register reg;
  Kind kind = Kind::Integer;
  std::string_view slot;
  /// The lanes of a warp must agree.
  bool isUniform = false;

  unsigned words() const { return kind == Kind::Predicates ? 1 : reg.count; }
};

/// A block's inputs, and likewise its results, are the ports' words in order, each for all threads.
struct Probe {
  /// Throws InputError unless `word` is an instruction that `standardize` gives.
  explicit Probe(isa::Word word);

  std::string_view name() const { return instruction.mnemonic->name; }
  bool isMatrix() const { return name().ends_with("MMA"); }
  bool isGroupProduct() const { return name().ends_with("GMMA"); }
  Kind kindOf(std::string_view slot) const;
  unsigned inputWords() const;
  unsigned resultWords() const;
  uint64_t seed() const { return word.low ^ word.high * 0x9e3779b97f4a7c15; }

  /// The blocks behind a committed result, and those of a full recording, which begins with them.
  unsigned sampleBlocks() const;
  unsigned fullBlocks() const;

  isa::Word word;
  isa::Instruction instruction;
  std::string text;
  /// The source in the slot "shared" goes on to shared memory.
  std::vector<Port> sources, results;
  /// The predicates that are stored.
  uint8_t predicateMask = 0;
};

/// The instruction with the registers and the constant's address that probes use. Nothing if
/// sm_90a can't encode that.
std::optional<isa::Word> standardize(isa::Instruction instruction);

/// The whole kernel.
std::vector<isa::Word> buildKernel(const Probe &probe);

/// The inputs of the first `blocks` blocks, and the constant operand. They follow from the word.
std::vector<uint32_t> makeInputs(const Probe &probe, unsigned blocks);
uint64_t makeConstant(const Probe &probe);

/// An immediate operand of this kind, as the word stores it.
uint32_t makeImmediate(Kind kind, uint64_t seed);

} // namespace resass::probe

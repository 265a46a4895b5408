// A cubin's functions and what it records about them.
#pragma once

#include "lifter/container/Architecture.h"
#include "lifter/container/Elf.h"
#include "lifter/container/Info.h"

namespace resass {

inline constexpr uint32_t instructionBytes = 16;

/// One code section: a kernel or device function, with the subroutines placed behind it.
struct Function {
  struct Parameter {
    uint32_t offset, size;

    bool operator==(const Parameter &) const = default;
  };
  struct Subroutine {
    std::string_view name;
    uint32_t address;
  };
  using Dimensions = std::array<uint32_t, 3>;

  std::string name;
  bool isKernel = false;
  uint32_t section = 0;
  Bytes code;
  /// The bank in which its compiler keeps its numbers and jump tables.
  Bytes constants;

  uint32_t registers = 0;
  /// Static shared memory. On sm_90 it includes the 1,024 bytes that the system reserves.
  uint32_t sharedBytes = 0;
  /// Local memory of one thread.
  uint32_t stackBytes = 0;
  /// Where the parameters lie in constant bank 0.
  uint32_t parameterBase = 0, parameterBytes = 0;
  /// In order. Their offsets count from `parameterBase`.
  std::vector<Parameter> parameters;
  std::optional<Dimensions> requiredThreads, maxThreads;

  std::vector<Subroutine> subroutines;
  std::vector<info::IndirectBranch> indirectBranches;
  /// The fields of `code` that the linker or loader fills in.
  std::vector<elf::Relocation> relocations;

  size_t instructionCount() const { return code.size() / instructionBytes; }
};

/// A parsed cubin. It refers to `bytes`, which must outlive it.
class Cubin {
public:
  /// Throws InputError if `bytes` is no well-formed cubin.
  explicit Cubin(Bytes bytes);

  Bytes bytes() const { return elf.bytes; }

  elf::File elf;
  Architecture architecture;
  std::vector<elf::Symbol> symbols;
  /// In the order of their sections.
  std::vector<Function> functions;
};

} // namespace resass

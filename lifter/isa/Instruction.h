// One machine instruction, as bits and as a structure.
#pragma once

#include "lifter/isa/Archs.h"

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace resass::isa {

/// The 128 bits of an instruction, laid out as in a little-endian code section.
struct Word {
  uint64_t low = 0;
  uint64_t high = 0;

  auto operator<=>(const Word &) const = default;
};
inline constexpr uint32_t instructionBytes = sizeof(Word);

enum class RegisterFile : uint8_t { None, R, UR, P, UP, B };

/// The index of RZ, URZ, PT or UPT. Barriers have no such register: theirs is one past the last.
/// An instruction stores it as all ones, however wide the field is.
constexpr uint8_t zeroIndex(RegisterFile file) {
  constexpr uint8_t indices[] = {0, 255, 255, 7, 7, 16};
  return indices[static_cast<int>(file)];
}

/// `count` consecutive registers, starting at `index`.
struct Register {
  RegisterFile file = RegisterFile::None;
  uint8_t index = 0;
  /// Follows from the instruction's modifiers. `decode` fills it in and `encode` ignores it.
  uint8_t count = 1;

  explicit operator bool() const { return file != RegisterFile::None; }
  /// RZ, URZ, PT or UPT: reads give zero or true in every word, and writes are dropped.
  bool isZero() const { return *this && index == zeroIndex(file); }
  bool operator==(const Register &) const = default;
};

enum class OperandKind : uint8_t {
  /// This form of the instruction has no operand in this position.
  None,
  /// `reg`, of any file: R4, UR4, P0, UP0, B0.
  Register,
  /// PR or UPR. `reg` is P0 or UP0 with count 7, and `value` is the mask of those really touched.
  Predicates,
  /// `value`, sign-extended if the text shows it as signed.
  Integer,
  /// `value` holds the bits of a number in `format`.
  Float,
  /// c[`bank`][`reg` + `value`], or cx[`descriptor`][`value`]. `reg` is R, UR or absent.
  Constant,
  /// desc[`descriptor`][`reg` + `uniform` + `value`]. Each register may be absent.
  Address,
  /// gdesc[`reg`]: the uniform registers that hold a warpgroup product's matrix descriptors.
  MatrixDescriptor,
  /// desc[`reg`]: a cache policy that stands alone.
  Descriptor,
  /// A code address. `value` is an offset in the section, like the instruction's own address.
  Target,
  /// `name`: a special register (SR_TID.X, SRZ), a scoreboard (SB0) or a keyword (2D, gsb0).
  Name,
};

/// An F64 value holds all 64 bits, of which the low 32 must be zero. Pairs have H0 in the low half.
enum class FloatFormat : uint8_t { F32, F64, F16, BF16, F16x2, BF16x2 };

/// The vendor's habits in spelling an operand. They carry no meaning.
enum Spelling : uint16_t {
  /// No comma before it: RET.REL R20 0x0.
  JoinedSpelling = 1,
  /// A space between a constant's brackets: c[0x0] [0x160].
  SpacedSpelling = 2,
  /// A target as its distance from the next instruction.
  RelativeSpelling = 4,
  /// An integer as the list of its set bits: {3,1}.
  BitListSpelling = 8,
  /// An address without its descriptor.
  NoDescriptorSpelling = 16,
  /// An address without its base if that is RZ or URZ, even with a suffix.
  NoZeroBaseSpelling = 32,
  /// An address without its uniform register if that is URZ.
  NoZeroUniformSpelling = 64,
  /// An integer of 64 bits without a sign.
  NoSignSpelling = 128,
  /// tmem[UR4] for an address, and idesc[UR5] for a descriptor.
  TensorSpelling = 256,
  /// A register's suffix outside its bars: |R0|.H1.
  OutsideSpelling = 512,
};

struct Operand {
  OperandKind kind = OperandKind::None;
  FloatFormat format = FloatFormat::F32;
  /// -x. On the integer instructions with .X the same bit means ~x, and sets `invert` instead.
  bool negate = false;
  /// |x|
  bool absolute = false;
  /// ~x, or !p
  bool invert = false;
  /// .reuse
  bool reuse = false;

  /// Set by `decode` and ignored by `encode`. They describe `reg`, except that the registers in an
  /// address or constant are only ever read.
  bool isRead = false;
  bool isWritten = false;
  /// The vendor's text leaves this operand out. Set by `decode` and ignored by `encode`.
  bool isOmitted = false;
  /// Bits of `Spelling`. Set by `decode` and ignored by `encode`.
  uint16_t spelling = 0;

  uint8_t bank = 0;
  Register reg;
  Register uniform;
  /// On sm_8x, global accesses have one although the vendor's text doesn't show it.
  Register descriptor;
  int64_t value = 0;
  /// For kind Name, the name. For the others, the suffix without its leading dot: a swizzle or
  /// selector (H0_H0, B1, ROW), an address's width or scale (64, U32, X4), or tnspA.tnspB.
  std::string_view name;

  bool operator==(const Operand &) const = default;
};

/// The scheduling bits.
struct Control {
  static constexpr uint8_t noBarrier = 7;

  uint8_t stall = 0;
  /// Bit 109 as it is stored. Clear asks the scheduler to prefer another warp.
  bool yield = false;
  /// The scoreboards (0 to 5) released when the results are written and the sources are read.
  uint8_t writeBarrier = noBarrier;
  uint8_t readBarrier = noBarrier;
  /// The scoreboards to wait for.
  uint8_t waitMask = 0;

  bool operator==(const Control &) const = default;
};

/// A field that the vendor's text doesn't show and that isn't at its usual value. These are rare.
struct HiddenField {
  std::string_view name;
  uint32_t value = 0;

  bool operator==(const HiddenField &) const = default;
};

enum class Flow : uint8_t {
  Next,
  /// To the Target operand (BRA), or to an absolute address (JMP).
  Branch,
  /// Through a register (BRX, JMX and their uniform twins).
  IndirectBranch,
  /// To the Target operand if there is one; otherwise through a relocation or a register.
  Call,
  Return,
  Exit,
};

/// Bits of `Mnemonic::reads` and `Mnemonic::writes`. A generic address sets the first three.
enum Space : uint8_t {
  GlobalSpace = 1,
  SharedSpace = 2,
  LocalSpace = 4,
  ConstantSpace = 8,
  /// Any other state: barriers, clocks, the order of memory accesses, convergence.
  MachineState = 16,
};

/// One position among a mnemonic's operands.
struct Slot {
  /// A lower-case identifier, unique in the mnemonic: d, a, b, c, pu, pp, address.
  std::string_view name;
  /// Whether some form reads or writes the operand.
  bool isRead = false;
  bool isWritten = false;
};

/// What all instructions with one base name have in common, on every architecture.
struct Mnemonic {
  std::string_view name;
  std::string_view summary;
  std::string_view family;
  /// The position in `allMnemonics()`.
  uint16_t index = 0;
  Flow flow = Flow::Next;
  /// Its results arrive through `Control::writeBarrier` rather than after a fixed time.
  bool hasVariableLatency = false;
  uint8_t reads = 0;
  uint8_t writes = 0;
  std::vector<Slot> slots;
};

/// The string views of a decoded instruction stay valid for the life of the process.
struct Instruction {
  const Mnemonic *mnemonic = nullptr;
  /// The offset in its section.
  uint32_t address = 0;
  /// P, or UP on the uniform datapath. No guard is PT; `encode` takes PT for UPT too.
  Register guard{RegisterFile::P, 7};
  bool guardInverted = false;
  Control control;
  /// In printed order, without dots: {"GE", "U32", "AND"}. Defaults that the text leaves out are
  /// absent, and so are the aliases that only restate operands (IMAD's MOV, SHL and IADD).
  std::vector<std::string_view> modifiers;
  /// One for each of `mnemonic->slots`.
  std::vector<Operand> operands;
  std::vector<HiddenField> hidden;

  bool has(std::string_view modifier) const;
  /// The operand in the slot of this name, or null if the mnemonic has no such slot.
  const Operand *find(std::string_view slot) const;
  Operand *find(std::string_view slot);
  bool isGuarded() const { return guardInverted || !guard.isZero(); }

  bool operator==(const Instruction &) const = default;
};

} // namespace resass::isa

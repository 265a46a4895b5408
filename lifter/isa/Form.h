// The compiled description, which the decoder and the encoder walk.
#pragma once

#include "lifter/isa/Bits.h"

#include <span>
#include <string>

namespace resass::isa {

/// One value of an enumerated field.
struct Choice {
  bool isValid = false;
  /// A factor for the register counts that refer to this field: 4 for .128.
  uint8_t weight = 1;
  /// "STRONG.GPU", or empty for a value that the text leaves out.
  std::string_view text;
  /// `text` split at its dots.
  std::vector<std::string_view> tokens;
};
using Enumeration = std::vector<Choice>;

/// Some bits of a word, and the part of an `Instruction` that they stand for.
struct Field {
  enum class Role : uint8_t {
    Modifier,
    Hidden,
    // The rest are members of operand `slot`.
    Register,
    Uniform,
    Descriptor,
    Unsigned,
    Signed,
    /// Signed, unless there is no register to add it to.
    Offset,
    Target,
    Bank,
    Negate,
    Absolute,
    Invert,
    Reuse,
    Name,
  };

  Role role = Role::Modifier;
  uint8_t slot = 0;
  /// A number is stored without this many low zero bits.
  uint8_t shift = 0;
  /// A register's index is (stored ^ flip) + bias.
  uint8_t flip = 0;
  uint8_t bias = 0;
  /// The register can't be RZ, URZ or PT.
  bool excludesZero = false;
  Bits bits;
  /// For Modifier and Name.
  const Enumeration *choices = nullptr;
  /// The name of a hidden field or of the enumeration.
  std::string_view name;
  /// What a hidden field holds in nearly all compiled code.
  uint32_t usual = 0;
};

/// Multiplies an operand's register count by the weight of a field's value.
struct CountFactor {
  uint8_t slot = 0;
  uint8_t field = 0;
};

/// The text leaves an operand out if its register index or value is `usual`, without flags.
struct Omission {
  uint8_t slot = 0;
  int64_t usual = 0;
};

/// Register counts that are a formula over several modifiers.
enum class CountRule : uint8_t { None, Matrix, Texture, Predicates, Rows, Sector };

/// One way to encode a mnemonic, with one kind of operand in each slot.
struct Form {
  const Mnemonic *mnemonic = nullptr;
  /// A word has this form if `word & mask == pattern` and its enumerated fields are valid. The
  /// mask holds every bit that is not in a field, so no bit goes unaccounted for.
  Word mask;
  Word pattern;
  /// The bits that must be zero when `bits::yield` is set.
  Word zeroIfYielding;
  RegisterFile guardFile = RegisterFile::P;
  CountRule countRule = CountRule::None;
  /// The operands before any field is read.
  std::vector<Operand> operands;
  std::vector<Field> fields;
  std::vector<CountFactor> factors;
  std::vector<Omission> omissions;
};

/// The forms whose `bits::operation` is `operation`. They are compiled on first use.
std::span<const Form> formsOf(Arch arch, unsigned operation);
/// The values of `bits::operation` that a mnemonic has on any architecture.
std::span<const uint16_t> operationsOf(const Mnemonic &mnemonic);

/// Decodes all but the guard and the control bits. False if the word doesn't have this form.
bool decodeAs(const Form &form, Word word, uint32_t address, Instruction &result);

/// Sets the register counts that `rule` governs.
void applyCountRule(CountRule rule, Instruction &instruction);

/// Whether the hardware has these scheduling bits.
bool isValid(Control control);

/// Appends an operand's text, whether or not the vendor would omit it.
void print(const Operand &operand, const Instruction &instruction, std::string &out);

} // namespace resass::isa

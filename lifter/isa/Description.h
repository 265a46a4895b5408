// The description's statements. docs/design/instruction-set.md explains the language.
#pragma once

#include "lifter/isa/Form.h"

#include <deque>
#include <map>

namespace resass::isa {

/// A file of lifter/isa/families, which the build embeds without its comments.
struct FamilyFile {
  std::string_view name;
  std::string_view text;
};
std::span<const FamilyFile> familyFiles();

/// The files split into statements. That is all the work done at start-up.
struct Description {
  /// A `part` or an `enum`.
  struct Definition {
    /// The architectures, as in "sm86..sm89". Empty for all.
    std::string_view archs;
    std::vector<std::string_view> parameters;
    std::string_view body;
  };
  using Definitions = std::multimap<std::string_view, Definition>;

  /// One line of an `op`, which usually stands for several forms.
  struct Encoding {
    uint16_t mnemonic = 0;
    std::string_view opcode;
    std::string_view body;
  };

  static const Description &get();

  Definitions parts;
  Definitions enumerations;
  std::vector<Mnemonic> mnemonics;
  std::map<std::string_view, uint16_t> mnemonicByName;
  /// Indexed by mnemonic.
  std::vector<std::vector<uint16_t>> operations;
  /// Indexed by `bits::operation`.
  std::vector<std::vector<Encoding>> encodings;
};

/// The description as one architecture sees it. Owns the text and tables that forms point to.
class Expander {
public:
  /// Items that hold no part, alternative or architecture any more.
  using Items = std::vector<std::string_view>;

  explicit Expander(Arch arch) : arch(arch) {}

  unsigned uniformBits() const { return factsOf(arch).uniformBits; }

  /// Every way to choose among the alternatives in `text`.
  std::vector<Items> expand(std::string_view text);

  /// The values of a named enumeration, of a list in braces, or of the flag `{-,NAME}`.
  const Enumeration &enumeration(std::string_view text, bool isFlag);

private:
  bool includes(std::string_view archs) const;
  const Description::Definition *select(const Description::Definitions &definitions,
                                        std::string_view name) const;
  std::vector<Items> expandItem(std::string_view item);
  std::string_view substitute(const Description::Definition &part, std::string_view call);
  void expandBraces(std::string_view text, std::vector<std::string_view> &names);
  std::string_view keep(std::string text) { return strings.emplace_back(std::move(text)); }

  Arch arch;
  std::deque<std::string> strings;
  std::map<std::pair<std::string_view, bool>, Enumeration> enumerations;
};

/// Compiles one list of items. Nothing if its fixed bits contradict each other, which is how a
/// line excludes some combinations of its parts.
std::optional<Form> buildForm(Expander &expander, const Mnemonic &mnemonic, unsigned opcode,
                              const Expander::Items &items);

} // namespace resass::isa

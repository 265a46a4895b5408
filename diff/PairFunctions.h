// Which functions of two builds belong together.
#pragma once

#include "diff/Similarity.h"

namespace resass::diff {

enum class Basis : uint8_t { None, Choice, Name, Similarity };

struct EntryPair {
  /// One of them is null if the other has no partner.
  const Entry *a = nullptr, *b = nullptr;
  Basis basis = Basis::None;
};

/// What the user has narrowed the comparison to.
struct Choice {
  /// The symbol of the one function to compare, in every architecture that has it.
  std::string nameA, nameB;
  /// The builds list only what was chosen of them, so an architecture on one side only is no
  /// change.
  bool ofArchitectures = false;
};

/// Pairs the functions of each architecture, and those of each architecture's PTX. Where the builds
/// have no architecture in common, it pairs their newest. Copies of one function count once.
///
/// It refers to both builds, whose entries must stay as they are. A report has the pairs of
/// `byName`, and then those of each call of `byCode`.
class FunctionPairer {
public:
  FunctionPairer(Build &a, Build &b, Choice choice = {});

  /// What the names decide, in the order of A's images. It took no code to find.
  std::vector<EntryPair> byName;

  bool isDone() const { return next == open.size(); }
  /// Loads and pairs the next group of what is left: the functions that share a name, or those of
  /// an architecture whose names only one side has.
  std::vector<EntryPair> byCode();

private:
  struct Group {
    Entries a, b;
    Basis basis = Basis::None;
  };

  void pairTarget(const Entries &inA, const Entries &inB);
  void addGroup(Group group);

  Build &a, &b;
  Choice choice;
  /// No similarity is too low.
  bool mustPair = false;
  /// The side that only offers partners for a function that was chosen on the other.
  const Entry *EntryPair::*unchosen = nullptr;
  std::vector<Group> open;
  size_t next = 0;
};

} // namespace resass::diff

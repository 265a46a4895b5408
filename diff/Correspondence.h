// Given the pairs, decides whether two values or two places in the code are the same.
#pragma once

#include "diff/Program.h"

namespace resass::diff {

class Correspondence {
public:
  Correspondence(const Program &a, const Program &b, const Pairing &blocks,
                 const Pairing &instructions);

  /// For values that paired instructions read at the same place.
  bool sameValue(uint32_t inA, uint32_t inB) const;
  /// Whether control that enters these blocks, either of which may be `none`, comes to paired ones.
  bool sameBlock(uint32_t inA, uint32_t inB) const;
  /// For the addresses of two instructions. They stand for places, not for what is scheduled there.
  bool sameLabel(uint32_t inA, uint32_t inB) const;

  /// The values that are the same on both sides.
  Pairing pairValues() const;

private:
  /// Two values that merge others. They are the same unless something that flows into them isn't.
  struct Merge {
    uint32_t inA, inB;
    bool holds = true;
    std::vector<uint32_t> dependents;
  };

  bool sameDefinition(const Value &left, const Value &right) const;
  uint32_t mergeOf(uint32_t inA, uint32_t inB);
  bool checkMerge(uint32_t index);

  const Program &a, &b;
  const Pairing &blocks, &instructions;
  std::vector<Merge> merges;
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> mergeIndex;
};

} // namespace resass::diff

// Loops that take their keys in blocks, whose numbers stand in lists. The keys are numbered anew,
// in the order of the lists. A row then sees one interval of them, and each block is a page.
#pragma once

#include "passes/recovery/prove/scores/ScoreChoice.h"

namespace resass::recovery {

/// A step's `function` of its keys' own numbers, with the list's word expressed by those too.
Expr withKeyForWord(Algebra &algebra, Expr function, const Segment &segment);

class Listing : ScoreChooser {
public:
  /// `rows` is the number of rows that are stored. Throws Decline.
  Listing(const Frame &frame, llvm::ArrayRef<Coverage> coverages, Expr rows);

  /// The window and the score function, in the new numbers.
  Choice choice();
  /// Gives pages to the view of one of the segments' reads.
  void page(View &view, size_t read);

  /// The keys of a block.
  unsigned size = 0;

private:
  static constexpr int64_t entryBytes = 4;

  struct List {
    Poly table;
    /// The paths that differ within this list, with its keys numbered from 0.
    std::vector<Coverage> numbered;
    /// Each step by itself, with its keys' own numbers.
    std::vector<Coverage> steps;
    /// How many keys the loop takes, and the new number of its first block.
    Expr keys = nullptr, firstBlock = nullptr;
  };

  /// The list that a step is in, and its first key's number there.
  std::pair<Poly, Poly> placeOf(const Segment &segment);
  void collect(List &list, llvm::ArrayRef<Coverage> coverages);
  Expr withoutWraps(Expr given, Expr score);
  void addStep(List &list, const Segment &segment, const Coverage &coverage);
  /// Whether the key lies in one of the list's blocks.
  Expr holdsKey(const List &list);
  /// The new number of the first key that the loop doesn't take, if that may lie within a block.
  Expr endOf(const List &list);

  const Frame &frame;
  Expr rows;
  std::vector<List> lists;
  /// Over the new number of a key: that of its block, the block's word, and how far off the key's
  /// own is.
  Expr block = nullptr, word = nullptr, distance = nullptr;
  Expr blocks = nullptr;
};

} // namespace resass::recovery

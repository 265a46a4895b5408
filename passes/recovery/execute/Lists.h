// A loop may walk a list of blocks, and move its position by the difference of two of the list's
// words. Those differences cancel, so the position is the same function of each step's word.
//
// A pipeline reads such words ahead, if the list goes on. So a position is kept as that function
// together with the condition under which it holds, and is undefined otherwise.
#pragma once

#include "passes/recovery/execute/Comparisons.h"

namespace resass::recovery {

/// Whether `term` is a word that is read from a place which no other word decides.
bool isListWord(Expr term);

/// Whether a pass has left a new difference of two words of one list in a place.
bool subtractsListWords(Algebra &algebra, Expr before, Expr after);

/// `place` as a plain sum of words, under those of their conditions that the path leaves open.
Expr withOneCondition(Algebra &algebra, Comparisons &path, Expr place);

/// An access's condition and address, without the conditions of words that it implies.
std::pair<Expr, Expr> withKnownWords(Algebra &algebra, Comparisons &path, Expr enabled,
                                     Expr address);

/// `term`, or a constant if it takes the sign of a position.
Expr withKnownSign(Algebra &algebra, Expr term);

/// A kernel without a mask has one block, which is longer than any sequence. Its word is multiplied
/// by so much that no polynomial of it fits a word, so that product is sealed.
bool scalesByHugeBlock(Expr term);
Expr sealedPosition(Algebra &algebra, Expr product);

/// Whether two states are at the same place within a block of the list.
bool areInPhase(Algebra &algebra, llvm::ArrayRef<Expr> before, llvm::ArrayRef<Expr> after);

/// The part of a loop's hypothesis that is about such positions.
class ListPositions {
public:
  /// Finds them among the first `count` places of a loop's first state and of the one after an
  /// iteration, and clears their places there.
  ListPositions(Algebra &algebra, Expr iteration, std::vector<Expr> &before,
                std::vector<Expr> &after, size_t count);

  /// Adds them to a guess at the state.
  std::vector<Expr> addTo(std::vector<Expr> guess) const;
  /// If not, the next guess has the conditions that `next` has.
  bool holdsFor(llvm::ArrayRef<Expr> next, Comparisons &onEntry, Comparisons &onRepeat);

private:
  struct Position {
    std::vector<size_t> places;
    /// In the general iteration, and when each holds there and in the first.
    Expr value, holds, holdsFirst;
  };
  Expr at(Expr term, const Poly &number) const;

  Algebra &algebra;
  Terms &terms;
  Expr iteration;
  std::vector<Position> positions;
};

} // namespace resass::recovery

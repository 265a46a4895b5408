// The induction hypothesis for a loop: the state at the head of its general iteration.
#pragma once

#include "passes/recovery/execute/Machine.h"
#include "passes/recovery/symbolic/Algebra.h"

#include <map>

namespace resass::recovery {

/// What a Carried symbol is in the first general iteration, and in the one after its own. One
/// without an iteration is where paths were joined, and its entry is a List of what each brought.
struct CarriedValue {
  Expr iteration, entry, next;
};

/// From two states one iteration apart, guesses the state `iteration` iterations after the second.
/// Indices and the addresses behind loaded values go on in equal steps; data becomes Carried
/// symbols, shared between the places that held equal terms both times.
class Hypothesis {
public:
  /// Whether two conditions are equivalent on entry to the loop.
  using Prover = std::function<bool(Expr, Expr)>;

  /// With `prover`, iterations count from the first state instead. What a pipeline has loaded ahead
  /// is then taken to be what the previous iteration leaves, if the prologue loaded the same.
  Hypothesis(Algebra &algebra, std::vector<CarriedValue> &carried, Expr iteration,
             std::vector<Expr> before, std::vector<Expr> entry, Prover prover = {});

  /// The guess for each place.
  std::vector<Expr> guess();

  /// Whether running from the last guess led to that guess for the following iteration. If not,
  /// the next guess claims less.
  bool holdsFor(llvm::ArrayRef<Expr> next);

private:
  enum class Claim : uint8_t { Regular, Carries, Left, Flag, Flags, SharedSymbol, OwnSymbol };

  Expr symbol(Expr before, Expr entry);
  Expr extrapolate(Expr before, Expr entry);
  Expr extrapolateAnew(Expr before, Expr entry);
  Expr progression(Expr before, Expr entry);
  Expr upperHalfOfPointer(Expr before, Expr entry);
  bool leadsTo(Expr guess, Expr next);
  bool areEquivalent(Expr a, Expr b);
  bool differInWordsAlone(Expr a, Expr b);
  bool isSameOnEntry(Expr a, Expr b);
  Expr withCarries(Expr first, Expr guess, Expr next);
  bool primes(Expr left, Expr first);
  Expr partsLeft(Expr left, Expr first);
  bool leaves(Expr claimed, Expr next);
  Expr flagsLeft(Expr left, Expr first);
  bool confirms(size_t place, Expr next);
  bool refine(size_t place, Expr next);

  Algebra &algebra;
  Terms &terms;
  std::vector<CarriedValue> &carried;
  Expr iteration;
  std::vector<Expr> before, entry, guesses;
  std::vector<Claim> claims;
  Prover prover;
  /// Negative once a proof has succeeded.
  std::map<std::pair<uint32_t, uint32_t>, int> failuresByOrigin;
  /// For Claim::Carries the guess. For Left, what the general iteration leaves in the place, and
  /// for Flag and Flags the conditions that it saves there.
  std::vector<Expr> refined;
  /// These put another iteration in a term. The prologue is the one before the first.
  Rewriter toNext, toPrevious, toPrologue;
  Rewriter withPlainAddresses;
  llvm::DenseMap<std::pair<Expr, Expr>, Expr> extrapolated;
  llvm::DenseMap<std::pair<Expr, Expr>, bool> checked, compared;
  /// The words that advance, before and at entry, by their value at entry.
  std::map<Poly, std::pair<Expr, Expr>> lowerHalves;
};

} // namespace resass::recovery

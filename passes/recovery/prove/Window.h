// Which keys each row sees. Loop bounds and masks together make one interval.
#pragma once

#include "passes/recovery/prove/Frame.h"
#include "passes/recovery/prove/History.h"
#include "llvm/ADT/SetVector.h"

namespace resass::recovery {

/// Which of a step's keys a load reads, counted as rows, and when the others are zero.
struct KeyRead {
  Area area;
  Expr zeroOutside, source;
  /// In a fixed loop, the step's first key in the load's own numbers, and whether it reads just
  /// one.
  std::optional<Poly> start;
  bool isOneLine = false;
};

/// The keys of one step, or of all repetitions of a step.
struct Segment {
  Segment(const Frame &frame, const Trace &trace, const Visited &visited, const Poly &first);

  /// Puts a read at the place of its load's name in `names`. All reads of one load must agree.
  void note(llvm::SetVector<unsigned> &names, unsigned name, KeyRead read);

  unsigned size;
  /// A term to blame.
  Expr source;
  /// Its first key, which may depend on the iteration.
  Poly start;
  /// The same for any iteration of the loops before it, not only their last.
  Poly anyStart;
  /// Null, or the iteration and how many values it takes.
  Expr iteration = nullptr, count = nullptr;
  /// Applies the ends of earlier loops to a term of the step.
  std::function<Expr(Expr)> settle;

  /// The rows and keys that count, and an instruction that says so.
  Area mask;
  std::optional<uint32_t> masking;
  std::vector<KeyRead> reads;

  /// What is done with each key, over absolute positions, and the address of the code that does it.
  Expr score = nullptr;
  uint32_t code = 0;
};

struct Coverage {
  const Trace *trace;
  /// The absolute positions are among the block's stored ones. In `given`, the path is also taken.
  Expr rowIsStored, given;
  std::vector<Segment> segments;
};

class WindowFinder {
public:
  explicit WindowFinder(const Frame &frame);

  /// On every path, each key in the interval is visited once and unmasked, and no other is. The
  /// first coverage is that of the longest path.
  /// The conditions that `leaveAlone` the keys only choose what is stored.
  Interval find(llvm::ArrayRef<Coverage> coverages, const llvm::DenseSet<Expr> &leaveAlone = {});

  /// Null if one of the segments' reads has every key that a row sees. Otherwise the number from
  /// which on it gives zeros.
  Expr findLimit(llvm::ArrayRef<Coverage> coverages, size_t read);

  /// The first segment that `matches`, which also receives when it visits the key unmasked.
  const Segment *findSegment(llvm::ArrayRef<Coverage> coverages,
                             llvm::function_ref<bool(Expr, const Segment &)> matches);

  /// Whether the segment visits the key and finds it in `area`, one of its tile's.
  Expr visits(const Segment &segment, const Area &area, const Poly &row, bool keysAreRows);

protected:
  Expr inside(Expr value, Interval interval);
  /// For steps without masks: the number such that each path visits the keys from 0 up to it once.
  Expr countKeys(llvm::ArrayRef<Coverage> coverages);
  /// Whether the keys that any run of rows sees are proved to be one interval.
  bool leavesNoGap(Interval window);

  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  Expr key;

private:
  Poly settled(const Segment &segment, const Poly &poly);
  Interval hull(const Segment &segment);
  std::set<Poly> maskBounds(const Segment &segment, bool lower);
  Expr asLimitOfLoop(const Coverage &coverage, Expr edge);
  Expr guessEnd(const Coverage &coverage, bool lower, bool byLimits);
  Interval guess(const Coverage &coverage, bool byLimits = false);
  bool describes(Interval window, const Coverage &coverage);
  Interval extend(Interval window, const Coverage &coverage, const llvm::DenseSet<Expr> &ignored);

  const Frame::Parallel &rows;
  uint16_t blockUses;
};

} // namespace resass::recovery

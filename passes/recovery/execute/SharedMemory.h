// Shared memory as a map from address to term, which also notices missing synchronization.
#pragma once

#include "passes/recovery/symbolic/Term.h"

namespace resass::recovery {

/// A warp runs in lockstep; warps are ordered only by barriers. A read that isn't ordered after
/// the write gives an undefined term, which is harmless unless it reaches an output.
class SharedMemory {
public:
  Expr read(Terms &terms, uint32_t address, unsigned warp);
  /// A product goes on reading until it has been awaited.
  Expr readForProduct(Terms &terms, uint32_t address, unsigned warp);
  /// Changes the word at `address` to what `update` makes of it.
  void write(Terms &terms, uint32_t address, unsigned warp, bool async,
             llvm::function_ref<Expr(Expr)> update);

  enum Queue : uint8_t { Copies, Products };
  void commitGroup(Queue queue);
  /// Completes all but the newest `pending` groups.
  void waitForGroups(Queue queue, unsigned pending);
  void barrier();

  /// Whether every access that is safe in `other` is safe here.
  bool isAsSettledAs(const SharedMemory &other) const;

  /// Makes unsafe here every access that is unsafe in `other`.
  void unsettleLike(const SharedMemory &other);

  /// Whether so much of what was read had never been written that threads must be missing.
  bool lacksWriters() const { return 5 * unwrittenReads > reads; }

  /// Null where nothing was written.
  std::vector<Expr> words;
  /// A hash of the addresses accessed since it was cleared.
  uint64_t trail = 0;

private:
  struct Access {
    /// A bit for each warp that wrote or read since the last barrier.
    uint32_t writers = 0, readers = 0;
    /// While a copy to it or a product of it is in flight: 1 before its group is committed, and one
    /// more for each commit.
    std::array<uint8_t, 2> ages{};
  };
  size_t indexOf(Terms &terms, uint32_t address);

  std::vector<Access> accesses;
  size_t reads = 0, unwrittenReads = 0;
};

} // namespace resass::recovery

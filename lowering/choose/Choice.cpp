// The estimates only choose among entries that are all right, so they may guess what the host can't
// know. python/resass/tuner/fit.py fits the costs of the same model.

#include "lowering/choose/Choice.h"

#include "dialects/hopper/Hopper.h"
#include "lowering/choose/Footprint.h"
#include "lowering/launch/Formula.h"
#include "lowering/launch/Launch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "support/Error.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;
using sidecar::Expr;
using Operator = sidecar::Op;

/// In nanoseconds, on an H200.
static constexpr int64_t emptyRowCost = 10, bytesPerNanosecond = 4000;

static tile::WindowOp windowOf(tile::KernelOp kernel) {
  auto windows = kernel.getOps<tile::WindowOp>();
  return windows.empty() ? nullptr : *windows.begin();
}

bool lowering::isUneven(tile::KernelOp kernel) {
  tile::WindowOp window = windowOf(kernel);
  return window && !window.getBody()->getArgument(0).use_empty();
}

namespace {

class Estimator {
public:
  Estimator(sidecar::ExprPool &pool, tile::KernelOp kernel);

  Expr timeOf(const BuiltEntry &entry);

private:
  Expr number(int64_t value) { return pool.constant(value, 64); }
  Expr wide(Expr word) { return pool.cast(Operator::ExtSI, word, 64); }
  Expr plus(Expr a, Expr b) { return pool.binary(Operator::AddI, a, b); }
  Expr times(Expr a, Expr b) { return pool.binary(Operator::MulI, a, b); }
  Expr unlessEmpty(Expr count, Expr otherwise) {
    return pool.select(pool.binary(Operator::Sgt, count, number(0)), count, otherwise);
  }
  Expr guess(Value value, std::optional<Expr> row);
  Expr keysAt(Expr row);

  sidecar::ExprPool &pool;
  tile::WindowOp window;
  bool uneven;
  int64_t blockRows, bytesPerKey;
  /// All have 64 bits. The keys are those of the middle row, and the most of any.
  Expr planes, rows, usualKeys, mostKeys;
  std::optional<Expr> columns;
};

/// `value` for the first head of the first batch, were all words in device memory absent. Where a
/// parameter can take the place of such a word, it is taken to be about as large.
Expr Estimator::guess(Value value, std::optional<Expr> row) {
  ExprExporter exportValue(pool, [&](Value part) -> std::optional<Expr> {
    if (isa<BlockArgument>(part))
      return row;
    if (part.getDefiningOp<tile::BlockIdOp>())
      return pool.constant(0);
    if (auto select = part.getDefiningOp<arith::SelectOp>())
      for (unsigned arm : {1, 2})
        if (select->getOperand(arm).getDefiningOp<thread::ParamOp>() &&
            hopper::readsMemory(select->getOperand(3 - arm)))
          return exportValue(select->getOperand(arm));
    auto load = part.getDefiningOp<tile::ScalarLoadOp>();
    return load ? std::optional(exportValue(load.getOtherwise())) : std::nullopt;
  });
  try {
    return wide(exportValue(value));
  } catch (const Decline &) {
    return number(0);
  }
}

Expr Estimator::keysAt(Expr row) {
  OperandRange ends = window.getBody()->back().getOperands();
  row = pool.cast(Operator::TruncI, row, 32);
  Expr first = guess(ends[0], row);
  return pool.binary(Operator::SubI, guess(ends[1], row), first);
}

Estimator::Estimator(sidecar::ExprPool &pool, tile::KernelOp kernel)
    : pool(pool), window(windowOf(kernel)), uneven(isUneven(kernel)),
      blockRows(kernel.getBlockRows()), bytesPerKey(Footprint(kernel).bytesPerKey) {
  ExprExporter exportValue(pool);
  auto gridSize = [&](unsigned axis) { return wide(exportValue.gridSize(kernel, axis)); };
  Expr blocks = gridSize(kernel.getRowAxis());
  planes = number(1);
  for (unsigned axis : tile::planeAxes(kernel))
    planes = Formula(pool, planes) * Formula(pool, gridSize(axis));
  if (std::optional<uint32_t> axis = kernel.getColumnAxis())
    columns = times(gridSize(*axis), number(*kernel.getBlockColumns()));
  kernel.walk([&](tile::StoreOp store) {
    if (tile::Access access(store);
        access.has(tile::Axis::Column) && access.extent(tile::Axis::Column))
      columns = unlessEmpty(guess(access.extent(tile::Axis::Column), std::nullopt), *columns);
  });
  usualKeys = mostKeys = rows = times(blocks, number(kernel.getBlockRows()));
  if (!window)
    return;
  rows =
      pool.binary(Operator::MinSI, rows, unlessEmpty(guess(window.getRows(), std::nullopt), rows));
  // Where only the device knows the keys, there are taken to be as many as rows.
  Expr middle = uneven ? pool.binary(Operator::ShRSI, rows, number(1)) : rows;
  usualKeys = mostKeys = unlessEmpty(keysAt(middle), middle);
  if (uneven) {
    // With more rows than keys, the middle row may see none although the host knows them.
    Expr last = keysAt(pool.binary(Operator::SubI, rows, number(1)));
    usualKeys = pool.select(pool.binary(Operator::Sgt, last, number(0)),
                            pool.binary(Operator::MaxSI, keysAt(middle), number(0)), usualKeys);
    mostKeys = pool.binary(Operator::MaxSI, usualKeys, unlessEmpty(last, rows));
  }
  // Lengths in device memory may be far below the greatest. Small tiles lose little if they aren't,
  // and large ones much if they are.
  Expr isUnknown = pool.constant(0, 1);
  for (Value part : tile::sliceOf(window.getRows()))
    if (auto load = part.getDefiningOp<tile::ScalarLoadOp>())
      isUnknown =
          pool.binary(Operator::OrI, isUnknown,
                      pool.cast(Operator::TruncI, guess(load.getEnabled(), std::nullopt), 1));
  // Few rows say nothing about the keys.
  isUnknown = pool.binary(Operator::AndI, isUnknown,
                          pool.binary(Operator::Sgt, rows, number(2 * hopper::warpgroupRows)));
  Expr share = pool.select(pool.binary(Operator::Sgt, rows, number(512)), number(4), number(8));
  for (Expr *length : {&rows, &usualKeys, &mostKeys})
    *length = pool.select(isUnknown, pool.binary(Operator::CeilDivUI, *length, share), *length);
}

Expr Estimator::timeOf(const BuiltEntry &entry) {
  auto rounds = [&](Expr count, Expr size) {
    return pool.binary(Operator::CeilDivUI, count, size);
  };
  auto tileOf = [&](Expr steps) {
    Expr stepping = times(steps, number(entry.costs.step));
    return plus(stepping, number(entry.costs.tile));
  };
  int64_t tileRows = int64_t{entry.schedule.rows} * entry.schedule.blocksOfTile();
  // Unequal tiles count back from the end of the original's last block.
  Expr counted = uneven && blockRows % tileRows
                     ? times(rounds(rows, number(blockRows)), number(blockRows))
                     : rows;
  Expr items = times(planes, rounds(counted, number(tileRows)));
  if (columns)
    items = times(items, rounds(*columns, number(entry.schedule.columns)));
  Expr seats = times(wide(pool.smCount()), number(entry.schedule.blocks));
  Expr blocks = rounds(seats, number(entry.schedule.blocksOfTile()));
  Expr longest = tileOf(rounds(mostKeys, number(entry.schedule.keys)));
  // Equal tiles run in whole rounds. Unequal ones even out, but none ends before the longest.
  Expr busy;
  if (entry.group) {
    // One block makes all the tiles of a group of heads.
    Expr heads = wide(ExprExporter(pool)(entry.group));
    Expr tiles = rounds(times(rounds(rows, number(2)), heads), number(tileRows / 2));
    busy = times(rounds(rounds(planes, heads), blocks), times(tiles, longest));
  } else if (uneven) {
    Expr reach = plus(usualKeys, number(tileRows / 2));
    Expr usual = tileOf(rounds(reach, number(entry.schedule.keys)));
    busy = pool.binary(Operator::MaxUI, longest, rounds(times(items, usual), blocks));
    // If most tiles have no keys, they take only what their rows take to store, and even out
    // little.
    Expr storing = rounds(times(times(planes, rows), number(emptyRowCost)), wide(pool.smCount()));
    busy =
        pool.select(pool.binary(Operator::Eq, usualKeys, number(0)), plus(longest, storing), busy);
    // Few rows on many keys wait for memory, and a plane's tiles then don't run together.
    Expr bytes =
        times(times(planes, rounds(rows, number(tileRows))), times(usualKeys, number(bytesPerKey)));
    busy = pool.select(
        pool.binary(Operator::Sgt, usualKeys, times(rows, number(4))),
        pool.binary(Operator::MaxUI, busy, rounds(bytes, number(bytesPerNanosecond))), busy);
  } else {
    busy = times(rounds(items, blocks), longest);
  }
  // A block that has its multiprocessor to itself is faster.
  if (entry.schedule.blocks > 1)
    busy = pool.select(pool.binary(Operator::Ule, items, wide(pool.smCount())),
                       rounds(times(busy, number(3)), number(4)), busy);
  return plus(busy, number(entry.costs.launch));
}

} // namespace

void lowering::chooseFastest(sidecar::Sidecar &sidecar, tile::KernelOp kernel,
                             ArrayRef<BuiltEntry> entries) {
  sidecar::ExprPool &pool = sidecar.exprs;
  sidecar.entries.back().when = pool.constant(1, 1);
  if (entries.size() == 1)
    return;
  Estimator estimator(pool, kernel);
  Expr bestLater = estimator.timeOf(entries.back());
  for (size_t i = entries.size() - 1; i-- > 0;) {
    Expr time = estimator.timeOf(entries[i]);
    sidecar.entries[i].when = pool.binary(Operator::Ule, time, bestLater);
    bestLater = pool.binary(Operator::MinUI, time, bestLater);
  }
}

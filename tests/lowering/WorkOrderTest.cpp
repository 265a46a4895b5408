// The order of work, on constants: the builder folds each operation as it is made.

#include "passes/schedule/WorkOrder.h"

#include <gtest/gtest.h>

using namespace resass::schedule;

namespace {

struct Dealt {
  /// How often each tile of each plane is made.
  std::vector<int> visits;
  /// By seat, where a tile's work is its number.
  std::vector<int64_t> work;
};

Dealt deal(int planes, int tiles, int seats, int waves, bool keepsCouples, bool isQuick = false) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<mlir::arith::ArithDialect>();
  mlir::Block block;
  mlir::ImplicitLocOpBuilder b(mlir::UnknownLoc::get(&context), &context);
  b.setInsertionPointToEnd(&block);
  auto number = [&](int64_t value) { return Integer::constant(b, value); };
  auto valueOf = [](mlir::Value x) {
    return x.getDefiningOp<mlir::arith::ConstantIntOp>().value();
  };

  int items = planes * tiles;
  WorkSizes sizes{number(planes), number(tiles), number(int64_t{tiles} * 128)};
  Integer coupled = isQuick ? number(0) : countCoupled(sizes, number(seats), 512);
  Dealt dealt{std::vector<int>(items), std::vector<int64_t>(seats)};
  for (int id = 0; id < seats * waves; ++id) {
    Share share(number(id), number(items), number(seats), number(waves),
                Integer::constant(b, keepsCouples, 1));
    for (int64_t round = valueOf(share.firstRound); round < valueOf(share.endRound); ++round) {
      Integer item = share.itemOf(number(round), coupled);
      if (valueOf(item) >= items)
        continue;
      WorkItem place = isQuick ? orderQuickly(item, sizes, 512, /*lastLongest=*/true)
                               : orderByLength(item, sizes, coupled, /*lastLongest=*/true);
      ++dealt.visits.at(valueOf(place.plane) * tiles + valueOf(place.tile));
      dealt.work[id % seats] += valueOf(place.tile);
    }
  }
  return dealt;
}

TEST(WorkOrder, MakesEachTileOnce) {
  for (int planes : {1, 2, 7, 24})
    for (int tiles : {1, 2, 5, 16, 43})
      for (int seats : {1, 4, 7})
        for (auto [waves, keepsCouples] : {std::pair(1, true), {3, true}, {4, false}}) {
          int items = planes * tiles;
          EXPECT_EQ(deal(planes, tiles, std::min(seats, items), waves, keepsCouples).visits,
                    std::vector(items, 1))
              << planes << " planes of " << tiles << " on " << seats << " in " << waves;
        }
}

TEST(WorkOrder, QuickOrderMakesEachTileOnceWhetherOrNotThePlanesFitTheCache) {
  for (int planes : {3, 40})
    EXPECT_EQ(deal(planes, 21, 7, 2, false, /*isQuick=*/true).visits,
              std::vector(size_t(planes) * 21, 1));
}

TEST(WorkOrder, NoSeatGetsMuchMoreThanItsShare) {
  for (int tiles : {6, 21, 22}) {
    constexpr int planes = 64, seats = 33;
    double share = planes * tiles * (tiles - 1) / 2.0 / seats;
    EXPECT_LT(std::ranges::max(deal(planes, tiles, seats, 3, true).work), share + tiles / 2.0);
  }
}

} // namespace

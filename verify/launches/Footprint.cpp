#include "verify/launches/Footprint.h"

#include <numeric>
#include <random>

using namespace resass;
using namespace resass::launches;
using Point = Evaluator::Point;

/// One point for each item. There are never more than a warp has lanes.
static std::vector<Point> firstRows(const Roles &roles, const Draft &draft) {
  Dimensions size = draft.grid;
  size[tile::KernelOp(roles.kernel).getRowAxis()] = 1;
  std::vector<Point> points;
  for (uint32_t i = 0; i < size[0] * size[1] * size[2]; ++i)
    points.push_back({{i % size[0], i / size[0] % size[1], i / size[0] / size[1]}, 0});
  return points;
}

static int64_t launchedRows(const Roles &roles, const Draft &draft) {
  tile::KernelOp kernel = roles.kernel;
  return int64_t{draft.grid[kernel.getRowAxis()]} * kernel.getBlockRows();
}

/// Finds the items' rows and keys. The evaluator is left with a lane for each item.
static std::vector<Item> findItems(const Roles &roles, Evaluator &evaluator, const Draft &draft,
                                   bool everyRow, llvm::BitVector &branches) {
  tile::WindowOp window = roles.window;
  std::vector<Point> starts = firstRows(roles, draft), points;
  std::vector<Item> items(starts.size());
  std::vector<Item *> owners;
  evaluator.run(draft, starts);
  for (auto [lane, item] : llvm::enumerate(items)) {
    item.block = starts[lane].block;
    item.rows =
        std::clamp<int64_t>(evaluator.get(window.getRows(), lane), 0, launchedRows(roles, draft));
    int64_t count =
        everyRow ? item.rows : std::min<int64_t>(item.rows, model::warpSize / items.size());
    for (int64_t i = 0; i < count; ++i) {
      points.push_back(
          {item.block, int32_t(i * (item.rows - 1) / std::max<int64_t>(count - 1, 1))});
      owners.push_back(&item);
    }
  }
  mlir::ValueRange ends = window.getBody()->getTerminator()->getOperands();
  for (size_t at = 0; at < points.size(); at += model::warpSize) {
    auto batch = llvm::ArrayRef(points).drop_front(at).take_front(model::warpSize);
    evaluator.run(draft, batch);
    evaluator.addBranches(branches);
    for (size_t lane = 0; lane < batch.size(); ++lane) {
      Item &item = *owners[at + lane];
      auto [first, end] =
          item.windows.emplace_back(evaluator.get(ends[0], lane), evaluator.get(ends[1], lane));
      if (first >= end)
        continue;
      bool isFirst = item.firstKey == item.endKey;
      item.firstKey = isFirst ? first : std::min(item.firstKey, first);
      item.endKey = isFirst ? end : std::max(item.endKey, end);
    }
  }
  evaluator.run(draft, starts);
  return items;
}

/// The first and the end of the view's rows that the item in `lane` uses.
static std::pair<int64_t, int64_t> usedRows(View view, const Evaluator &evaluator, const Item &item,
                                            size_t lane, int64_t launched) {
  int64_t first = view.followsKeys ? item.firstKey : 0;
  int64_t end = view.followsKeys ? item.endKey : launched;
  if (view.op.getRows())
    end = std::min(end, evaluator.get(view.op.getRows(), lane));
  return {first, std::max(first, end)};
}

/// Nothing if the view is where no buffer can be.
static std::optional<Rows> placeView(View view, const Evaluator &evaluator, const Draft &draft,
                                     std::pair<int64_t, int64_t> used, size_t lane) {
  constexpr int64_t longestStride = 1 << 24;
  auto get = [&](mlir::Value value) { return evaluator.get(value, lane); };
  uint64_t address = get(view.op.getBase());
  for (size_t dimension = 0; dimension < view.strideParameters.size(); ++dimension) {
    int64_t index = get(dimension ? view.op.getIndices()[dimension - 1] : view.op.getOffset());
    int64_t stride = get(view.stride(dimension));
    if (index < 0 || stride < 0 || stride > longestStride)
      return std::nullopt;
    address += index * stride;
  }
  int64_t columns = view.op.getType().getWidth(), stride = get(view.op.getStride());
  if (view.op.getColumns())
    columns = std::min(columns, get(view.op.getColumns()));
  std::optional<Pointee> start = Pointee::of(draft, address);
  if (!start || !Pointee::of(draft, address + used.second * stride) || used.first < 0 ||
      columns < 1 || (address | stride) % view.elementBytes())
    return std::nullopt;
  return Rows{*start, stride, used.first, used.second, columns * view.elementBytes()};
}

Footprint::Footprint(const Roles &roles, Evaluator &evaluator, const Draft &draft, bool everyRow) {
  items = findItems(roles, evaluator, draft, everyRow, branches);
  evaluator.addBranches(branches);
  violations += evaluator.strays;
  for (tile::GuardOp guard : tile::KernelOp(roles.kernel).getOps<tile::GuardOp>())
    violations += !evaluator.get(guard.getCondition(), 0);
  for (auto [lane, item] : llvm::enumerate(items)) {
    item.storedRows = item.rows;
    for (const View &view : roles.views) {
      auto used = usedRows(view, evaluator, item, lane, launchedRows(roles, draft));
      std::optional<Rows> rows = placeView(view, evaluator, draft, used, lane);
      violations += !rows;
      item.views.push_back(rows.value_or(Rows()));
      if (view.store)
        item.storedRows = std::min(item.storedRows, used.second);
    }
  }
}

const Item &Footprint::longestItem() const {
  return *std::ranges::max_element(items, {}, [](const Item &item) {
    return item.windows.empty() ? INT64_MIN
                                : item.windows.back().second - item.windows.back().first;
  });
}

bool Footprint::outputsOverlap(const Roles &roles) const {
  std::vector<std::tuple<size_t, int64_t, int64_t>> spans;
  for (const Item &item : items)
    for (auto [view, rows] : llvm::zip(roles.views, item.views)) {
      int64_t run = rows.stride == rows.bytes ? rows.end - rows.first : 1;
      for (int64_t row = rows.first; view.store && row < rows.end; row += run)
        spans.emplace_back(rows.start.parameter, rows.addressOf(row), run * rows.bytes);
    }
  std::ranges::sort(spans);
  return std::ranges::adjacent_find(spans, [](const auto &one, const auto &next) {
           auto [parameter, address, bytes] = one;
           return parameter == std::get<0>(next) && address + bytes > std::get<1>(next);
         }) != spans.end();
}

void launches::chooseStrides(const Roles &roles, Evaluator &evaluator, Draft &draft,
                             uint64_t seed) {
  // With each parameter at 1, a stride's value is the bytes that the parameter counts in.
  for (auto [parameter, value] : llvm::zip(roles.parameters, draft.values))
    if (parameter.kind == Parameter::Kind::Stride)
      value = 1;
  llvm::BitVector branches, chosen(draft.values.size());
  std::vector<Item> items = findItems(roles, evaluator, draft, false, branches);
  std::minstd_rand random(seed);
  for (View view : roles.views) {
    llvm::SmallVector<size_t> order(view.strideParameters.size());
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = 1; i < order.size(); ++i)
      std::swap(order[i], order[random() % (i + 1)]);
    auto freeParameter = [&](size_t dimension) -> std::optional<size_t> {
      for (size_t parameter : view.strideParameters[dimension])
        if (!chosen[parameter])
          return parameter;
      return std::nullopt;
    };
    std::ranges::stable_partition(order, [&](size_t each) { return !freeParameter(each); });

    int64_t inner = view.op.getType().getWidth() * view.elementBytes();
    for (size_t dimension : order) {
      int64_t extent = 1, stride = std::max<int64_t>(evaluator.get(view.stride(dimension), 0), 1);
      for (auto [lane, item] : llvm::enumerate(items))
        extent = std::max(
            extent,
            dimension
                ? evaluator.get(view.op.getIndices()[dimension - 1], lane) + 1
                : evaluator.get(view.op.getOffset(), lane) +
                      usedRows(view, evaluator, item, lane, launchedRows(roles, draft)).second);
      if (std::optional<size_t> parameter = freeParameter(dimension)) {
        constexpr int64_t alignment = 16;
        chosen.set(*parameter);
        draft.values[*parameter] =
            llvm::alignTo(llvm::divideCeil(inner, stride), alignment) + random() % 2 * alignment;
      }
      for (size_t parameter : view.strideParameters[dimension])
        stride = llvm::SaturatingMultiply<uint64_t>(stride, draft.values[parameter]) & INT32_MAX;
      inner = std::max(inner, stride * extent);
    }
  }
}

// Asynchronous copies between global and shared memory, and the waits for them.

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "verify/machine/Executor.h"
#include "verify/machine/TensorMap.h"
#include "verify/machine/Update.h"

#include <cstring>
#include <format>

using namespace resass;
using namespace resass::machine;
using Shared = Executor::Shared;

/// Bulk copies move whole, aligned chunks.
static constexpr uint32_t chunkBytes = 16;

static void copyEachLane(Executor &e, thread::CopyAsyncOp op) {
  const Lanes &targets = e[op.getTarget()], &sources = e[op.getSource()], &valid = e[op.getValid()];
  uint32_t bytes = op.getBytes();
  Stamp stamp = e.warp->copies.start(e.step->instruction);
  forEachLane(e.where(op.getEnabled()), [&](unsigned lane) {
    uint8_t *target = e.writeShared(e.locateShared(targets[lane], bytes, bytes), bytes, stamp);
    std::memset(target, 0, bytes);
    if (!valid[lane])
      return;
    uint32_t zeros = sources[lane] % bytes;
    if (zeros && !op.getPartial())
      e.fail(Fault::Kind::Misaligned, std::format("The source is no multiple of {}.", bytes));
    std::memcpy(target, e.readGlobal(sources[lane] - zeros, bytes - zeros), bytes - zeros);
  });
}

/// The bytes are claimed now, and arrive when the schedule says. `blocks` is a mask of ranks, or 0
/// for the block that `target` names.
static void deliver(Executor &e, std::vector<uint8_t> data, uint32_t target, uint32_t barrier,
                    uint32_t blocks, uint32_t alignment, uint32_t swizzleBytes = 0) {
  constexpr uint32_t rankUnit = 1 << 24;
  if (blocks) {
    forEachLane(blocks, [&](unsigned rank) {
      deliver(e, data, rank * rankUnit + target % rankUnit, rank * rankUnit + barrier % rankUnit, 0,
              alignment, swizzleBytes);
    });
    return;
  }
  uint32_t bytes = data.size(), piece = swizzleBytes ? chunkBytes : bytes;
  Shared start = e.locateShared(target, bytes, alignment), counter = e.locateShared(barrier, 8, 8);
  auto forEachPiece = [=, &e](const auto &action) {
    for (uint32_t at = 0; at < bytes; at += piece)
      action(e.locateShared(swizzled(target + at, swizzleBytes), piece, 1), at);
  };
  Stamp stamp{Stamp::never, e.step->instruction, e.mbarrierAt(counter).agent, true,
              !llvm::isa<thread::RemoteStoreOp>(e.step->op)};
  forEachPiece([&](Shared place, uint32_t) { e.writeShared(place, piece, stamp); });
  e.later([=, &e, data = std::move(data)]() mutable {
    stamp.time = e.mbarrierAt(counter).phases + 1;
    forEachPiece([&](Shared place, uint32_t at) {
      std::memcpy(place.data(), &data[at], piece);
      start.block.shared.restamp(place.offset, piece, stamp);
    });
    e.updateMbarrier(counter, -int64_t{bytes}, 0);
  });
}

static uint32_t targetBlocks(Executor &e, mlir::Value blocks, Mask lanes) {
  return blocks ? e.first(blocks, lanes) & UINT16_MAX : 0;
}

namespace {

/// The part of a tensor that one instruction copies.
class Box {
public:
  Box(Executor &e, mlir::Value mapAddress, mlir::ValueRange coordinates, Mask lanes) {
    uint64_t address = e.first(mapAddress, lanes);
    auto *bytes = reinterpret_cast<uint8_t *>(&map);
    for (size_t at = 0; at < sizeof map; at += chunkBytes)
      std::memcpy(bytes + at, e.access(thread::Space::Generic, address + at, chunkBytes, 0, false),
                  std::min<size_t>(chunkBytes, sizeof map - at));
    if (map.mark != TensorMap::validMark)
      e.fail(Fault::Kind::Unmodelled, "The CPU machine reads only a sidecar's tensor maps.");
    if (address % TensorMap::alignment || map.rank != coordinates.size())
      e.fail(Fault::Kind::Misuse, "The tensor map is misaligned, or has another rank.");
    rowBytes = map.box[0] * map.elementBytes;
    if (map.swizzleBytes && rowBytes != map.swizzleBytes)
      e.fail(Fault::Kind::Unmodelled, "The box is narrower than its swizzle.");
    for (auto [axis, coordinate] : llvm::enumerate(coordinates)) {
      corner[axis] = static_cast<int32_t>(e.first(coordinate, lanes));
      rows *= axis ? map.box[axis] : 1;
    }
    if (corner[0] * map.elementBytes % chunkBytes)
      e.fail(Fault::Kind::Misaligned, "The box doesn't begin at a multiple of 16 bytes.");
  }

  uint32_t bytes() const { return rows * rowBytes; }

  /// Calls `action(offset in the box, address, bytes)` on the part of each row inside the tensor.
  template <typename Action>
  void forEachRow(const Action &action) const {
    int64_t first = std::max<int64_t>(corner[0], 0);
    int64_t end = std::min<int64_t>(corner[0] + map.box[0], map.dims[0]);
    for (uint32_t row = 0; row < rows && first < end; ++row) {
      uint64_t address = map.address + first * map.elementBytes;
      bool isInside = true;
      for (uint32_t axis = 1, rest = row; axis < map.rank; rest /= map.box[axis++]) {
        uint64_t index = corner[axis] + rest % map.box[axis];
        isInside &= index < map.dims[axis];
        address += index * map.strides[axis];
      }
      if (isInside)
        action(row * rowBytes + (first - corner[0]) * map.elementBytes, address,
               (end - first) * map.elementBytes);
    }
  }

  static constexpr uint32_t alignment = 128;
  TensorMap map;

private:
  std::array<int64_t, TensorMap::maxRank> corner{};
  uint32_t rows = 1, rowBytes = 0;
};

} // namespace

static void loadBox(Executor &e, thread::TensorLoadOp op) {
  Mask lanes = e.where(op.getEnabled());
  if (!lanes)
    return;
  Box box(e, op.getMap(), op.getCoordinates(), lanes);
  std::vector<uint8_t> data(box.bytes());
  bool isOutside = true;
  box.forEachRow([&](uint32_t at, uint64_t address, uint32_t bytes) {
    std::memcpy(&data[at], e.readGlobal(address, bytes), bytes);
    isOutside = false;
  });
  // The GPU faults on such a box unless the map's own address is in memory.
  if (isOutside)
    e.readGlobal(box.map.address, 0);
  deliver(e, std::move(data), e.first(op.getTarget(), lanes), e.first(op.getBarrier(), lanes),
          targetBlocks(e, op.getBlocks(), lanes), Box::alignment, box.map.swizzleBytes);
}

static void storeBox(Executor &e, thread::TensorStoreOp op) {
  Mask lanes = e.where(op.getEnabled());
  if (!lanes)
    return;
  if (op.getCombination() != thread::Combination::Replace)
    e.fail(Fault::Kind::Unmodelled, "The CPU machine doesn't reduce into a tensor.");
  Box box(e, op.getMap(), op.getCoordinates(), lanes);
  uint32_t source = e.first(op.getSource(), lanes);
  e.locateShared(source, box.bytes(), Box::alignment);
  Stamp stamp = e.warp->stores.start(e.step->instruction);
  box.forEachRow([&](uint32_t start, uint64_t address, uint32_t bytes) {
    for (uint32_t at = 0; at < bytes; at += chunkBytes) {
      uint32_t size = std::min(chunkBytes, bytes - at);
      Shared place = e.locateShared(swizzled(source + start + at, box.map.swizzleBytes), size, 1);
      std::memcpy(e.writeGlobal(address + at, size), e.readShared(place, size, stamp), size);
    }
  });
}

static uint64_t alignedAddress(Executor &e, mlir::Value address, Mask lanes) {
  if (e.first(address, lanes) % chunkBytes)
    e.fail(Fault::Kind::Misaligned, "The global address is no multiple of 16.");
  return e.first(address, lanes);
}

static void loadBulk(Executor &e, thread::BulkLoadOp op) {
  Mask lanes = e.where(op.getEnabled());
  uint32_t bytes = lanes ? e.first(op.getBytes(), lanes) : 0;
  if (!bytes)
    return;
  uint64_t source = alignedAddress(e, op.getSource(), lanes);
  Stamp stamp = e.plainStamp();
  stamp.isProxied = true;
  const uint8_t *data = op.getSource().getType().isInteger(64)
                            ? e.readGlobal(source, bytes)
                            : e.readShared(e.locateShared(source, bytes, 1), bytes, stamp);
  deliver(e, {data, data + bytes}, e.first(op.getTarget(), lanes), e.first(op.getBarrier(), lanes),
          targetBlocks(e, op.getBlocks(), lanes), chunkBytes);
}

static void storeBulk(Executor &e, thread::BulkStoreOp op) {
  using thread::Update;
  Mask lanes = e.where(op.getEnabled());
  uint32_t bytes = lanes ? e.first(op.getBytes(), lanes) : 0;
  if (!bytes)
    return;
  const uint8_t *data =
      e.readShared(e.locateShared(e.first(op.getSource(), lanes), bytes, chunkBytes), bytes,
                   e.warp->stores.start(e.step->instruction));
  constexpr std::array updates{Update::Exchange, Update::Add, Update::Min, Update::Max};
  updateElements(updates[static_cast<size_t>(op.getCombination())], op.getElement(),
                 e.writeGlobal(alignedAddress(e, op.getTarget(), lanes), bytes), data, bytes,
                 /*flushesF32=*/false);
}

static void storeRemotely(Executor &e, thread::RemoteStoreOp op) {
  forEachLane(e.where(op.getEnabled()), [&](unsigned lane) {
    uint32_t bytes = 4 * op.getValues().size();
    std::vector<uint8_t> data(bytes);
    for (auto [i, value] : llvm::enumerate(op.getValues()))
      std::memcpy(&data[4 * i], &e[value][lane], 4);
    deliver(e, std::move(data), e[op.getTarget()][lane], e[op.getBarrier()][lane], 0, bytes);
  });
}

static Queue &queueOf(Executor &e, thread::Queue queue) {
  return queue == thread::Queue::Stores ? e.warp->stores : e.warp->products;
}

static void awaitGroups(Executor &e, thread::AwaitOp op) {
  if (!e.where(op.getEnabled()))
    return;
  Queue &queue = queueOf(e, op.getQueue());
  uint32_t last = queue.lastBefore(op.getNewest());
  // A product ends only after all four warps have started it.
  if (llvm::any_of(e.warp->block->warps, [&](const Warp &other) {
        return other.products.agent == queue.agent && other.products.started < last;
      })) {
    --e.path->next;
    return e.wait(Path::State::Polling);
  }
  e.warp->clock.advance(queue.agent, last);
}

void machine::addCopyHandlers(Handlers &handlers) {
  handlers.add(copyEachLane);
  handlers.add(+[](Executor &e, mlir::NVVM::CpAsyncCommitGroupOp) { e.warp->copies.commit(); });
  handlers.add(+[](Executor &e, mlir::NVVM::CpAsyncWaitGroupOp op) {
    e.warp->clock.advance(e.warp->copies.agent, e.warp->copies.lastBefore(op.getN()));
  });
  handlers.add(loadBox);
  handlers.add(storeBox);
  handlers.add(loadBulk);
  handlers.add(storeBulk);
  handlers.add(storeRemotely);
  handlers.add(+[](Executor &e, thread::CommitOp op) {
    if (!e.where(op.getEnabled()))
      return;
    queueOf(e, op.getQueue()).commit();
    e.notify();
  });
  handlers.add(awaitGroups);
}

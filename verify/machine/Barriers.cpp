// The barriers of a block and of a cluster, and those in shared memory.

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "verify/machine/Executor.h"

#include <cstring>
#include <format>

using namespace resass;
using namespace resass::machine;

static uint32_t liveWarps(const Block &block) {
  return llvm::count_if(block.warps, [](const Warp &warp) { return warp.live; });
}

/// A warp arrives, as 32 threads, once all its lanes that haven't exited have come.
static bool countWarp(Warp &warp, unsigned id, NamedBarrier &barrier) {
  if (!warp.arriving[id] || warp.live & ~warp.arriving[id])
    return false;
  warp.arriving[id] = 0;
  barrier.arrived += warpSize;
  warp.release(barrier.clock);
  return true;
}

static void startGeneration(NamedBarrier &barrier) {
  barrier = {.generation = barrier.generation + 1, .released = std::move(barrier.clock)};
}

static void releaseWaiters(Executor &e, Warp &warp, unsigned id, const NamedBarrier &barrier) {
  for (Path &path : warp.paths) {
    if (path.state != Path::State::AtBarrier || path.key != id || warp.arriving[id])
      continue;
    path.state = Path::State::Ready;
    warp.clock.join(barrier.clock);
    if (auto count = llvm::dyn_cast<thread::BarrierCountOp>(path.waitsAt->op))
      forEachLane(path.lanes, [&, slot = e.code.slots.at(count)](unsigned lane) {
        warp.slots[slot][lane] = barrier.votes;
      });
  }
  if (&warp != e.warp)
    e.finishMeetings(warp);
}

void Executor::finishBarriers(Block &block) {
  for (auto [id, barrier] : llvm::enumerate(block.barriers)) {
    countWarp(*warp, id, barrier);
    uint32_t expected = barrier.expected ? barrier.expected : liveWarps(block) * warpSize;
    if (!barrier.arrived || barrier.arrived < expected)
      continue;
    for (Warp &each : block.warps)
      releaseWaiters(*this, each, id, barrier);
    startGeneration(barrier);
    notify();
  }
  warp->clusterArrivals += countWarp(*warp, namedBarriers, clusterBarrier);
  auto isBehind = [&](const Warp &each) {
    return each.live && each.clusterArrivals <= clusterBarrier.generation;
  };
  if (clusterBarrier.arrived &&
      llvm::none_of(blocks, [&](Block &each) { return llvm::any_of(each.warps, isBehind); })) {
    startGeneration(clusterBarrier);
    notify();
  }
}

static void arriveAt(Executor &e, Mask lanes, uint64_t id, uint32_t threads, bool waits) {
  if (id >= namedBarriers || threads % warpSize)
    e.fail(Fault::Kind::Misuse, std::format("There is no barrier {} for {} threads.", id, threads));
  NamedBarrier &barrier = e.warp->block->barriers[id];
  uint32_t all = e.warp->block->warps.size() * warpSize;
  if (barrier.arrived && (barrier.expected ? barrier.expected : all) != (threads ? threads : all))
    e.fail(Fault::Kind::Misuse, std::format("Warps disagree on the size of barrier {}.", id));
  barrier.expected = threads;
  e.warp->arriving[id] |= lanes;
  if (waits) {
    e.split(lanes);
    e.wait(Path::State::AtBarrier, id);
  }
  e.finishBarriers(*e.warp->block);
}

//===--- Mbarriers

namespace {
/// A field of an mbarrier's state. Each holds a negated count.
struct MbarrierField {
  unsigned shift, bits;

  uint64_t mask() const { return ((1ULL << bits) - 1) << shift; }
  uint64_t get(uint64_t state) const { return (state & mask()) >> shift; }
  void add(uint64_t &state, int64_t amount) const {
    state = (state & ~mask()) | ((get(state) + amount) << shift & mask());
  }
};
constexpr MbarrierField arrivalsOfPhase{1, 20}, bytesAwaited{21, 21}, arrivalsAwaited{43, 20},
    phaseParity{63, 1};
} // namespace

static Executor::Shared locateMbarrier(Executor &e, uint32_t address) {
  return e.locateShared(address, sizeof(uint64_t), sizeof(uint64_t));
}

static uint64_t stateAt(Executor::Shared place) {
  uint64_t state = 0;
  std::memcpy(&state, place.data(), sizeof state);
  return state;
}

Mbarrier &Executor::mbarrierAt(Shared place) {
  auto found = place.block.mbarriers.find(place.offset);
  if (found == place.block.mbarriers.end())
    fail(Fault::Kind::Misuse,
         std::format("No mbarrier has been set up at shared address {:#x}.", place.offset));
  return found->second;
}

uint64_t Executor::updateMbarrier(Shared place, int64_t bytes, uint32_t arrivals, bool drops) {
  Mbarrier &barrier = mbarrierAt(place);
  uint64_t old = stateAt(place), state = old;
  if (arrivals > arrivalsAwaited.get(-(old & arrivalsAwaited.mask())))
    fail(Fault::Kind::Misuse,
         std::format("The mbarrier at {:#x} gets more arrivals than it awaits.", place.offset));
  bytesAwaited.add(state, -bytes);
  arrivalsAwaited.add(state, arrivals);
  arrivalsOfPhase.add(state, drops ? arrivals : 0);
  if (!arrivalsAwaited.get(state) && !bytesAwaited.get(state)) {
    arrivalsAwaited.add(state, arrivalsOfPhase.get(state));
    phaseParity.add(state, 1);
    barrier.clock.advance(barrier.agent, ++barrier.phases);
    barrier.released = barrier.clock;
    notify();
  }
  std::memcpy(place.data(), &state, sizeof state);
  return old;
}

static void exchangeMbarrier(Executor &e, thread::MbarrierExchangeOp op) {
  Mask lanes = e.where(op.getEnabled());
  if (!lanes)
    return;
  Executor::Shared place = locateMbarrier(e, e.first(op.getAddress(), lanes));
  if (!place.block.mbarriers.contains(place.offset))
    place.block.mbarriers[place.offset].agent = e.agents++;
  uint64_t state = e.first(op.getState(), lanes);
  e.set(op, stateAt(place));
  std::memcpy(e.writeShared(place, sizeof state, e.plainStamp()), &state, sizeof state);
}

static void arriveAtMbarrier(Executor &e, thread::MbarrierArriveOp op) {
  forEachLane(e.where(op.getEnabled()), [&](unsigned lane) {
    Executor::Shared place = locateMbarrier(e, e[op.getAddress()][lane]);
    e.warp->release(e.mbarrierAt(place).clock);
    e.slot(op)[lane] = e.updateMbarrier(place, static_cast<int32_t>(e[op.getBytes()][lane]),
                                        e[op.getArrivals()][lane], op.getDrops());
  });
}

static void testMbarrier(Executor &e, thread::MbarrierTestOp op) {
  const Lanes &addresses = e[op.getAddress()], &parities = e[op.getParity()];
  Lanes isOver{};
  bool fails = false;
  const Mbarrier *joined = nullptr;
  forEachLane(e.where(op.getEnabled()), [&](unsigned lane) {
    Executor::Shared place = locateMbarrier(e, addresses[lane]);
    const Mbarrier &barrier = e.mbarrierAt(place);
    isOver[lane] = phaseParity.get(stateAt(place)) != parities[lane];
    fails |= !isOver[lane];
    if (isOver[lane] && std::exchange(joined, &barrier) != &barrier)
      e.warp->clock.join(barrier.released);
  });
  e.set(op, isOver);
  if (fails)
    e.wait(Path::State::Polling);
}

static void arriveAfterCopies(Executor &e, thread::MbarrierAfterCopiesOp op) {
  forEachLane(e.where(op.getEnabled()), [&](unsigned lane) {
    Executor::Shared place = locateMbarrier(e, e[op.getAddress()][lane]);
    e.later([&e, place, copies = e.warp->copies.started, arrives = op.getArrives()] {
      e.mbarrierAt(place).clock.advance(e.warp->copies.agent, copies);
      e.updateMbarrier(place, arrives ? 0 : -1, arrives);
    });
  });
}

static void sendSignal(Executor &e, thread::SignalOp op) {
  Mask lanes = e.where(op.getEnabled());
  if (!lanes)
    return;
  if (op.getSignal() == thread::Signal::AwaitGrids) {
    e.warp->clock.advance(previousGrid, 1);
  } else if (op.getSignal() == thread::Signal::FenceCopies) {
    e.warp->clock.fence();
    e.warp->tick();
  } else if (op.getSignal() == thread::Signal::ArriveCluster) {
    e.warp->arriving[namedBarriers] |= lanes;
    e.finishBarriers(*e.warp->block);
  } else if (op.getSignal() == thread::Signal::AwaitCluster) {
    if (e.clusterBarrier.generation >= e.warp->clusterArrivals && !e.warp->arriving[namedBarriers])
      return e.warp->clock.join(e.clusterBarrier.released);
    --e.path->next;
    e.wait(Path::State::Polling);
  }
}

static void setRegisters(Executor &e, thread::SetRegistersOp op) {
  Mask lanes = e.where(op.getEnabled());
  if (!lanes)
    return;
  int64_t more = static_cast<int64_t>(e.first(op.getCount(), lanes)) - e.warp->registers;
  bool succeeds = more <= e.warp->block->spareRegisters;
  e.set(op, succeeds);
  if (!succeeds)
    return e.wait(Path::State::Polling);
  e.warp->block->spareRegisters -= more;
  e.warp->registers += more;
  e.notify();
}

void machine::addBarrierHandlers(Handlers &handlers) {
  handlers.add(
      +[](Executor &e, mlir::NVVM::Barrier0Op) { arriveAt(e, e.path->lanes, 0, 0, true); });
  handlers.add(+[](Executor &e, thread::BarrierOp op) {
    if (Mask lanes = e.where(op.getEnabled()))
      arriveAt(e, lanes, e.first(op.getId(), lanes), e.first(op.getThreads(), lanes),
               !op.getArriveOnly());
  });
  handlers.add(+[](Executor &e, thread::BarrierCountOp op) {
    Mask lanes = e.path->lanes;
    uint64_t id = e.first(op.getId(), lanes);
    e.warp->block->barriers[id % namedBarriers].votes += std::popcount(e.where(op.getCondition()));
    arriveAt(e, lanes, id, e.first(op.getThreads(), lanes), true);
  });
  handlers.add(exchangeMbarrier);
  handlers.add(arriveAtMbarrier);
  handlers.add(testMbarrier);
  handlers.add(arriveAfterCopies);
  handlers.add(sendSignal);
  handlers.add(setRegisters);
}

// Decides what runs next.
//
// Warps have random priorities that seldom change, so some get far ahead of the others.
// Asynchronous operations end at once, now and then, or only when nothing else can happen.

#include "verify/machine/Executor.h"

#include <format>

using namespace resass;
using namespace resass::machine;

namespace {
/// Unwinds the run after its last fault.
struct RunEnded {};
} // namespace

/// Clusters run one after another. One that takes long may be waiting for a later one, so it stays
/// resident and lets the next begin.
Outcome machine::run(const Program &program, const Launch &launch, GlobalMemory &memory) {
  constexpr size_t maxResident = 32;
  Outcome outcome;
  std::list<Executor> resident, idle;
  auto runOldest = [&] {
    std::list<Executor> &target = resident.front().runCluster() ? idle : resident;
    target.splice(target.end(), resident, resident.begin());
  };
  Dimensions size = launch.cluster.value_or(Dimensions{1, 1, 1});
  try {
    for (uint32_t z = 0; z < launch.grid[2]; z += size[2])
      for (uint32_t y = 0; y < launch.grid[1]; y += size[1])
        for (uint32_t x = 0; x < launch.grid[0]; x += size[0]) {
          if (idle.empty())
            idle.emplace_back(*program.code, launch, memory, outcome, launch.seed + outcome.steps);
          resident.splice(resident.begin(), idle, idle.begin());
          resident.front().startCluster({x, y, z});
          do
            runOldest();
          while (resident.size() == maxResident);
        }
    while (!resident.empty())
      runOldest();
  } catch (const RunEnded &) {
    return outcome;
  }
  return outcome;
}

static uint32_t volume(Dimensions size) { return size[0] * size[1] * size[2]; }

Executor::Executor(const Code &code, const Launch &launch, GlobalMemory &global, Outcome &outcome,
                   uint64_t seed)
    : code(code), launch(launch), outcome(outcome), global(global), random(seed) {
  blocks.resize(volume(launch.cluster.value_or(Dimensions{1, 1, 1})));
  for (Block &block : blocks) {
    block.warps.resize(llvm::divideCeil(volume(launch.block), warpSize));
    for (Warp &each : block.warps) {
      each.slots.resize(code.slotCount);
      for (auto [bits, slot] : code.constants)
        each.slots[slot].fill(bits);
    }
  }
  bindVariables();
}

void Executor::startCluster(Dimensions firstBlock) {
  constexpr unsigned groupWarps = 4;
  Dimensions size = launch.cluster.value_or(Dimensions{1, 1, 1});
  agents = previousGrid + 1;
  clusterBarrier = {};
  eagerness = std::array{0, 0, 1, 8}[random() % 4];
  for (auto [number, block] : llvm::enumerate(blocks)) {
    uint32_t rank = block.rank = number;
    block.index = {firstBlock[0] + rank % size[0], firstBlock[1] + rank / size[0] % size[1],
                   firstBlock[2] + rank / size[0] / size[1]};
    block.shared.reset(launch.sharedBytes, code.hasAsyncOps);
    block.barriers = {};
    block.mbarriers.clear();
    block.spareRegisters = 0;
    for (auto [index, each] : llvm::enumerate(block.warps)) {
      unsigned threads = std::min<unsigned>(volume(launch.block) - index * warpSize, warpSize);
      each = {.block = &block,
              .index = static_cast<unsigned>(index),
              .live = ~Mask{0} >> (warpSize - threads),
              .slots = std::move(each.slots),
              .registers = launch.registers,
              .agent = agents++,
              .priority = static_cast<uint32_t>(random())};
      each.paths.push_back({each.live});
      each.clock.advance(each.agent, 1);
      each.copies.agent = agents++;
      each.stores.agent = agents++;
      // A product is one operation of four warps.
      each.products.agent = index % groupWarps ? block.warps[index - 1].products.agent : agents++;
    }
  }
}

static bool isReady(const Path &path) { return path.state == Path::State::Ready; }

Warp *Executor::pickWarp() {
  Warp *best = nullptr;
  for (Block &block : blocks)
    for (Warp &each : block.warps)
      if ((!best || each.priority > best->priority) && llvm::any_of(each.paths, isReady))
        best = &each;
  return best;
}

bool Executor::runCluster() {
  constexpr uint64_t longestTurn = 2000, slice = 1 << 20, longestSilence = 1 << 27;
  for (uint64_t end = outcome.steps + slice; outcome.steps < end;) {
    Warp *chosen = pickWarp();
    if (!events.empty() && (!chosen || random() % 8 < eagerness)) {
      endEvent();
      continue;
    }
    if (!chosen) {
      if (!unblock())
        return true;
      continue;
    }
    warp = chosen;
    auto ready = llvm::make_filter_range(warp->paths, isReady);
    path = &*std::next(ready.begin(), random() % std::distance(ready.begin(), ready.end()));
    runPath(1 + random() % longestTurn);
    finishMeetings(*warp);
    // Warps that spin on memory must not keep any other out for good, however low its priority.
    if (random() % 16 == 0) {
      std::vector<Warp> &warps = blocks[random() % blocks.size()].warps;
      warp->priority = random();
      warps[random() % warps.size()].priority = random();
    }
    if (outcome.steps > std::min(launch.maxSteps, outcome.lastWrite + longestSilence))
      fail(Fault::Kind::TooLong,
           std::format("The kernel is still running after {} steps, and last wrote at step {}.",
                       outcome.steps, outcome.lastWrite));
  }
  return false;
}

void Executor::runPath(uint64_t steps) {
  Lanes *slots = warp->slots.data();
  uint64_t done = 0;
  for (yields = false; done < steps && !yields; ++done) {
    step = &code.steps[path->next++];
    if (step->handler) {
      (*step->handler)(*this, step->op);
      continue;
    }
    auto [a, b, c] = step->operands;
    if (path->lanes == warp->live) {
      step->scalar(slots[step->result], slots[a], slots[b], slots[c]);
    } else {
      Lanes result;
      step->scalar(result, slots[a], slots[b], slots[c]);
      blend(slots[step->result], result);
    }
  }
  outcome.steps += done;
}

void Executor::later(std::function<void()> end) { events.push_back({std::move(end), warp, step}); }

void Executor::endEvent() {
  std::swap(events[random() % events.size()], events.back());
  Event event = std::move(events.back());
  events.pop_back();
  warp = event.warp;
  step = event.step;
  event.end();
}

void Executor::notify() {
  idleRounds = 0;
  for (Block &block : blocks)
    for (Warp &each : block.warps)
      for (Path &waiting : each.paths)
        if (waiting.state == Path::State::Polling)
          waiting.state = Path::State::Ready;
}

/// Nothing can run. Returns false if that is because all have exited.
bool Executor::unblock() {
  // A failed test of a barrier needn't be followed by another, so those who poll go on a while.
  constexpr unsigned patience = 1000;
  bool polls = false, lives = false;
  for (Block &block : blocks)
    for (Warp &each : block.warps)
      for (Path &waiting : each.paths) {
        lives = true;
        polls |= waiting.state == Path::State::Polling;
      }
  if (!lives)
    return false;
  if (unsigned rounds = idleRounds; polls && rounds < patience) {
    notify();
    idleRounds = rounds + 1;
    return true;
  }
  // Reconvergence is only for speed, and the hardware gives it up rather than hang.
  for (Block &block : blocks)
    for (Warp &each : block.warps)
      if (finishMeetings(each, /*always=*/true))
        return true;
  failDeadlocked();
}

void Executor::failDeadlocked() {
  std::map<uint32_t, std::vector<unsigned>> waiters;
  warp = nullptr;
  for (Block &block : blocks)
    for (Warp &each : block.warps)
      for (Path &waiting : each.paths) {
        waiters[waiting.waitsAt->instruction].push_back(each.index);
        if (!warp) {
          warp = &each;
          step = waiting.waitsAt;
        }
      }
  std::string sentence = "No warp can go on:";
  uint32_t other = noInstruction;
  for (const auto &[instruction, warps] : waiters) {
    sentence += std::format(" {} at {:04x},", warps.size(), instruction);
    if (instruction != step->instruction)
      other = instruction;
  }
  sentence.back() = '.';
  fail(Fault::Kind::Deadlock, sentence, other);
}

void Executor::report(Fault::Kind kind, std::string sentence, uint32_t other) {
  if (llvm::none_of(outcome.faults, [&](const Fault &fault) { return fault.kind == kind; }))
    outcome.faults.push_back({kind, std::move(sentence), step->instruction, other,
                              Fault::Place{warp->block->index, warp->index}});
}

void Executor::fail(Fault::Kind kind, std::string sentence, uint32_t other) {
  report(kind, std::move(sentence), other);
  throw RunEnded();
}

void Executor::blend(Lanes &target, const Lanes &source) const {
  if (path->lanes == warp->live)
    target = source;
  else
    forEachLane(path->lanes, [&](unsigned lane) { target[lane] = source[lane]; });
}

void Executor::set(mlir::Value value, uint64_t bits) {
  Lanes lanes;
  lanes.fill(bits);
  set(value, lanes);
}

Mask Executor::where(mlir::Value condition) const {
  if (!condition)
    return path->lanes;
  const Lanes &bits = (*this)[condition];
  Mask lanes = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    lanes |= (bits[lane] & 1) << lane;
  return lanes & path->lanes;
}

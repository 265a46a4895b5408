// ptxas stalls a warp for eight cycles after each MUFU, and reads a result two of them later. Each
// cycle that the warp then loses to another is lost to the unit too. But MUFUs can wait in a queue.
// So here they are issued without stalls, and a group's results are read only after the next group.

#include "lowering/ptxas/Reorder.h"

#include "lifter/flow/Registers.h"
#include "lowering/ptxas/Reuse.h"

#include <algorithm>

using namespace resass;

static bool isMufu(const isa::Instruction &instruction) {
  return instruction.mnemonic->name == "MUFU";
}

static bool isFloatArithmetic(const isa::Instruction &instruction) {
  std::string_view name = instruction.mnemonic->name;
  return name == "FFMA" || name == "FADD" || name == "FMUL";
}

bool lowering::isReorderable(const isa::Instruction &instruction) {
  constexpr std::string_view others[] = {
      "F2FP", "FMNMX", "FSEL",   "FSETP",   "ISETP", "I2FP",   "IMAD",  "LEA",  "LOP3",  "MOV",
      "SHF",  "VIADD", "VIMNMX", "VIMNMX3", "ULEA",  "UIADD3", "ULOP3", "UMOV", "USGXT", "USHF"};
  if (isMufu(instruction))
    return !instruction.isGuarded();
  bool isSlow =
      instruction.mnemonic->name == "IMAD" && (instruction.has("WIDE") || instruction.has("HI"));
  return (isFloatArithmetic(instruction) ||
          std::ranges::count(others, instruction.mnemonic->name)) &&
         !isSlow && instruction.control.writeBarrier == isa::Control::noBarrier &&
         instruction.control.readBarrier == isa::Control::noBarrier;
}

namespace {

/// Cycles from an instruction to a reader of its result: within the FMA pipe, at most for a
/// register, and at most for anything.
constexpr int floatLatency = 4, registerLatency = 6, longestLatency = 13;
/// A scoreboard is set only this long after its instruction.
constexpr int scoreboardLatency = 2;
/// So many MUFUs share a wait.
constexpr int groupSize = 2;
/// A guess, which only decides what is urgent.
constexpr int mufuLatency = 30;

class RunScheduler {
public:
  explicit RunScheduler(std::span<const isa::Instruction> run);

  void chooseOrder();
  std::vector<isa::Instruction> encode(uint8_t waitMask,
                                       std::span<const uint8_t> scoreboards) const;

private:
  struct Edge {
    size_t source;
    int latency;
  };
  struct Node {
    std::vector<Edge> edges;
    /// MUFUs are counted in their order, which is kept, and in which they finish.
    int rank = -1;
    /// The last MUFU that must have finished.
    int awaited = -1;
    /// Its cycle as ptxas placed it, and the cycles that the code after the run needs it to keep.
    int given = 0, toEnd = 0;
    /// The cycles of the longest chain that it begins.
    int height = 0;
    std::optional<int> time;
  };

  void findDependences();
  std::optional<int> earliest(size_t index) const;
  std::optional<size_t> bestArithmetic(bool patient) const;

  std::span<const isa::Instruction> run;
  std::vector<Node> nodes;
  std::vector<size_t> mufus, order;
  int now = 0, issued = 0;
};

RunScheduler::RunScheduler(std::span<const isa::Instruction> run) : run(run), nodes(run.size()) {
  int elapsed = 0;
  for (size_t i = 0; i < run.size(); ++i) {
    if (isMufu(run[i])) {
      nodes[i].rank = std::ssize(mufus);
      mufus.push_back(i);
    }
    nodes[i].given = elapsed;
    elapsed += run[i].control.stall;
  }
  findDependences();
  elapsed = 0;
  for (size_t i = run.size(); i-- > 0;) {
    elapsed += run[i].control.stall;
    nodes[i].toEnd = std::min(nodes[i].toEnd, elapsed);
    for (Edge edge : nodes[i].edges) {
      Node &source = nodes[edge.source];
      source.height = std::max(source.height,
                               nodes[i].height + (source.rank >= 0 ? mufuLatency : edge.latency));
    }
  }
}

void RunScheduler::findDependences() {
  std::vector<flow::RegisterSet> read(run.size()), written(run.size());
  for (size_t i = 0; i < run.size(); ++i) {
    flow::forEachRead(run[i], [&](flow::RegisterId id) { read[i].set(id); });
    flow::forEachWritten(run[i], [&](flow::RegisterId id) { written[i].set(id); });
    nodes[i].toEnd = isMufu(run[i]) ? 0 : longestLatency;
    for (size_t j = 0; j < i; ++j) {
      flow::RegisterSet passed = written[j] & (read[i] | written[i]);
      if (passed.none() && (read[j] & written[i]).none())
        continue;
      int latency =
          isFloatArithmetic(run[j]) && isFloatArithmetic(run[i]) ? floatLatency : registerLatency;
      flow::RegisterSet shared = passed | (read[j] & written[i]);
      if ((shared >> flow::firstId(isa::RegisterFile::UR)).any())
        latency = longestLatency;
      else if (passed.none())
        latency = 1;
      // The distance that ptxas left is enough too.
      latency = std::min(latency, nodes[i].given - nodes[j].given);
      nodes[i].edges.push_back({j, isMufu(run[j]) ? scoreboardLatency : latency});
      nodes[i].awaited = std::max(nodes[i].awaited, nodes[j].rank);
    }
  }
}

/// Nothing while an instruction that must come first is still to be placed.
std::optional<int> RunScheduler::earliest(size_t index) const {
  int time = std::max(now, std::min(nodes[index].given, longestLatency));
  for (Edge edge : nodes[index].edges) {
    std::optional<int> source = nodes[edge.source].time;
    if (!source)
      return std::nullopt;
    time = std::max(time, *source + edge.latency);
  }
  return time;
}

/// If `patient`, none that would wait for a MUFU of the last group or the one being issued.
std::optional<size_t> RunScheduler::bestArithmetic(bool patient) const {
  std::optional<std::tuple<int, int, size_t>> best;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node &node = nodes[i];
    bool isEarly = node.awaited >= 0 && issued < (node.awaited / groupSize + 2) * groupSize;
    if (node.time || node.rank >= 0 || (patient && isEarly))
      continue;
    if (std::optional<int> time = earliest(i)) {
      std::tuple key(*time, -node.height, i);
      best = std::min(key, best.value_or(key));
    }
  }
  return best ? std::optional(std::get<size_t>(*best)) : std::nullopt;
}

void RunScheduler::chooseOrder() {
  // The other instructions are spread evenly between the MUFUs.
  double share = double(run.size() - mufus.size()) / double(mufus.size()), owed = 0;
  while (order.size() < run.size()) {
    bool hasMufu = issued < std::ssize(mufus);
    std::optional<int> mufuTime = hasMufu ? earliest(mufus[issued]) : std::nullopt;
    std::optional<size_t> other = bestArithmetic(hasMufu);
    if (!other && !mufuTime)
      other = bestArithmetic(false);
    bool takesMufu = !other;
    if (other && mufuTime)
      takesMufu = *mufuTime <= earliest(*other) && (owed <= 0 || earliest(*other) > now);
    order.push_back(takesMufu ? mufus[issued++] : other.value());
    nodes[order.back()].time = earliest(order.back());
    now = nodes[order.back()].time.value() + 1;
    owed = takesMufu ? std::clamp(owed, -1.0, 0.0) + share : owed - 1;
  }
}

std::vector<isa::Instruction> RunScheduler::encode(uint8_t waitMask,
                                                   std::span<const uint8_t> scoreboards) const {
  int end = now;
  for (const Node &node : nodes)
    end = std::max(end, node.time.value() + node.toEnd);

  std::vector<isa::Instruction> code;
  std::vector<size_t> placedMufus;
  int finished = -1;
  size_t used = 0;
  auto cover = [&](int rank) {
    isa::Control &control = code[placedMufus[rank]].control;
    control.writeBarrier = scoreboards[used++ % scoreboards.size()];
    if (placedMufus[rank] + 1 == code.size())
      control.stall = std::max<uint8_t>(control.stall, scoreboardLatency);
    finished = rank;
    return 1U << control.writeBarrier;
  };
  for (size_t i = 0; i < order.size(); ++i) {
    const Node &node = nodes[order[i]];
    bool isLast = i + 1 == order.size();
    int stall = (isLast ? end : nodes[order[i + 1]].time.value()) - node.time.value();
    isa::Instruction instruction = run[order[i]];
    // The longest stalls are only valid with the other value of the yield bit.
    instruction.control = {.stall = uint8_t(stall), .yield = stall < 12};
    instruction.control.waitMask = std::exchange(waitMask, 0);
    if (node.awaited > finished)
      instruction.control.waitMask |= cover(
          std::min<int>((node.awaited / groupSize + 1) * groupSize, std::ssize(placedMufus)) - 1);
    if (isLast || order[i + 1] != order[i] + 1 || stall > 2)
      for (isa::Operand &operand : instruction.operands)
        operand.reuse = false;
    if (node.rank >= 0)
      placedMufus.push_back(i);
    code.push_back(std::move(instruction));
  }
  if (finished + 1 < std::ssize(mufus))
    cover(std::ssize(mufus) - 1);
  lowering::dropStrayReuse(code);
  return code;
}

} // namespace

std::vector<isa::Instruction> lowering::reorder(std::span<const isa::Instruction> run,
                                                uint8_t waitMask,
                                                std::span<const uint8_t> scoreboards) {
  RunScheduler scheduler(run);
  scheduler.chooseOrder();
  return scheduler.encode(waitMask, scoreboards);
}

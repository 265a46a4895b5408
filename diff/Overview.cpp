#include "diff/Overview.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

static std::span<const isa::Instruction> codeOf(const Program &program, uint32_t index) {
  const flow::Block &block = program.flow.blocks[index];
  return std::span(program.code).subspan(block.begin, block.end - block.begin);
}

static bool isCopy(const isa::Instruction &instruction) {
  std::string_view name = instruction.mnemonic->name;
  return name == "LDGSTS" || name == "UTMALDG" || name == "UBLKCP";
}

static bool dependsOnThread(const Program &program, uint32_t branch) {
  std::vector<bool> seen(program.values.all.size());
  std::vector<uint32_t> pending;
  auto follow = [&](uint32_t value) {
    if (value != none && !seen[value]) {
      seen[value] = true;
      pending.push_back(value);
    }
  };
  for (Input input : program.values.inputsOf(branch))
    follow(input.value);
  while (!pending.empty()) {
    const Value &value = program.values.all[pending.back()];
    pending.pop_back();
    for (Value::Incoming incoming : value.incoming)
      follow(incoming.value);
    if (value.kind != Value::Kind::Result)
      continue;
    for (const isa::Operand &operand : program.code[value.place].operands)
      if (operand.name.starts_with("SR_TID"))
        return true;
    for (Input input : program.values.inputsOf(value.place))
      follow(input.value);
  }
  return false;
}

static std::vector<bool> reachableFrom(const Program &program, uint32_t start) {
  std::vector<bool> reached(program.flow.blocks.size());
  reached[start] = true;
  for (std::vector pending{start}; !pending.empty();) {
    uint32_t block = pending.back();
    pending.pop_back();
    for (uint32_t successor : program.flow.blocks[block].successors)
      if (!reached[successor]) {
        reached[successor] = true;
        pending.push_back(successor);
      }
  }
  return reached;
}

/// Warps part ways at a branch on the thread's index, if each arm has a loop with barriers that the
/// other never reaches.
static std::vector<uint32_t> findRoles(const Program &program) {
  // Roles are assigned early, and each try walks the whole function.
  constexpr unsigned mostTries = 64;
  uint32_t count = program.flow.blocks.size(), roles = 1, tries = 0;
  std::vector<uint32_t> roleOf(count), cooperating;
  for (uint32_t block = 0; block < count; ++block)
    if (program.loops.innermost[block] != none &&
        std::ranges::count(codeOf(program, block), Category::Barrier, categoryOf))
      cooperating.push_back(block);

  for (uint32_t block = 0; block < count && tries < mostTries && !cooperating.empty(); ++block) {
    const flow::Block &fork = program.flow.blocks[block];
    if (fork.successors.size() != 2 || program.loops.innermost[block] != none)
      continue;
    ++tries;
    std::array arms{reachableFrom(program, fork.successors[1]),
                    reachableFrom(program, fork.successors[0])};
    auto isOnlyIn = [&](int arm, uint32_t each) { return arms[arm][each] && !arms[!arm][each]; };
    auto cooperates = [&](int arm) {
      return std::ranges::any_of(cooperating, [&](uint32_t each) { return isOnlyIn(arm, each); });
    };
    if (!cooperates(0) || !cooperates(1) || !dependsOnThread(program, fork.end - 1))
      continue;
    for (int arm : {0, 1}) {
      // Where a role splits further, its first arm keeps its number.
      uint32_t role = arm == 0 && roleOf[block] ? roleOf[block] : roles++;
      for (uint32_t each = 0; each < count; ++each)
        if (isOnlyIn(arm, each))
          roleOf[each] = role;
    }
  }
  return roleOf;
}

static void describeRoles(const Program &program, Overview &overview) {
  overview.roles.resize(1 + std::ranges::max(overview.roleOf), {"warps"});
  for (uint32_t i = 0; i < program.size(); ++i) {
    const isa::Instruction &instruction = program.code[i];
    Role &role = overview.roles[overview.roleOf[program.blockOf[i]]];
    ++role.mix[static_cast<size_t>(categoryOf(instruction))];
    if (isCopy(instruction))
      role.name = "producer";
    if (instruction.mnemonic->name == "USETMAXREG")
      role.registers = instruction.find("b")->value;
  }
  for (Role &role : overview.roles)
    if (role.mix[static_cast<size_t>(Category::Tensor)])
      role.name = "math";
  overview.roles[0].name = "all warps";
}

static bool onlyWaits(const isa::Instruction &instruction) {
  std::string_view name = instruction.mnemonic->name;
  return instruction.has("PHASECHK") || name == "USETMAXREG" || name == "NANOSLEEP";
}

static const char *barrierKind(const isa::Instruction &instruction) {
  std::string_view name = instruction.mnemonic->name;
  // WARPGROUP.ARRIVE only opens a group of products.
  if (name == "WARPGROUP" && instruction.has("ARRIVE"))
    return nullptr;
  bool signals = instruction.has("ARRIVE") || instruction.has("ARV") || name == "ARRIVES" ||
                 name == "LDGDEPBAR" || name == "UCGABAR_ARV" || name == "UTMACMDFLUSH";
  return signals ? "signal" : "wait";
}

/// Cuts at each barrier, and names the work between after its weightiest instructions.
static std::vector<Stage> findStages(const Program &program, std::span<const uint32_t> body) {
  constexpr std::array workKinds = {"arithmetic", "memory", "copy", "special", "product"};
  // Fewer instructions than this between two stages only prepare the next.
  constexpr uint32_t leastArithmetic = 24;
  std::vector<Stage> stages;
  Stage work{};
  size_t weight = 0;
  auto endWork = [&] {
    work.kind = workKinds[weight];
    if (weight || work.count >= leastArithmetic)
      stages.push_back(work);
    work = {};
    weight = 0;
  };
  for (uint32_t i : body) {
    const isa::Instruction &instruction = program.code[i];
    Category category = categoryOf(instruction);
    if (const char *kind = category == Category::Barrier ? barrierKind(instruction) : nullptr) {
      endWork();
      if (stages.empty() || std::string_view(stages.back().kind) != kind)
        stages.push_back({kind, i});
      ++stages.back().count;
      ++stages.back().mnemonics[instruction.mnemonic->name];
      continue;
    }
    if (work.count++ == 0)
      work.first = i;
    const isa::Mnemonic &mnemonic = *instruction.mnemonic;
    bool isSpill = (mnemonic.reads | mnemonic.writes) == isa::LocalSpace;
    size_t own = category == Category::Tensor               ? 4
                 : category == Category::Special            ? 3
                 : category == Category::Memory && !isSpill ? 1 + isCopy(instruction)
                                                            : 0;
    if (own || isSpill)
      ++work.mnemonics[mnemonic.name];
    weight = std::max(weight, own);
  }
  endWork();
  return stages;
}

static void markWaits(const Program &program, std::vector<LoopOverview> &loops) {
  constexpr uint32_t longestWait = 12;
  struct Contents {
    uint32_t size = 0;
    bool waits = false, computes = false, holdsLoop = false;
  };
  std::vector<Contents> contents(loops.size());
  for (const Loop &loop : program.loops.all)
    if (loop.parent != none)
      contents[loop.parent].holdsLoop = true;
  for (uint32_t i = 0; i < program.size(); ++i) {
    uint32_t loop = program.loops.innermost[program.blockOf[i]];
    if (loop == none)
      continue;
    Category category = categoryOf(program.code[i]);
    ++contents[loop].size;
    contents[loop].waits |= onlyWaits(program.code[i]);
    contents[loop].computes |= category == Category::Arithmetic || category == Category::Tensor ||
                               category == Category::Special;
  }
  for (size_t i = 0; i < loops.size(); ++i)
    loops[i].isWait = contents[i].size <= longestWait && !contents[i].holdsLoop &&
                      (contents[i].waits || !contents[i].computes);
}

static void describeLoops(const Program &program, Overview &overview) {
  const std::vector<Loop> &loops = program.loops.all;
  overview.loops.resize(loops.size());
  markWaits(program, overview.loops);
  for (uint32_t block : reversePostorder(program.flow)) {
    uint32_t loop = program.loops.innermost[block];
    if (loop != none && overview.loops[loop].isWait)
      loop = loops[loop].parent;
    if (loop != none)
      overview.loops[loop].blocks.push_back(block);
  }
  for (size_t index = 0; index < loops.size(); ++index) {
    LoopOverview &loop = overview.loops[index];
    std::vector<uint32_t> body;
    for (uint32_t block : loop.blocks)
      for (uint32_t i = program.flow.blocks[block].begin; i < program.flow.blocks[block].end; ++i) {
        body.push_back(i);
        ++loop.mix[static_cast<size_t>(categoryOf(program.code[i]))];
      }
    loop.role = overview.roleOf[loops[index].header];
    loop.stages = findStages(program, body);
  }
}

Overview diff::overviewOf(const Program &program) {
  Overview overview{.roleOf = findRoles(program)};
  describeRoles(program, overview);
  describeLoops(program, overview);
  return overview;
}

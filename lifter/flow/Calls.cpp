#include "lifter/flow/Calls.h"

#include <algorithm>

using namespace resass;
using namespace resass::flow;

namespace {
/// The blocks that an entry reaches without following calls.
struct Routine {
  Handover effect;
  std::set<uint32_t> callees;
  std::vector<uint32_t> returns, moves;
  /// The registers that its returns take their address from, and those that are copied to them.
  RegisterSet links;
};
} // namespace

/// The operand that `instruction` copies, or null if it is no move.
static const isa::Operand *movedOperand(const isa::Instruction &instruction) {
  if (instruction.mnemonic->name == "MOV")
    return instruction.find("b");
  if (instruction.mnemonic->name == "IMAD" && instruction.find("a")->reg.isZero())
    return instruction.find("c");
  return nullptr;
}

static bool writesAny(const isa::Instruction &instruction, const RegisterSet &registers) {
  bool found = false;
  forEachWritten(instruction, [&](RegisterId id) { found |= registers[id]; });
  return found;
}

static void addEffects(const isa::Instruction &instruction, Handover &effect) {
  forEachRead(instruction, [&](RegisterId id) { effect.reads.set(id); });
  forEachWritten(instruction, [&](RegisterId id) {
    effect.reads.set(id);
    effect.writes.set(id);
  });
}

static Routine exploreRoutine(std::span<const isa::Instruction> code, const Callees &callees,
                              const ControlFlow &flow, uint32_t entry, const Handover &unseen) {
  Routine routine;
  std::set<uint32_t> seen{entry};
  for (std::vector<uint32_t> pending{entry}; !pending.empty();) {
    const Block &block = flow.blocks[pending.back()];
    pending.pop_back();
    for (uint32_t i = block.begin; i < block.end; ++i) {
      addEffects(code[i], routine.effect);
      if (movedOperand(code[i]))
        routine.moves.push_back(i);
      if (code[i].mnemonic->flow == isa::Flow::Return) {
        routine.returns.push_back(i);
        forEachRead(code[i], [&](RegisterId id) { routine.links.set(id); });
      }
    }
    for (auto call = callees.lower_bound(block.begin);
         call != callees.end() && call->first < block.end; ++call) {
      if (call->second)
        routine.callees.insert(*call->second);
      else
        routine.effect = unseen;
    }
    for (uint32_t successor : block.successors)
      if (seen.insert(successor).second)
        pending.push_back(successor);
  }
  RegisterSet direct = routine.links;
  for (uint32_t i : routine.moves)
    if (writesAny(code[i], direct))
      forEachRead(*movedOperand(code[i]), [&](RegisterId id) { routine.links.set(id); });
  return routine;
}

static void includeCallees(std::map<uint32_t, Routine> &routines) {
  for (bool changed = true; changed;) {
    changed = false;
    for (auto &[entry, routine] : routines) {
      Handover before = routine.effect;
      for (uint32_t callee : routine.callees) {
        routine.effect.reads |= routines.at(callee).effect.reads;
        routine.effect.writes |= routines.at(callee).effect.writes;
      }
      changed |= before.reads != routine.effect.reads || before.writes != routine.effect.writes;
    }
  }
}

/// How far before a call its return address is looked for, in instructions.
static constexpr uint32_t returnAddressReach = 256;

static bool movesNumber(const isa::Instruction &instruction, uint32_t number) {
  const isa::Operand *source = movedOperand(instruction);
  return source && source->kind == isa::OperandKind::Integer && source->value == number;
}

/// The last move of `address` before `call`, by preference into one of `wanted`.
static std::optional<uint32_t> findAddressMove(std::span<const isa::Instruction> code,
                                               uint32_t call, uint32_t address,
                                               const RegisterSet &wanted = {}) {
  std::optional<uint32_t> nearest;
  for (uint32_t i = call; i-- > call - std::min(call, returnAddressReach);) {
    if (!movesNumber(code[i], address))
      continue;
    if (writesAny(code[i], wanted))
      return i;
    nearest = nearest.value_or(i);
  }
  return nearest;
}

bool flow::setsReturnAddress(std::span<const isa::Instruction> code, uint32_t call) {
  return findAddressMove(code, call, code[call].address + instructionBytes).has_value();
}

/// A return address is a plain number, which has to change when code moves: `MOV R4, 0x1a0` before
/// a CALL.REL at 0x190, or inside the callee if that has no other caller. For an absolute call on
/// sm_8x, the difference of that number and a LEPC's address is added to what the LEPC yields.
static void findAddressMoves(std::span<const isa::Instruction> code, uint32_t call,
                             const Routine &callee, ControlFlow &flow) {
  uint32_t address = code[call].address + instructionBytes;
  std::optional<uint32_t> move = findAddressMove(code, call, address, callee.links);
  if (!move) {
    for (uint32_t i : callee.moves)
      if (movesNumber(code[i], address) && writesAny(code[i], callee.links))
        flow.returnAddresses.insert(i);
    return;
  }
  if (findTarget(code[call])) {
    flow.returnAddresses.insert(*move);
    return;
  }
  for (uint32_t i = call; i-- > call - std::min(call, returnAddressReach);) {
    if (code[i].mnemonic->name != "LEPC")
      continue;
    if (std::optional base = findAddressMove(code, call, code[i].address);
        base && !findTarget(code[i])) {
      flow.returnAddresses.insert(*move);
      flow.instructionAddresses.insert(*base);
    }
    return;
  }
}

void flow::analyzeCalls(std::span<const isa::Instruction> code, const Callees &callees,
                        const RegisterSet &foreign, ControlFlow &flow) {
  auto isReturn = [](const isa::Instruction &it) { return it.mnemonic->flow == isa::Flow::Return; };
  if (callees.empty() && std::ranges::none_of(code, isReturn))
    return;
  Handover unseen{.reads = foreign};
  for (const isa::Instruction &instruction : code)
    addEffects(instruction, unseen);
  unseen.writes = unseen.reads;

  std::map<uint32_t, Routine> routines;
  auto explore = [&](uint32_t entry) {
    if (!routines.contains(entry))
      routines[entry] = exploreRoutine(code, callees, flow, entry, unseen);
  };
  for (uint32_t i = 0; i < flow.blocks.size(); ++i)
    if (flow.blocks[i].isEntry)
      explore(i);
  for (auto [call, callee] : callees)
    if (callee)
      explore(*callee);
  includeCallees(routines);

  for (const auto &[entry, routine] : routines)
    for (uint32_t index : routine.returns)
      flow.handovers[index].reads |= routine.effect.writes;
  const Routine unknown{unseen};
  for (auto [call, callee] : callees) {
    const Routine &routine = callee ? routines.at(*callee) : unknown;
    flow.handovers[call] = routine.effect;
    findAddressMoves(code, call, routine, flow);
  }
}

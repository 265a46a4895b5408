#include "lifter/flow/Calls.h"

#include <algorithm>

using namespace resass;
using namespace resass::flow;

namespace {
/// The blocks that an entry reaches without following calls.
struct Routine {
  Handover effect;
  std::set<uint32_t> callees;
  std::vector<uint32_t> returns;
  /// The registers that its returns take their address from.
  RegisterSet links;
};
} // namespace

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

/// The caller passes the return address as a plain number: `MOV R4, 0x1a0` before the CALL at
/// 0x190. It has to be found, because it changes when code moves.
static std::optional<uint32_t> findReturnAddress(std::span<const isa::Instruction> code,
                                                 uint32_t call, const RegisterSet &links) {
  constexpr uint32_t reach = 256;
  auto isAddress = [&](const isa::Operand &operand) {
    return operand.kind == isa::OperandKind::Integer && !operand.isOmitted &&
           operand.value == code[call].address + instructionBytes;
  };
  std::optional<uint32_t> nearest;
  for (uint32_t i = call; i-- > call - std::min(call, reach);) {
    std::string_view name = code[i].mnemonic->name;
    if ((name != "MOV" && name != "IMAD") || !std::ranges::any_of(code[i].operands, isAddress))
      continue;
    bool writesLink = false;
    forEachWritten(code[i], [&](RegisterId id) { writesLink |= links[id]; });
    if (writesLink)
      return i;
    // A subroutine may copy the address to another register before it returns.
    nearest = nearest.value_or(i);
  }
  return nearest;
}

void flow::analyzeCalls(std::span<const isa::Instruction> code, const Callees &callees,
                        ControlFlow &flow) {
  auto isReturn = [](const isa::Instruction &it) { return it.mnemonic->flow == isa::Flow::Return; };
  if (callees.empty() && std::ranges::none_of(code, isReturn))
    return;
  Handover unseen;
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
  for (auto [call, callee] : callees) {
    flow.handovers[call] = callee ? routines.at(*callee).effect : unseen;
    if (findTarget(code[call]))
      if (std::optional index =
              findReturnAddress(code, call, callee ? routines.at(*callee).links : RegisterSet()))
        flow.returnAddresses.insert(*index);
  }
}

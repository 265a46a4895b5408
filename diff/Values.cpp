#include "diff/Values.h"

#include <algorithm>
#include <array>
#include <utility>

using namespace resass;
using namespace resass::diff;

namespace {
class ValueFinder {
public:
  ValueFinder(std::span<const isa::Instruction> code, const flow::ControlFlow &flow,
              const flow::SsaPlan &plan, const std::map<uint32_t, uint32_t> &callees)
      : code(code), flow(flow), plan(plan) {
    bool knowsAllCallers = std::ranges::all_of(flow.handovers, [&](const auto &handover) {
      return code[handover.first].mnemonic->flow != isa::Flow::Call ||
             callees.contains(handover.first) || code[handover.first].has("ABS");
    });
    if (knowsAllCallers)
      this->callees = callees;
    for (auto [call, entry] : this->callees)
      if (!returnsOf.contains(entry))
        findReturns(entry);
    current.fill(none);
  }

  Values run() {
    number();
    walkDominatorTree();
    connectReturns();
    dropUnobservable();
    return std::move(values);
  }

private:
  using Registers = std::array<uint32_t, flow::registerCount>;

  void findReturns(uint32_t entry) {
    std::vector<uint32_t> &found = returnsOf[entry];
    std::set<uint32_t> seen{entry};
    for (std::vector<uint32_t> pending{entry}; !pending.empty();) {
      const flow::Block &block = flow.blocks[pending.back()];
      pending.pop_back();
      if (block.end > block.begin && code[block.end - 1].mnemonic->flow == isa::Flow::Return) {
        found.push_back(block.end - 1);
        atReturn[block.end - 1];
      }
      for (uint32_t successor : block.successors)
        if (seen.insert(successor).second)
          pending.push_back(successor);
    }
  }

  /// Values are numbered in address order.
  void number() {
    std::vector<bool> isReached(flow.blocks.size());
    for (const flow::Block &block : flow.blocks)
      for (uint32_t successor : block.successors)
        isReached[successor] = true;
    std::vector<Value> &all = values.all;
    auto runFrom = [&](size_t first) { return Run{uint32_t(first), uint32_t(all.size() - first)}; };
    std::vector<uint32_t> enteredJoins;

    for (uint32_t index = 0; index < flow.blocks.size(); ++index) {
      const flow::Block &block = flow.blocks[index];
      bool isCalled = returnsOf.contains(index), joins = isCalled || isReached[index];
      size_t first = all.size();
      flow::forEachRegister(plan.arguments[index], [&](flow::RegisterId id) {
        if (joins && block.isEntry && (!isCalled || index == 0))
          enteredJoins.push_back(all.size());
        all.push_back({joins ? Value::Kind::Join : Value::Kind::Initial, id, index});
      });
      values.arguments.push_back(runFrom(first));

      for (uint32_t i = block.begin; i < block.end; ++i) {
        first = all.size();
        auto add = [&](flow::RegisterId id) {
          all.push_back({callees.contains(i) ? Value::Kind::Returned : Value::Kind::Result, id, i,
                         uint32_t(all.size() - first)});
        };
        flow::forEachWritten(code[i], add);
        if (auto handover = flow.handovers.find(i); handover != flow.handovers.end())
          flow::forEachRegister(handover->second.writes, add);
        values.results.push_back(runFrom(first));
      }
    }
    for (uint32_t join : enteredJoins) {
      all[join].incoming.push_back({Value::Incoming::outside, uint32_t(all.size())});
      all.push_back({Value::Kind::Initial, all[join].reg, all[join].place});
    }
    values.reads.resize(code.size());
  }

  void walkDominatorTree() {
    struct Frame {
      uint32_t block;
      size_t child, undoSize;
    };
    std::vector<Frame> stack;
    auto enter = [&](uint32_t block) {
      stack.push_back({block, 0, undo.size()});
      visit(block);
    };
    for (uint32_t root : plan.roots) {
      for (enter(root); !stack.empty();) {
        Frame &frame = stack.back();
        if (frame.child < plan.children[frame.block].size()) {
          enter(plan.children[frame.block][frame.child++]);
          continue;
        }
        for (; undo.size() > frame.undoSize; undo.pop_back())
          current[undo.back().first] = undo.back().second;
        stack.pop_back();
      }
    }
  }

  void define(Run run) {
    for (uint32_t value = run.first; value < run.first + run.count; ++value) {
      flow::RegisterId id = values.all[value].reg;
      undo.emplace_back(id, std::exchange(current[id], value));
    }
  }

  void handTo(Run merged, uint32_t from, const Registers &registers) {
    for (Value &value : std::span(values.all).subspan(merged.first, merged.count))
      if (registers[value.reg] != none)
        value.incoming.push_back({from, registers[value.reg]});
  }

  void visit(uint32_t index) {
    const flow::Block &block = flow.blocks[index];
    define(values.arguments[index]);
    for (uint32_t i = block.begin; i < block.end; ++i) {
      readInputs(i);
      if (auto call = callees.find(i); call != callees.end()) {
        handTo(values.arguments[call->second], i, current);
        if (flow::isConditional(code[i]))
          handTo(values.results[i], Value::Incoming::runningOn, current);
      }
      if (auto exit = atReturn.find(i); exit != atReturn.end())
        exit->second = current;
      define(values.results[i]);
    }
    bool runsOn = runsOnInto(code, flow, index) != none;
    for (size_t n = 0; n < block.successors.size(); ++n) {
      bool isTaken = !runsOn || n + 1 < block.successors.size();
      handTo(values.arguments[block.successors[n]],
             isTaken ? block.end - 1 : Value::Incoming::runningOn, current);
    }
  }

  void readInputs(uint32_t index) {
    const isa::Instruction &instruction = code[index];
    uint32_t first = values.inputs.size();
    auto through = [&](size_t port) {
      return [this, port](flow::RegisterId id) {
        values.inputs.push_back({static_cast<uint8_t>(port), current[id]});
      };
    };
    flow::forEachRegister(instruction.guard, through(Input::Guard));
    for (size_t slot = 0; slot < instruction.operands.size(); ++slot)
      flow::forEachRead(instruction.operands[slot], through(Input::Operand + slot));
    for (size_t slot = 0; instruction.isGuarded() && slot < instruction.operands.size(); ++slot)
      if (flow::writesReg(instruction.operands[slot]))
        flow::forEachRegister(instruction.operands[slot], through(Input::Preserved + slot));
    auto handover = flow.handovers.find(index);
    if (handover != flow.handovers.end() && !callees.contains(index) &&
        (!atReturn.contains(index) || returnsOf.contains(0)))
      flow::forEachRegister(handover->second.reads, through(Input::Handover));
    values.reads[index] = {first, uint32_t(values.inputs.size() - first)};
  }

  void connectReturns() {
    for (auto [call, entry] : callees)
      for (uint32_t exit : returnsOf[entry])
        handTo(values.results[call], exit, atReturn[exit]);
  }

  uint32_t guardOf(uint32_t index) const {
    std::span<const Input> inputs = values.inputsOf(index);
    return !inputs.empty() && inputs[0].port == Input::Guard ? inputs[0].value : none;
  }

  /// `@P0 LDG R4` keeps whatever R4 held if P0 is false. Where only instructions under P0 read the
  /// result, or `@!P0` overwrites it, that leftover is an accident of register allocation.
  void dropUnobservable() {
    std::vector<bool> isObservable(values.all.size());
    for (const Value &value : values.all)
      for (Value::Incoming incoming : value.incoming)
        isObservable[incoming.value] = true;
    // A use that comes before its definition in the code isn't seen in time below.
    for (uint32_t i = 0; i < code.size(); ++i)
      for (Input input : values.inputsOf(i))
        if (input.value != none && values.all[input.value].place > i)
          isObservable[input.value] = true;

    for (uint32_t i = code.size(); i--;) {
      uint32_t guard = guardOf(i), result = values.results[i].first;
      for (Input &input :
           std::span(values.inputs).subspan(values.reads[i].first, values.reads[i].count)) {
        bool isPreserved = input.port >= Input::Preserved && input.port != Input::Handover;
        if (isPreserved && !isObservable[result++])
          input.value = none;
        if (input.value == none || values.all[input.value].kind != Value::Kind::Result)
          continue;
        uint32_t writer = values.all[input.value].place;
        bool readsOnlyIfWritten =
            guard != none && guard == guardOf(writer) && input.port != Input::Handover &&
            (code[i].guardInverted != code[writer].guardInverted) == isPreserved;
        if (!readsOnlyIfWritten)
          isObservable[input.value] = true;
      }
    }
  }

  std::span<const isa::Instruction> code;
  const flow::ControlFlow &flow;
  const flow::SsaPlan &plan;
  std::map<uint32_t, uint32_t> callees;
  std::map<uint32_t, std::vector<uint32_t>> returnsOf;
  std::map<uint32_t, Registers> atReturn;
  Registers current;
  std::vector<std::pair<flow::RegisterId, uint32_t>> undo;
  Values values;
};
} // namespace

Values diff::findValues(std::span<const isa::Instruction> code, const flow::ControlFlow &flow,
                        const flow::SsaPlan &plan, const std::map<uint32_t, uint32_t> &callees) {
  return ValueFinder(code, flow, plan, callees).run();
}

uint32_t diff::runsOnInto(std::span<const isa::Instruction> code, const flow::ControlFlow &flow,
                          uint32_t index) {
  const flow::Block &block = flow.blocks[index];
  bool runsOn =
      block.ending == flow::Block::Ending::Fallthrough ||
      (block.ending == flow::Block::Ending::Terminator && flow::isConditional(code[block.end - 1]));
  return runsOn ? block.successors.back() : none;
}

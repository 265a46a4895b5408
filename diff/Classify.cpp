#include "diff/Classify.h"

#include "diff/Fingerprints.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

static void compareOperands(isa::Operand left, isa::Operand right, bool isExplained, unsigned port,
                            Change &change) {
  if (left.reuse != right.reuse)
    change.add(Scheduling, port);
  if (left.value != right.value && left.kind == right.kind)
    change.add(isExplained ? Moved : Immediate, port);
  left.value = right.value = 0;
  if (anonymous(left) != anonymous(right))
    change.add(OperandForm, port);
  else if (left.reg != right.reg || left.uniform != right.uniform ||
           left.descriptor != right.descriptor)
    change.add(Renamed, port);
}

static void compareGuards(const isa::Instruction &left, const isa::Instruction &right,
                          Change &change) {
  if (left.guardInverted != right.guardInverted || left.guard.isZero() != right.guard.isZero())
    change.add(OperandForm, Input::Guard);
  else if (!left.guard.isZero() && left.guard != right.guard)
    change.add(Renamed, Input::Guard);
}

namespace {
class PairClassifier {
public:
  PairClassifier(Comparison &comparison, const Correspondence &correspondence)
      : a(comparison.a), b(comparison.b), comparison(comparison), correspondence(correspondence),
        variablesDiffer(diff::variablesDiffer(a.references, b.references)) {}

  void run() {
    for (uint32_t i = 0; i < a.size(); ++i)
      if (uint32_t j = comparison.instructions.inB[i]; j != none)
        compare(i, j, comparison.changesA[i]);
    for (uint32_t block = 0; block < a.flow.blocks.size(); ++block)
      if (uint32_t partner = comparison.blocks.inB[block];
          partner != none && !sameSuccessors(block, partner))
        comparison.changesA[a.flow.blocks[block].end - 1].differences |= Target;
    if (a.size() && b.size() && !correspondence.sameBlock(0, 0))
      comparison.changesA[0].differences |= Target;
  }

private:
  void compare(uint32_t i, uint32_t j, Change &change) const {
    const isa::Instruction &left = a.code[i], &right = b.code[j];
    if (left.control != right.control)
      change.differences |= Scheduling;
    if (left.mnemonic != right.mnemonic) {
      change.differences |= Opcode;
      return;
    }
    if (left.modifiers != right.modifiers || left.hidden != right.hidden)
      change.differences |= Modifier;
    compareGuards(left, right, change);
    const Reference &from = a.references.all[i], &to = b.references.all[j];
    for (size_t slot = 0; slot < left.operands.size(); ++slot)
      compareOperands(left.operands[slot], right.operands[slot],
                      from.explainsNumberOf(slot) && to.explainsNumberOf(slot),
                      Input::Operand + slot, change);
    compareReferences(from, to, change);
    compareInputs(i, j, change);
  }

  void compareReferences(const Reference &from, const Reference &to, Change &change) const {
    unsigned port = Input::Operand + (from.kind == Reference::Kind::None ? to.slot : from.slot);
    if (from.kind != to.kind || from.slot != to.slot || from.name != to.name ||
        from.contents != to.contents || (from.reachesAnyVariable && variablesDiffer))
      change.add(Data, port);
    else if (from.kind == Reference::Kind::Code && !correspondence.sameLabel(from.label, to.label))
      change.add(Target, port);
  }

  void compareInputs(uint32_t i, uint32_t j, Change &change) const {
    auto check = [&](uint8_t port, uint32_t x, uint32_t y) {
      if (port != Input::Handover) {
        if (!correspondence.sameValue(x, y))
          change.add(Dependency, port < Input::Preserved ? port : port - Input::Preserved + 1);
      } else if (!correspondence.sameValue(x, y) || a.values.all[x].reg != b.values.all[y].reg) {
        change.differences |= Dependency;
      }
    };
    if (!zipInputs(a.values.inputsOf(i), b.values.inputsOf(j), check) &&
        !(change.differences & realDifferences))
      change.differences |= Dependency;
  }

  /// A branch that has no partner in this block is reported as such, and a direct one's target is
  /// a label. That leaves running on, and jump tables.
  bool sameSuccessors(uint32_t inA, uint32_t inB) const {
    const flow::Block &left = a.flow.blocks[inA], &right = b.flow.blocks[inB];
    bool endsInBranch = left.ending == flow::Block::Ending::Terminator ||
                        right.ending == flow::Block::Ending::Terminator;
    if (endsInBranch && comparison.instructions.inB[left.end - 1] != right.end - 1)
      return true;
    if (a.code[left.end - 1].mnemonic->flow != isa::Flow::IndirectBranch)
      return correspondence.sameBlock(a.next(inA), b.next(inB));
    return std::ranges::equal(left.successors, right.successors, [&](uint32_t x, uint32_t y) {
      return correspondence.sameBlock(x, y);
    });
  }

  const Program &a, &b;
  Comparison &comparison;
  const Correspondence &correspondence;
  bool variablesDiffer;
};
} // namespace

void diff::classifyPairs(Comparison &comparison, const Correspondence &correspondence) {
  PairClassifier(comparison, correspondence).run();
}

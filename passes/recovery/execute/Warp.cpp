// Operations in which the lanes of a warp exchange values.

#include "passes/recovery/execute/Machine.h"

#include "lifter/support/Error.h"
#include "llvm/ADT/STLExtras.h"

using namespace resass;
using namespace resass::recovery;

/// In matrix fragments, each group of four lanes holds one row.
static constexpr unsigned quad = 4;

void Machine::loadMatrix(const Statement &statement, unsigned first) {
  for (unsigned matrix = 0; matrix < statement.resultCount; ++matrix) {
    std::array<std::array<Expr, quad>, 8> rows{};
    for (auto [row, words] : llvm::enumerate(rows)) {
      uint32_t address = concreteAddress(operand(statement, 0, first + 8 * matrix + row), 16);
      for (auto [i, word] : llvm::enumerate(words))
        word = state.shared.read(terms, address + 4 * i, first / warpSize);
    }
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      unsigned group = lane / quad, pair = lane % quad;
      auto element = [&](unsigned row) { return terms.half(rows[row][group / 2], group % 2); };
      at(statement.result + matrix, first + lane) =
          statement.value ? terms.pack(element(2 * pair), element(2 * pair + 1))
                          : rows[group][pair];
    }
  }
}

void Machine::multiply(const Statement &statement, unsigned first) {
  // The 16 elements that a group holds in two registers, in the order in which they are summed.
  auto line = [&](unsigned group, unsigned lower, unsigned upper) {
    std::array<Expr, 2 * quad> words{};
    for (unsigned i = 0; i < 2 * quad; ++i)
      words[i] = operand(statement, i < quad ? lower : upper, first + group * quad + i % quad);
    terms.origin = program.definitions[statement.operands[lower]];
    return terms.make(Opcode::List, 0, words);
  };
  std::array<Expr, 16> rows{};
  std::array<Expr, 8> columns{};
  for (unsigned group = 0; group < 8; ++group) {
    rows[group] = line(group, 0, 2);
    rows[group + 8] = line(group, 1, 3);
    columns[group] = line(group, 4, 5);
  }
  terms.origin = statement.address;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    for (unsigned i = 0; i < 4; ++i)
      at(statement.result + i, first + lane) =
          terms.make(Opcode::Dot, 32,
                     {rows[lane / quad + i / 2 * 8], columns[lane % quad * 2 + i % 2],
                      operand(statement, 6 + i, first + lane)},
                     statement.value);
}

void Machine::runWarp(const Statement &statement, unsigned first, const Mask &active) {
  llvm::ArrayRef<Expr> lanes = llvm::ArrayRef(active).slice(first, warpSize);
  llvm::ArrayRef<Expr> inputs(&at(statement.operands[0], first), warpSize);
  llvm::MutableArrayRef<Expr> results(&at(statement.result, first), warpSize);
  if (statement.action == Action::Uniform) {
    Expr common = nullptr;
    for (auto [lane, input] : llvm::zip(lanes, inputs))
      if (!lane->isConst(0))
        common = !common || common == input ? input : terms.undefined(Undefined::Register);
    llvm::fill(results, common ? common : inputs.front());
    return;
  }
  if (statement.action == Action::Ballot) {
    Expr bits = terms.constant(0);
    for (auto [number, lane, input] : llvm::enumerate(lanes, inputs))
      bits = terms.binary(
          Opcode::Or, bits,
          terms.select(terms.both(lane, input), terms.constant(1U << number), terms.constant(0)));
    bool agreed = llvm::all_equal(lanes) && llvm::all_equal(inputs);
    llvm::fill(results, agreed ? terms.select(terms.both(lanes.front(), inputs.front()),
                                              terms.constant(~0U), terms.constant(0))
                               : bits);
    return;
  }
  if (!llvm::all_equal(lanes))
    throw Decline("divergent-branch", "Only some lanes of a warp reach an operation of all.",
                  statement.address);
  if (statement.action == Action::Mma)
    return multiply(statement, first);
  if (statement.action == Action::LoadMatrix)
    return loadMatrix(statement, first);
  for (auto [lane, result] : llvm::enumerate(results)) {
    Expr source = operand(statement, 1, first + lane);
    if (!source->is(Opcode::Const))
      throw Decline("not-attention",
                    "A shuffle's source lane depends on more than the thread's id.",
                    statement.address);
    result = inputs[source->value % warpSize];
  }
}

// Control flow and register arithmetic.

#include "passes/recovery/execute/Machine.h"

#include "passes/recovery/execute/Lists.h"
#include "passes/recovery/execute/TileLoop.h"

#include "passes/recovery/symbolic/Division.h"

#include "passes/recovery/symbolic/Rewrite.h"
#include "support/Error.h"
#include "llvm/ADT/STLExtras.h"

#include <map>

using namespace resass;
using namespace resass::recovery;

Expr Machine::step() {
  const BasicBlock &block = program.blocks[*state.block];
  if (block.searchEdge) {
    runSearch(block, Mask(threads, terms.truth(true)));
    follow(1 - *block.searchEdge);
    return nullptr;
  }
  run(block, Mask(threads, terms.truth(true)));
  terms.origin = block.address;
  if (state.shared.lacksWriters())
    throw Decline("block-size",
                  "With " + std::to_string(threads) +
                      " threads in a block, the kernel reads tiles that it hasn't loaded.",
                  block.address);
  if (block.edges.empty()) {
    state.block.reset();
    return nullptr;
  }
  if (block.edges.size() == 1) {
    follow(0);
    return nullptr;
  }
  if (block.divergent) {
    runDivergent(block);
    return nullptr;
  }
  llvm::ArrayRef<Expr> conditions(&at(block.condition, 0), threads);
  if (!llvm::all_equal(conditions) || conditions.front()->uses & (UsesData | UsesUndefined))
    throw Decline("divergent-branch",
                  "Threads may disagree on a branch that leads to a barrier, product or loop.",
                  block.address);
  return comparisons.plain(conditions.front());
}

void Machine::follow(unsigned edge) {
  const Edge &taken = program.blocks[*state.block].edges[edge];
  // Around a loop, an edge may permute the inputs.
  std::vector<Expr> moved;
  for (Slot slot : taken.values)
    llvm::append_range(moved, llvm::ArrayRef(&at(slot, 0), threads));
  for (auto [i, input] : llvm::enumerate(program.blocks[taken.target].inputs))
    std::copy_n(&moved[i * threads], threads, &at(input.slot, 0));
  state.block = taken.target;
}

/// Runs every block up to the join under a mask, merging values with selects.
void Machine::runDivergent(const BasicBlock &branch) {
  Expr never = terms.truth(false), always = terms.truth(true);
  std::map<unsigned, Mask> masks;
  auto leave = [&](const BasicBlock &block, const Mask &active) {
    terms.origin = block.address;
    for (auto [number, edge] : llvm::enumerate(block.edges)) {
      if (number == block.searchEdge)
        continue;
      Mask &reached = masks.try_emplace(edge.target, threads, never).first->second;
      for (unsigned thread = 0; thread < threads; ++thread) {
        Expr taken = active[thread];
        if (block.edges.size() == 2 && !block.searchEdge) {
          Expr outcome = condition(block.condition, thread);
          taken = terms.both(taken, number ? terms.negation(outcome) : outcome);
        }
        for (auto [input, slot] : llvm::zip(program.blocks[edge.target].inputs, edge.values)) {
          Expr &merged = at(input.slot, thread);
          merged = reached[thread] == never ? at(slot, thread)
                                            : choose(terms, taken, at(slot, thread), merged);
        }
        reached[thread] = terms.either(reached[thread], taken);
      }
    }
  };
  leave(branch, Mask(threads, always));
  for (unsigned number : *branch.divergent) {
    const BasicBlock &block = program.blocks[number];
    // The same threads as the union over its edges, in a smaller term.
    if (block.sameThreadsAs && masks.count(*block.sameThreadsAs))
      masks[number] = masks.at(*block.sameThreadsAs);
    if (block.searchEdge)
      runSearch(block, masks.at(number));
    else
      run(block, masks.at(number));
    leave(block, masks.at(number));
  }
  state.block = branch.join;
}

void Machine::compute(const Statement &statement) {
  llvm::SmallVector<Expr, 3> args(statement.operands.size());
  Expr result = nullptr;
  for (unsigned thread = 0; thread < threads; ++thread) {
    for (auto [arg, slot] : llvm::zip(args, statement.operands))
      if (std::exchange(arg, at(slot, thread)) != at(slot, thread))
        result = nullptr;
    if (!result) {
      result = statement.op == Opcode::Select
                   ? choose(terms, statement.width == 1 ? args[0] : comparisons.plain(args[0]),
                            args[1], args[2])
                   : terms.make(statement.op, statement.width, args, statement.value);
      if (result->is(Opcode::IToF) && result->arg(0)->width == 64)
        throw Decline("unsupported-instruction",
                      "This makes a float of a number that needs 64 bits.", statement.address);
      if (result->is(Opcode::Select) && result->uses & UsesUndefined && program.tileLoop)
        result = withoutTurns(terms, state, result);
      if (state.knowsStages && result->is(Opcode::Select))
        result = comparisons.withKnownStep(result);
      if (!thread && scalesByHugeBlock(result) &&
          llvm::all_equal(llvm::ArrayRef(&at(statement.operands[0], 0), threads)))
        result = sealedPosition(algebra, result);
      if (algebra.walksLists)
        result = withKnownSign(algebra, result);
      result = maxima.representative(result);
      if (result->is(Opcode::Param) && result->width == 32 && !algebra.plainSizes.empty() &&
          algebra.range(result).low == algebra.range(result).high)
        result = terms.constant(algebra.range(result).low);
      if (result->width == 32 && !(result->uses & ~UsesBlock))
        result = comparisons.withSignedShift(withoutShift(algebra, withQuotient(algebra, result)));
      result = withSealedShare(algebra, withPlainDivisor(algebra, result));
      result = statement.negate ? terms.negation(result) : result;
    }
    at(statement.result, thread) = result;
  }
}

Expr Machine::computePair(const Statement &statement, unsigned thread) {
  auto half = [&](unsigned which) {
    llvm::SmallVector<Expr, 3> args;
    for (Slot slot : statement.operands)
      args.push_back(terms.half(at(slot, thread), which));
    return terms.make(statement.op, 16, args, statement.value);
  };
  Expr low = half(0);
  return terms.pack(low, half(1));
}

Expr Machine::permute(const Statement &statement, unsigned thread) {
  Expr selector = operand(statement, 2, thread);
  if (!selector->is(Opcode::Const))
    throw Decline("unsupported-instruction", "More than the thread's id chooses these bytes.",
                  statement.address);
  auto half = [&](unsigned which) {
    std::array<Expr, 2> bytes{};
    for (auto [i, byte] : llvm::enumerate(bytes)) {
      unsigned nibble = selector->value >> (8 * which + 4 * i);
      byte = terms.half(terms.half(operand(statement, nibble >> 2 & 1, thread), nibble >> 1 & 1),
                        nibble & 1);
      byte = nibble & 8 ? terms.binary(Opcode::AShr, byte, terms.constant(7, 8)) : byte;
    }
    return terms.pack(bytes[0], bytes[1]);
  };
  Expr low = half(0);
  return terms.pack(low, half(1));
}

void Machine::runThread(const Statement &statement, unsigned thread, Expr active) {
  auto enabled = [&](unsigned i) {
    return terms.both(active, condition(statement.operands[i], thread));
  };
  switch (statement.action) {
  case Action::Move:
    at(statement.result, thread) = operand(statement, 0, thread);
    return;
  case Action::ComputePair:
    at(statement.result, thread) = computePair(statement, thread);
    return;
  case Action::Permute:
    at(statement.result, thread) = permute(statement, thread);
    return;
  case Action::AddGlobal:
    for (unsigned i = 0; i < statement.resultCount; ++i)
      at(statement.result + i, thread) = terms.undefined(Undefined::Register);
    return store(statement, thread, enabled(1));
  case Action::Undefined:
    at(statement.result, thread) =
        terms.undefined(static_cast<Undefined>(statement.value), statement.width);
    return;
  case Action::ThreadColumn:
    at(statement.result, thread) = terms.constant(thread % statement.value);
    return;
  case Action::ThreadRow:
    at(statement.result, thread) = terms.constant(thread / statement.value);
    return;
  case Action::Require:
    state.required.try_emplace(
        terms.either(terms.negation(active), condition(statement.operands[0], thread)),
        statement.address);
    return;
  case Action::CopyAsync:
    return copyAsync(statement, thread, enabled(2));
  default:
    return statement.resultCount ? load(statement, thread, enabled(1))
                                 : store(statement, thread, enabled(1));
  }
}

SharedMemory::Queue Machine::queueOf(const Statement &statement) {
  if (statement.operands.empty())
    return SharedMemory::Copies;
  for (unsigned thread = 0; thread < threads; ++thread)
    if (!operand(statement, 0, thread)->isConst(1))
      throw Decline("divergent-branch", "A product is closed or awaited under a condition.",
                    statement.address);
  return SharedMemory::Products;
}

void Machine::run(const BasicBlock &block, const Mask &active) {
  for (const Statement &statement : block.statements) {
    terms.origin = statement.address;
    if (statement.action == Action::Compute)
      compute(statement);
    else if (statement.action == Action::Commit)
      state.shared.commitGroup(queueOf(statement));
    else if (statement.action == Action::Wait)
      state.shared.waitForGroups(queueOf(statement), statement.value);
    else if (statement.action == Action::Barrier)
      state.shared.barrier();
    else if (statement.action >= Action::LoadMatrix)
      for (unsigned first = 0; first < threads; first += warpSize)
        runWarp(statement, first, active);
    else
      for (unsigned thread = 0; thread < threads; ++thread)
        runThread(statement, thread, active[thread]);
  }
}

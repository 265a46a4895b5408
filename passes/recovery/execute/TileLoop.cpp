#include "passes/recovery/execute/TileLoop.h"

#include "support/Error.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace resass;
using namespace resass::recovery;

static bool writesGlobal(const BasicBlock &block) {
  return llvm::any_of(block.statements, [](const Statement &statement) {
    return statement.action == Action::StoreGlobal || statement.action == Action::AddGlobal;
  });
}

void recovery::findTileLoop(Program &program) {
  std::vector<BasicBlock> &blocks = program.blocks;
  auto header = llvm::find_if(blocks, [](const BasicBlock &block) { return !block.loop.empty(); });
  if (header == blocks.end())
    return;
  llvm::BitVector members = header->loop;
  llvm::SmallVector<Program::TileLoop> exits;
  bool stores = false;
  for (auto [number, block] : llvm::enumerate(blocks)) {
    if (writesGlobal(block) && !members[number])
      return;
    stores |= writesGlobal(block);
    for (auto [place, edge] : llvm::enumerate(block.edges))
      if (members[number] && !members[edge.target])
        exits.push_back({unsigned(header - blocks.begin()), unsigned(number), unsigned(1 - place)});
  }
  if (!stores || exits.size() != 1)
    return;
  // From the way out to the head, nothing more may happen.
  for (const Edge *edge = &blocks[exits[0].last].edges[exits[0].onward];
       edge->target != exits[0].header; edge = &blocks[edge->target].edges.front())
    if (blocks[edge->target].edges.size() != 1 || writesGlobal(blocks[edge->target]))
      return;
  program.tileLoop = exits[0];
  header->loop.clear();
  for (auto [number, block] : llvm::enumerate(blocks))
    for (Statement &statement : block.statements) {
      bool isOfX = statement.action == Action::Compute && statement.value == 0;
      if (isOfX && statement.op == Opcode::GridDim)
        statement.value = launchedAxis;
      if (isOfX && statement.op == Opcode::BlockId && members[number])
        statement.action = Action::Undefined, statement.value = uint64_t(Undefined::EarlierTile);
    }
}

Expr recovery::withoutTurns(Terms &terms, State &state, Expr term) {
  auto isOfTurn = [](Expr arm) {
    Expr unknown = arm->uses & UsesData ? nullptr : findFirst(arm, Opcode::Undefined);
    return unknown && reasonOf(unknown) == Undefined::EarlierTile && arm != unknown;
  };
  return Rewriter(
      terms,
      [](Expr part) {
        return part->uses & UsesUndefined && !(part->uses & UsesData) ? nullptr : part;
      },
      [&](Expr part) {
        for (unsigned arm = 1; part->is(Opcode::Select) && !part->arg(0)->uses && arm < 3; ++arm)
          if (part->arg(3 - arm)->isConst(0) && isOfTurn(part->arg(arm))) {
            state.required.try_emplace(arm == 1 ? terms.negation(part->arg(0)) : part->arg(0),
                                       part->origin);
            return part->arg(3 - arm);
          }
        return part;
      })(term);
}

void TileTurns::decline() const {
  throw Decline("loop-shape",
                "A loop stores to global memory, and is no plain loop over the grid's tiles.",
                program.blocks[program.tileLoop->last].address);
}

void TileTurns::enter(State &state) {
  auto valuesOf = [&](Slot slot) {
    return llvm::MutableArrayRef(state.values)
        .slice(size_t{slot} * program.threads, program.threads);
  };
  auto tests =
      llvm::make_filter_range(state.conditions, [](Expr c) { return c->uses & UsesBlockX; });
  if (!llvm::hasSingleElement(tests) || llvm::any_of(state.shared.words, std::identity()) ||
      (hasTile && hasTile != *tests.begin()))
    decline();
  hasTile = *tests.begin();
  if (!hasTile->is(Opcode::SLt) || hasTile->arg(0) != position ||
      hasTile->arg(1)->uses & UsesDevice)
    decline();

  const std::vector<BasicBlock::Input> &inputs = program.blocks[*state.block].inputs;
  std::vector<Slot> own;
  for (const BasicBlock::Input &input : inputs)
    if (llvm::count(valuesOf(input.slot), position) == program.threads)
      own.push_back(input.slot);
  if (own.empty() || (!counters.empty() && (own != counters || state.stack != stack)))
    decline();
  counters = own;
  stack = state.stack;
  for (std::vector<Expr> *places : {&state.values, &state.stack})
    for (Expr &value : *places)
      if (value && value->uses & UsesBlockX) {
        value = withoutTurns(
            terms, state, replace(terms, value, position, terms.undefined(Undefined::EarlierTile)));
        value = value->uses & (UsesBlockX | UsesUndefined)
                    ? terms.undefined(Undefined::EarlierTile, value->width)
                    : value;
      }
  for (const BasicBlock::Input &input : inputs) {
    // A thread's place in shared memory may be spilled and restored in each turn.
    llvm::MutableArrayRef<Expr> values = valuesOf(input.slot);
    if (changing && !changing->contains(input.slot) && !llvm::all_equal(values) &&
        llvm::all_of(values, [](Expr value) { return value && value->is(Opcode::Const); })) {
      if (!llvm::equal(kept.try_emplace(input.slot, values.vec()).first->second, values))
        decline();
      continue;
    }
    llvm::fill(values, llvm::is_contained(counters, input.slot)
                           ? position
                           : terms.undefined(Undefined::EarlierTile, input.width));
  }
}

void TileTurns::checkNext(const State &state, Expr repeats) {
  if (!repeats->is(Opcode::SLt) || !algebra.equal(repeats->arg(1), hasTile->arg(1)))
    decline();
  Expr own = algebra.toTerm(algebra.congruent(repeats->arg(0)) - Poly::atom(position));
  if (own->uses & UsesDevice || (step && step != own))
    decline();
  step = own;
  for (Slot slot : counters)
    for (unsigned thread = 0; thread < program.threads; ++thread)
      if (!algebra.equal(state.values[size_t{slot} * program.threads + thread], repeats->arg(0)))
        decline();
  bool hasChanged = false;
  for (const auto &[slot, values] : kept)
    if (!std::equal(values.begin(), values.end(), &state.values[size_t{slot} * program.threads]))
      hasChanged = changing->insert(slot).second;
  if (hasChanged)
    throw ChangedRegister();
  for (auto [before, after] : llvm::zip(stack, state.stack))
    if (before && before != after && !(before->uses & UsesBlockX))
      decline();
}

void TileTurns::finish(Execution &execution) const {
  if (!step)
    decline();
  std::erase_if(execution.paths, [&](const Path &path) {
    return llvm::is_contained(path.conditions, terms.negation(hasTile));
  });
  for (Path &path : execution.paths)
    std::erase(path.conditions, hasTile);
  // Blocks that stop after one turn may be any number that covers the tiles.
  Expr count = hasTile->arg(1), launched = terms.leaf(Opcode::GridDim, launchedAxis);
  Expr isOneTurn =
      terms.negation(terms.either(terms.less(launched, count), terms.less(step, count)));
  execution.tiles = {count,
                     terms.both(terms.inRange(step, 1, Algebra::gridLimit),
                                terms.either(terms.equal(launched, step), isOneTurn)),
                     isOneTurn};
}

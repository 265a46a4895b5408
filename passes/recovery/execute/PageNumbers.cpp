#include "passes/recovery/execute/PageNumbers.h"

#include "passes/recovery/symbolic/Division.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace resass::recovery;

namespace {

struct Found {
  Statement *statement;
  Slot dividend, divisor;
  uint64_t parameter;
  bool isRemainder;
};

/// Each slot has a term, in which whatever isn't arithmetic is a parameter beyond the kernel's.
class DivisionFinder {
public:
  explicit DivisionFinder(Program &program) : values(program.slots), sources(program.slots) {
    for (BasicBlock &block : program.blocks) {
      for (const BasicBlock::Input &input : block.inputs)
        values[input.slot] = terms.leaf(Opcode::Param, firstUnknown + input.slot, input.width);
      for (Statement &statement : block.statements)
        add(statement);
    }
  }

  std::vector<Found> found;

private:
  static constexpr uint64_t firstUnknown = 1 << 16;

  /// The slot with this term among those that `statement` is computed from.
  std::optional<Slot> slotOf(Expr term, const Statement &statement) {
    llvm::SetVector<Slot> slice(statement.operands.begin(), statement.operands.end());
    for (size_t i = 0; i < slice.size(); ++i) {
      if (values[slice[i]] == term)
        return slice[i];
      if (const Statement *source = sources[slice[i]])
        slice.insert_range(source->operands);
    }
    return std::nullopt;
  }

  void add(Statement &statement) {
    auto args = llvm::map_to_vector(statement.operands, [&](Slot slot) { return values[slot]; });
    for (Slot slot = statement.result; slot < statement.result + statement.resultCount; ++slot)
      values[slot] = terms.leaf(Opcode::Param, firstUnknown + slot, statement.width);
    if (statement.action != Action::Compute && statement.action != Action::Move &&
        statement.action != Action::Uniform)
      return;
    Expr term = statement.action == Action::Compute
                    ? terms.make(statement.op, statement.width, args, statement.value)
                    : args.front();
    values[statement.result] = statement.negate ? terms.negation(term) : term;
    sources[statement.result] = &statement;
    std::optional<Division> division =
        statement.op == Opcode::Select ? divisionOf(algebra, term) : std::nullopt;
    if (!division || !division->divisor->is(Opcode::Param) ||
        division->divisor->value >= firstUnknown)
      return;
    if (auto dividend = slotOf(division->dividend, statement),
        divisor = slotOf(division->divisor, statement);
        dividend && divisor)
      found.push_back(
          {&statement, *dividend, *divisor, division->divisor->value, division->isRemainder});
  }

  Terms terms;
  Algebra algebra{terms};
  std::vector<Expr> values;
  std::vector<const Statement *> sources;
};

} // namespace

/// The accesses to global memory whose addresses are computed from `reached`, not through memory.
static llvm::SetVector<Statement *> accessesFrom(Program &program, llvm::BitVector reached) {
  llvm::SetVector<Statement *> accesses;
  for (size_t known = 0; std::exchange(known, reached.count()) != reached.count();)
    for (BasicBlock &block : program.blocks) {
      for (Statement &statement : block.statements) {
        bool isCopy = statement.action == Action::CopyAsync;
        if ((isCopy || statement.action == Action::LoadGlobal) &&
            reached[statement.operands[isCopy]])
          accesses.insert(&statement);
        else if (statement.action != Action::LoadGlobal && statement.action < Action::Mma &&
                 statement.width > 1 &&
                 llvm::any_of(statement.operands, [&](Slot slot) { return reached[slot]; }))
          reached.set(statement.result, statement.result + statement.resultCount);
      }
      for (const Edge &edge : block.edges)
        for (auto [value, input] : llvm::zip(edge.values, program.blocks[edge.target].inputs))
          reached[input.slot] = reached[input.slot] || reached[value];
    }
  return accesses;
}

/// Where the word arrives, if `access` reads just one. A copy's may in any read of shared memory.
static llvm::BitVector slotsOfWord(const Program &program, const Statement &access) {
  llvm::BitVector slots(program.slots);
  if (access.resultCount == 1)
    slots.set(access.result);
  if (access.action != Action::CopyAsync || access.value != sizeof(int32_t))
    return slots;
  for (const BasicBlock &block : program.blocks)
    for (const Statement &read : block.statements)
      if (read.action == Action::LoadShared)
        slots.set(read.result, read.result + read.resultCount);
  return slots;
}

static void replaceDivision(const Found &division) {
  division.statement->op = Opcode::SDiv;
  division.statement->value = division.isRemainder ? pageRemainder : pageQuotient;
  division.statement->operands = {division.dividend, division.divisor};
}

void resass::recovery::findPageNumbers(Program &program, bool walksLists) {
  llvm::DenseSet<const Statement *> repeated;
  for (const BasicBlock &header : program.blocks)
    for (unsigned member : header.loop.set_bits())
      repeated.insert_range(llvm::make_pointer_range(program.blocks[member].statements));
  std::map<uint64_t, std::vector<Found>> byDivisor;
  DivisionFinder finder(program);
  for (const Found &division : finder.found)
    byDivisor[division.parameter].push_back(division);
  for (auto &[parameter, divisions] : byDivisor) {
    if (llvm::none_of(divisions,
                      [&](const Found &own) { return repeated.contains(own.statement); }))
      continue;
    llvm::BitVector quotients(program.slots);
    for (const Found &division : divisions)
      quotients[division.statement->result] = !division.isRemainder;
    // Beside a list, such a remainder keeps a key within its tensor.
    if (walksLists) {
      for (const Found &division : divisions)
        if (division.isRemainder)
          replaceDivision(division);
      continue;
    }
    bool findsPages = false;
    for (Statement *access : accessesFrom(program, quotients)) {
      access->readsTable |= !accessesFrom(program, slotsOfWord(program, *access)).empty();
      findsPages |= access->readsTable;
    }
    if (findsPages)
      llvm::for_each(divisions, replaceDivision);
  }
}

void resass::recovery::findBlockNumbers(Program &program) {
  auto isWide = [](const Statement *access) {
    return access->action == Action::CopyAsync ? access->value > 8 : access->resultCount > 2;
  };
  for (BasicBlock &block : program.blocks)
    for (Statement &word : block.statements)
      if (word.action == Action::LoadGlobal && word.resultCount == 1 && word.width == 32)
        word.placesTile = llvm::any_of(accessesFrom(program, slotsOfWord(program, word)), isWide);
}

static bool repeats(const Program &program, bool Statement::*property) {
  for (const BasicBlock &header : program.blocks)
    for (unsigned member : header.loop.set_bits())
      if (llvm::any_of(program.blocks[member].statements, std::mem_fn(property)))
        return true;
  return false;
}

bool resass::recovery::dividesByPageSize(const Program &program) {
  return repeats(program, &Statement::readsTable);
}

bool resass::recovery::looksUpBlocks(const Program &program) {
  return repeats(program, &Statement::placesTile);
}

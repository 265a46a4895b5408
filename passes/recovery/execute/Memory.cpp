// Loads, stores and copies of single threads.

#include "passes/recovery/execute/Machine.h"

#include "passes/recovery/execute/Lists.h"
#include "passes/recovery/symbolic/Division.h"
#include "support/Error.h"

using namespace resass;
using namespace resass::recovery;

static constexpr uint32_t maxStackBytes = 1 << 16;

uint32_t Machine::concreteAddress(Expr address, unsigned alignment) const {
  // A stage's number may be a remainder of the loop's counter.
  if (address->uses == UsesIteration)
    address = algebra.canonical(findingQuotients(algebra)(address));
  // A compiler may compute it under the condition of a branch that has since been taken.
  if (!address->is(Opcode::Const))
    address = comparisons.withKnownStage(comparisons.decided(address));
  if (Expr choice = address->uses & (UsesData | UsesUndefined | UsesIteration) || state.knowsStages
                        ? nullptr
                        : findFirst(address, Opcode::Select);
      choice && testsParity(choice->arg(0)))
    throw UnknownStage{choice->arg(0)};
  if (!address->is(Opcode::Const))
    throw Decline("shared-address",
                  "An address in shared or local memory depends on more than the thread's id.",
                  terms.origin);
  if (address->value % alignment)
    throw Decline("shared-address", "The address is not aligned to the size of the access.",
                  terms.origin);
  return address->value;
}

Expr &Machine::stackWord(uint32_t address, unsigned thread) {
  if (address >= stackTop || address < stackTop - maxStackBytes)
    throw Decline("shared-address", "The address is outside the thread's stack.", terms.origin);
  size_t word = (stackTop - 1 - address) / 4;
  if (state.stack.size() <= word * threads)
    state.stack.resize((word + 1) * threads);
  return state.stack[word * threads + thread];
}

/// The `width` bits of `word` at byte `address`.
static Expr extractPart(Terms &terms, Expr word, uint32_t address, unsigned width) {
  while (word->width > width)
    word = terms.half(word, address / (word->width / 16) % 2);
  return word;
}

static Expr insertPart(Terms &terms, Expr word, uint32_t address, Expr part) {
  if (word->width == part->width)
    return part;
  std::array halves = {terms.half(word, 0), terms.half(word, 1)};
  Expr &changed = halves[address / (word->width / 16) % 2];
  changed = insertPart(terms, changed, address, part);
  return terms.pack(halves[0], halves[1]);
}

/// The word of a table is one term, under whichever condition it is read.
static Expr readGlobal(Terms &terms, const Statement &statement, unsigned width, Expr address,
                       Expr enabled, unsigned offset) {
  if (!statement.readsTable)
    return terms.make(Opcode::Load, width, {address, enabled}, offset);
  return terms.select(enabled, terms.make(Opcode::Load, width, {address, terms.truth(true)}),
                      terms.constant(0, width));
}

void Machine::load(const Statement &statement, unsigned thread, Expr enabled) {
  Expr address = assuming(terms, operand(statement, 0, thread), enabled);
  if (algebra.walksLists && statement.action == Action::LoadGlobal && address->uses & UsesLoad)
    std::tie(enabled, address) = withKnownWords(algebra, comparisons, enabled, address);
  if (Expr list = statement.placesTile ? pointerOf(algebra.address(address)) : nullptr)
    algebra.lists.insert(list);
  Expr zero = terms.constant(0, statement.width);
  unsigned bytes = statement.width / 8;
  for (unsigned i = 0; i < statement.resultCount; ++i) {
    Expr &result = at(statement.result + i, thread);
    if (statement.action == Action::LoadGlobal || enabled->isConst(0)) {
      result = readGlobal(terms, statement, statement.width, address, enabled, i * bytes);
      continue;
    }
    uint32_t place = concreteAddress(address, bytes * statement.resultCount) + i * bytes;
    Expr word = statement.action == Action::LoadShared
                    ? state.shared.read(terms, place, thread / warpSize)
                    : stackWord(place, thread);
    word = word ? word : terms.undefined(Undefined::Register);
    result = terms.select(enabled, extractPart(terms, word, place, statement.width), zero);
  }
}

void Machine::store(const Statement &statement, unsigned thread, Expr enabled) {
  if (enabled->isConst(0))
    return;
  Expr address = assuming(terms, operand(statement, 0, thread), enabled);
  unsigned count = statement.operands.size() - 2;
  for (unsigned i = 0; i < count; ++i) {
    Expr value = operand(statement, 2 + i, thread);
    unsigned bytes = value->width / 8;
    if (statement.action == Action::StoreGlobal || statement.action == Action::AddGlobal) {
      state.stores.push_back({address, i * bytes, value, enabled, statement.address});
      if (statement.action == Action::AddGlobal)
        state.stores.back().addition = static_cast<Element>(statement.value >> variantShift);
      continue;
    }
    uint32_t place = concreteAddress(address, bytes * count) + i * bytes;
    auto update = [&](Expr old) {
      return terms.select(enabled, insertPart(terms, old, place, value), old);
    };
    if (statement.action == Action::StoreShared) {
      state.shared.write(terms, place, thread / warpSize, false, update);
      continue;
    }
    Expr &word = stackWord(place, thread);
    word = update(word ? word : terms.undefined(Undefined::Register));
  }
}

void Machine::copyAsync(const Statement &statement, unsigned thread, Expr enabled) {
  if (enabled->isConst(0))
    return;
  uint32_t target =
      concreteAddress(assuming(terms, operand(statement, 0, thread), enabled), statement.value);
  Expr reads = terms.both(enabled, condition(statement.operands[3], thread));
  Expr source = assuming(terms, operand(statement, 1, thread), reads);
  if (algebra.walksLists)
    std::tie(reads, source) = withKnownWords(algebra, comparisons, reads, source);
  for (unsigned offset = 0; offset < statement.value; offset += 4)
    state.shared.write(terms, target + offset, thread / warpSize, true, [&](Expr old) {
      return terms.select(enabled, readGlobal(terms, statement, 32, source, reads, offset), old);
    });
}

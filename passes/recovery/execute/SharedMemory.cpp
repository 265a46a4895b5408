#include "passes/recovery/execute/SharedMemory.h"

#include "support/Error.h"
#include "llvm/ADT/STLExtras.h"

using namespace resass;
using namespace resass::recovery;

static constexpr uint32_t sharedCapacity = 228 * 1024;

size_t SharedMemory::indexOf(Terms &terms, uint32_t address) {
  if (address >= sharedCapacity)
    throw Decline("shared-address", "The address is outside shared memory.", terms.origin);
  size_t index = address / 4;
  trail = trail * 1000003 + index;
  if (index >= accesses.size()) {
    words.resize(std::max(words.size(), index + 1));
    accesses.resize(words.size());
  }
  return index;
}

Expr SharedMemory::read(Terms &terms, uint32_t address, unsigned warp) {
  size_t index = indexOf(terms, address);
  Access &access = accesses[index];
  ++reads;
  unwrittenReads += !words[index];
  if (access.ages[Copies] || access.writers & ~(1U << warp))
    return terms.undefined(Undefined::RacingShared);
  access.readers |= 1U << warp;
  return words[index] ? words[index] : terms.undefined(Undefined::UnwrittenShared);
}

Expr SharedMemory::readForProduct(Terms &terms, uint32_t address, unsigned warp) {
  Expr word = read(terms, address, warp);
  accesses[address / 4].ages[Products] = 1;
  return word;
}

void SharedMemory::write(Terms &terms, uint32_t address, unsigned warp, bool async,
                         llvm::function_ref<Expr(Expr)> update) {
  size_t index = indexOf(terms, address);
  Access &access = accesses[index];
  if (access.ages[Products])
    throw Decline("shared-race", "This overwrites shared memory that a product still reads.",
                  terms.origin);
  if (access.readers & ~(1U << warp))
    throw Decline("shared-race",
                  "This overwrites shared memory that another warp reads, with no barrier between.",
                  terms.origin);
  Expr old = words[index] ? words[index] : terms.undefined(Undefined::UnwrittenShared);
  Expr value = update(old);
  // Of two unordered writes either may win, but a copy in flight lands later than a store.
  // Conditional ones are let through: a tile's edge is cleared exactly where it isn't copied.
  bool overtaken = access.ages[Copies] && !value->is(Opcode::Select);
  words[index] = overtaken ? terms.undefined(Undefined::RacingShared) : value;
  access.writers |= 1U << warp;
  if (async)
    access.ages[Copies] = 1;
}

void SharedMemory::commitGroup(Queue queue) {
  for (Access &access : accesses)
    if (uint8_t &age = access.ages[queue]; age && age < UINT8_MAX)
      ++age;
}

void SharedMemory::waitForGroups(Queue queue, unsigned pending) {
  for (Access &access : accesses)
    if (access.ages[queue] > pending + 1)
      access.ages[queue] = 0;
}

void SharedMemory::barrier() {
  for (Access &access : accesses)
    if (!access.ages[Copies])
      access = {0, access.ages[Products] ? access.readers : 0, access.ages};
}

static bool endsLater(uint8_t age, uint8_t other) { return age && (!other || age < other); }

void SharedMemory::unsettleLike(const SharedMemory &other) {
  words.resize(std::max(words.size(), other.accesses.size()));
  accesses.resize(words.size());
  for (auto [mine, theirs] : llvm::zip(accesses, other.accesses)) {
    mine.writers |= theirs.writers;
    mine.readers |= theirs.readers;
    for (auto [age, other] : llvm::zip(mine.ages, theirs.ages))
      age = endsLater(other, age) ? other : age;
  }
}

bool SharedMemory::isAsSettledAs(const SharedMemory &other) const {
  for (size_t i = 0; i < accesses.size(); ++i) {
    Access mine = accesses[i], theirs = i < other.accesses.size() ? other.accesses[i] : Access{};
    if (mine.writers & ~theirs.writers || mine.readers & ~theirs.readers ||
        endsLater(mine.ages[Copies], theirs.ages[Copies]) ||
        endsLater(mine.ages[Products], theirs.ages[Products]))
      return false;
  }
  return true;
}

#include "passes/recovery/symbolic/Term.h"

#include "support/Error.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include <sys/mman.h>

using namespace resass::recovery;
using llvm::ArrayRef;

/// About 1.5 GB. The largest attention kernels need a third of it.
static constexpr uint32_t maxTerms = 3U << 23;

static constexpr size_t hugePageWords = 1 << 18, slabWords = 4 * hugePageWords;

Terms::Pages Terms::allocate(size_t words) {
  size_t bytes = words * sizeof(uint64_t);
  void *memory = std::aligned_alloc(hugePageWords * sizeof(uint64_t), bytes);
  if (!memory)
    throw std::bad_alloc();
  madvise(memory, bytes, MADV_HUGEPAGE);
  return Pages(static_cast<uint64_t *>(memory));
}

Terms::Terms() : wordsUsed(1), table(allocate(hugePageWords)), buckets(hugePageWords) {
  std::fill_n(table.get(), buckets, 0);
  slabs.push_back(allocate(slabWords));
}

static uint16_t ownUses(Opcode op, uint64_t value) {
  switch (op) {
  case Opcode::BlockId:
    return value < 3 ? UsesBlockX << value : UsesRenamedBlock << (value - 3);
  case Opcode::Iteration:
    return UsesIteration;
  case Opcode::Carried:
    return UsesCarried;
  case Opcode::Argument:
    return UsesArgument;
  case Opcode::Undefined:
    return UsesUndefined;
  case Opcode::Load:
  case Opcode::Sealed:
    return UsesLoad;
  case Opcode::Dot:
    return UsesDot;
  default:
    return op >= Opcode::FAdd ? UsesFloat : 0;
  }
}

static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

Expr Terms::at(uint32_t number) const {
  return reinterpret_cast<Expr>(&slabs[number / slabWords][number % slabWords]);
}

/// An argument that has just been touched, and that few other terms have. That is the newest, but
/// a product shares its factors with a whole row or column.
static Expr anchorOf(Opcode op, ArrayRef<Expr> args) {
  return op == Opcode::Dot ? args.back() : *std::ranges::max_element(args, ById());
}

/// The table is too large for a cache, so most terms are found through their anchor.
Expr Terms::intern(Opcode op, unsigned width, ArrayRef<Expr> args, uint64_t value) {
  auto matches = [&](Expr term) {
    return term->op == op && term->width == width && term->value == value && term->hasArgs(args);
  };
  if (!args.empty())
    for (uint32_t &user : anchorOf(op, args)->users) {
      if (!user)
        return at(user = create(op, width, args, value));
      if (matches(at(user)))
        return at(user);
    }
  uint64_t hash = mix(mix(static_cast<uint64_t>(op) << 8 | width, 0), value);
  for (Expr arg : args)
    hash = mix(hash, reinterpret_cast<uintptr_t>(arg));
  hash &= UINT32_MAX;
  size_t mask = buckets - 1, place = hash & mask;
  for (; table[place]; place = (place + 1) & mask)
    if (table[place] >> 32 == hash && matches(at(table[place])))
      return at(table[place]);
  uint32_t number = create(op, width, args, value);
  table[place] = hash << 32 | number;
  if (++filled > buckets / 3 * 2)
    grow();
  return at(number);
}

uint32_t Terms::create(Opcode op, unsigned width, ArrayRef<Expr> args, uint64_t value) {
  size_t words = sizeof(Term) / sizeof(uint64_t) + args.size();
  if (size == maxTerms || words > slabWords || wordsUsed > INT32_MAX)
    throw Decline("too-large", "The kernel does more work in one pass than recovery can follow.",
                  origin);
  uint16_t uses = ownUses(op, value);
  uint64_t conditions = 0;
  uint32_t rounds = 0;
  if (width == 1 && op != Opcode::Const)
    conditions = uint64_t{1} << mix(size, 0) % 64 | uint64_t{1} << mix(size, 1) % 64;
  for (Expr arg : args) {
    uses |= arg->uses;
    conditions |= arg->conditions;
    rounds = std::max<uint32_t>(rounds, arg->rounds);
  }
  rounds += op == Opcode::Xor && width == 32 && !args[1]->is(Opcode::Const) && !(uses & UsesData);
  // A division compares its operands' signs in this way.
  if (op == Opcode::Load || op >= Opcode::List || (op >= Opcode::Eq && rounds < randomRounds))
    rounds = 0;
  if (wordsUsed + words > slabs.size() * slabWords) {
    wordsUsed = slabs.size() * slabWords;
    addSlab();
  }
  auto *term = new (&slabs.back()[wordsUsed % slabWords]) Term{op,
                                                               static_cast<uint8_t>(width),
                                                               uses,
                                                               size++,
                                                               origin,
                                                               static_cast<uint32_t>(args.size()),
                                                               std::min(rounds, 15U),
                                                               value,
                                                               conditions};
  llvm::copy(args, reinterpret_cast<Expr *>(term + 1));
  return std::exchange(wordsUsed, wordsUsed + words);
}

/// The system clears a page when it is first touched, which takes as long as filling it with terms.
/// So another thread touches the next slab.
void Terms::addSlab() {
  constexpr size_t pageWords = 512;
  slabs.push_back(nextSlab.valid() ? nextSlab.get() : allocate(slabWords));
  nextSlab = std::async([slab = allocate(slabWords)]() mutable {
    for (size_t word = 0; word < slabWords; word += pageWords)
      slab[word] = 0;
    return std::move(slab);
  });
}

void Terms::grow() {
  size_t count = 4 * buckets, mask = count - 1;
  Pages larger = allocate(count);
  std::fill_n(larger.get(), count, 0);
  for (uint64_t bucket : ArrayRef(table.get(), buckets)) {
    if (!bucket)
      continue;
    size_t place = bucket >> 32 & mask;
    while (larger[place])
      place = (place + 1) & mask;
    larger[place] = bucket;
  }
  table = std::move(larger);
  buckets = count;
}

bool resass::recovery::commutes(Opcode op) {
  using enum Opcode;
  static constexpr uint64_t all = [] {
    uint64_t bits = 0;
    for (Opcode each : {Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax, Eq, FAdd, FMul, FFma,
                        FOddSum, FOddProduct, FMin, FMax})
      bits |= uint64_t{1} << static_cast<unsigned>(each);
    return bits;
  }();
  static_assert(static_cast<unsigned>(Dot) < 64);
  return all >> static_cast<unsigned>(op) & 1;
}

Expr Terms::make(Opcode op, unsigned width, ArrayRef<Expr> args, uint64_t value) {
  if (args.empty() || op == Opcode::List || op == Opcode::Dot)
    return intern(op, width, args, value);
  if (llvm::all_of(args, [](Expr arg) { return arg->is(Opcode::Const); }))
    if (std::optional<uint64_t> bits = fold(op, width, args, value))
      return constant(*bits, width);

  // Constants go second. The order also makes the lanes of a butterfly reduction equal.
  auto rank = [](Expr term) { return std::pair(term->is(Opcode::Const), term->id); };
  std::array<Expr, 3> ordered{};
  if (commutes(op) && rank(args[1]) < rank(args[0])) {
    llvm::copy(args, ordered.begin());
    std::swap(ordered[0], ordered[1]);
    args = ArrayRef(ordered).take_front(args.size());
  }
  if (Expr simpler = simplify(*this, op, width, args, value))
    return simpler;
  return intern(op, width, args, value);
}

Expr Terms::half(Expr whole, unsigned which) {
  if (whole->is(Opcode::Pack))
    return whole->arg(which);
  unsigned width = whole->width / 2;
  // Millions of words are halved, and would each leave a shift behind.
  if (Expr part = which ? simplifyPart(*this, whole, width, width) : nullptr)
    return part;
  return make(Opcode::Trunc, width,
              binary(Opcode::LShr, whole, constant(which * width, whole->width)));
}

Expr Terms::remake(Expr term, ArrayRef<Expr> args) {
  if (term->hasArgs(args))
    return term;
  llvm::SaveAndRestore keep(origin, term->origin);
  return make(term->op, term->width, args, term->value);
}

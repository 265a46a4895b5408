#include "passes/recovery/symbolic/Term.h"

#include "lifter/support/Error.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace resass::recovery;
using llvm::ArrayRef;

/// About 1.5 GB. The largest attention kernels need a third of it.
static constexpr uint32_t maxTerms = 1U << 24;

Terms::Terms() : table(1U << 16) {}

static uint16_t ownUses(Op op, uint64_t value) {
  switch (op) {
  case Op::BlockId:
    return UsesBlockX << value;
  case Op::Iteration:
    return UsesIteration;
  case Op::Carried:
    return UsesCarried;
  case Op::Argument:
    return UsesArgument;
  case Op::Undefined:
    return UsesUndefined;
  case Op::Load:
    return UsesLoad;
  case Op::Dot:
    return UsesDot;
  default:
    return op >= Op::FAdd ? UsesFloat : 0;
  }
}

static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

Expr Terms::intern(Op op, unsigned width, ArrayRef<Expr> args, uint64_t value) {
  uint64_t hash = mix(mix(static_cast<uint64_t>(op) << 8 | width, 0), value);
  for (Expr arg : args)
    hash = mix(hash, reinterpret_cast<uintptr_t>(arg));
  size_t mask = table.size() - 1, at = hash & mask;
  for (; table[at].term; at = (at + 1) & mask) {
    Expr term = table[at].term;
    if (table[at].hash == hash && term->op == op && term->width == width && term->value == value &&
        term->args() == args)
      return term;
  }
  if (size == maxTerms)
    throw Decline("too-large", "The kernel does more work in one pass than recovery can follow.",
                  origin);
  uint16_t uses = ownUses(op, value);
  uint64_t conditions = 0;
  if (width == 1 && op != Op::Const)
    conditions = uint64_t{1} << mix(size, 0) % 64 | uint64_t{1} << mix(size, 1) % 64;
  for (Expr arg : args) {
    uses |= arg->uses;
    conditions |= arg->conditions;
  }
  void *memory = allocator.Allocate(sizeof(Term) + args.size() * sizeof(void *), alignof(Term));
  auto *term = new (memory) Term{op,     static_cast<uint8_t>(width),        uses,  size++,
                                 origin, static_cast<uint32_t>(args.size()), value, conditions};
  llvm::copy(args, reinterpret_cast<Expr *>(term + 1));
  table[at] = {term, hash};
  if (size > table.size() / 3 * 2)
    grow();
  return term;
}

void Terms::grow() {
  std::vector<Bucket> larger(2 * table.size());
  size_t mask = larger.size() - 1;
  for (const Bucket &bucket : table) {
    if (!bucket.term)
      continue;
    size_t at = bucket.hash & mask;
    while (larger[at].term)
      at = (at + 1) & mask;
    larger[at] = bucket;
  }
  table = std::move(larger);
}

/// Whether the first two arguments can be exchanged.
static bool commutes(Op op) {
  return llvm::is_contained({Op::Add, Op::Mul, Op::And, Op::Or, Op::Xor, Op::SMin, Op::SMax,
                             Op::UMin, Op::UMax, Op::Eq, Op::FAdd, Op::FMul, Op::FFma, Op::FMin,
                             Op::FMax},
                            op);
}

Expr Terms::make(Op op, unsigned width, ArrayRef<Expr> args, uint64_t value) {
  if (args.empty() || op == Op::List || op == Op::Dot)
    return intern(op, width, args, value);
  if (llvm::all_of(args, [](Expr arg) { return arg->is(Op::Const); }))
    if (std::optional<uint64_t> bits = fold(op, width, args, value))
      return constant(*bits, width);

  // Constants go second. The order also makes the lanes of a butterfly reduction equal.
  auto rank = [](Expr term) { return std::pair(term->is(Op::Const), term->id); };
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
  unsigned width = whole->width / 2;
  return make(Op::Trunc, width, binary(Op::LShr, whole, constant(which * width, whole->width)));
}

Expr Terms::remake(Expr term, ArrayRef<Expr> args) {
  if (args == term->args())
    return term;
  llvm::SaveAndRestore keep(origin, term->origin);
  return make(term->op, term->width, args, term->value);
}

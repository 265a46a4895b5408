#include "passes/recovery/raise/Bits.h"

#include "llvm/ADT/STLExtras.h"

using namespace resass;
using namespace resass::recovery;

const Bits &BitTracer::bitsOf(Expr term) {
  if (auto found = known.find(term); found != known.end())
    return found->second;
  Bits bits;
  bits.reserve(term->width);
  for (unsigned i = 0; i < term->width; ++i)
    if (std::optional<Bit> bit = derive(term, i))
      bits.push_back(*bit);
    else
      bits.push_back({term, i});
  return known[term] = std::move(bits);
}

std::optional<Bit> BitTracer::derive(Expr term, unsigned i) {
  if (term->is(Opcode::Const))
    return Bit{nullptr, unsigned(term->value >> i & 1)};
  if (!term->count || term->op > Opcode::Pack)
    return std::nullopt;
  Expr a = term->args().front(), b = term->args().back();
  bool isShift = b->is(Opcode::Const) && b->value < term->width;
  auto movedUp = [&](uint64_t amount) { return i < amount ? clearBit : bitsOf(a)[i - amount]; };
  switch (term->op) {
  case Opcode::Trunc:
  case Opcode::ZExt:
    return i < a->width ? bitsOf(a)[i] : clearBit;
  case Opcode::SExt:
    return bitsOf(a)[std::min(i, a->width - 1U)];
  case Opcode::Pack:
    return bitsOf(term->arg(i / a->width))[i % a->width];
  case Opcode::Shl:
    return isShift ? std::optional(movedUp(b->value)) : std::nullopt;
  case Opcode::Mul:
    return b->is(Opcode::Const) && llvm::isPowerOf2_64(b->value)
               ? std::optional(movedUp(llvm::Log2_64(b->value)))
               : std::nullopt;
  case Opcode::LShr:
  case Opcode::AShr:
    if (!isShift)
      return std::nullopt;
    return i + b->value < term->width ? bitsOf(a)[i + b->value]
           : term->is(Opcode::AShr)   ? bitsOf(a).back()
                                      : clearBit;
  case Opcode::Add:
    // Without a bit that both may have, nothing is carried.
    for (unsigned low = 0; low <= i; ++low)
      if (b->is(Opcode::Const) || (bitsOf(a)[low] != clearBit && bitsOf(b)[low] != clearBit))
        return std::nullopt;
    return bitsOf(bitsOf(a)[i] == clearBit ? b : a)[i];
  case Opcode::Xor: {
    Bit x = bitsOf(a)[i], y = bitsOf(b)[i];
    return y.source ? std::nullopt : std::optional(y == setBit ? ~x : x);
  }
  case Opcode::And:
  case Opcode::Or: {
    Bit x = bitsOf(a)[i], y = bitsOf(b)[i], neutral = term->is(Opcode::And) ? setBit : clearBit;
    if (x == ~neutral || y == ~neutral || x == ~y)
      return ~neutral;
    return x == neutral ? y : y == neutral ? std::optional(x) : std::nullopt;
  }
  default:
    return std::nullopt;
  }
}

/// Memory is taken a byte at a time.
static Expr joinRuns(Terms &terms, const Bits &bits, Rewriter &spell) {
  Expr whole = terms.constant(0);
  uint64_t ones = 0;
  for (size_t low = 0, high = 1; low < bits.size(); low = high++) {
    auto [source, first, isInverted] = bits[low];
    if (!source) {
      ones |= uint64_t{first} << low;
      continue;
    }
    bool isMemory = source->op < Opcode::FAdd && source->width >= 8;
    while (high < bits.size() && (!isMemory || (first + high - low) % 8) &&
           bits[high] == Bit{source, unsigned(first + high - low), isInverted})
      ++high;
    for (; isMemory && source->width > 8; first %= source->width)
      source = terms.half(source, first >= source->width / 2U);
    Expr run = source->is(Opcode::Trunc) ? source : spell(source);
    run = run->width == 32 ? run : terms.make(Opcode::ZExt, 32, run);
    run = terms.binary(Opcode::LShr, run, terms.constant(first));
    Expr mask = terms.constant(llvm::maskTrailingOnes<uint32_t>(high - low));
    run = terms.binary(Opcode::And, isInverted ? terms.binary(Opcode::Xor, run, mask) : run, mask);
    whole = terms.binary(Opcode::Or, whole, terms.binary(Opcode::Shl, run, terms.constant(low)));
  }
  // A byte that is only moved is that byte.
  if (bits.size() == 8 && whole->is(Opcode::And) && whole->arg(1)->isConst(UINT8_MAX) &&
      whole->arg(0)->is(Opcode::ZExt) && whole->arg(0)->arg(0)->width == 8 && !ones)
    return whole->arg(0)->arg(0);
  whole = terms.binary(Opcode::Or, whole, terms.constant(ones));
  return bits.size() == 32 ? whole : terms.make(Opcode::Trunc, bits.size(), whole);
}

Rewriter recovery::spellingRuns(Terms &terms) {
  struct Speller {
    explicit Speller(Terms &terms) : terms(terms), rewrite(terms, std::ref(*this)) {}

    Expr operator()(Expr term) {
      if (!(term->uses & UsesLoad) || term->uses & UsesData || term->is(Opcode::Load) ||
          term->width == 1 || term->width > 32)
        return term;
      if (term->op > Opcode::Pack)
        return nullptr;
      terms.origin = term->origin;
      const Bits &bits = tracer.bitsOf(term);
      auto isOpaque = [](Bit bit) { return bit.source && bit.source->op <= Opcode::Pack; };
      return llvm::any_of(bits, isOpaque) ? ofHalves(term) : joinRuns(terms, bits, rewrite);
    }

    /// Half of a bitwise operation is that of the halves.
    Expr ofHalves(Expr half) {
      Expr word = half->is(Opcode::Trunc) && half->width == 16 ? half->arg(0) : half;
      bool isUpper = word->is(Opcode::LShr) && word->arg(1)->isConst(16);
      word = isUpper ? word->arg(0) : word;
      if (half->width != 16 || word->width != 32 || word->op < Opcode::And ||
          word->op > Opcode::Xor)
        return nullptr;
      Expr first = rewrite(terms.half(word->arg(0), isUpper));
      return terms.binary(word->op, first, rewrite(terms.half(word->arg(1), isUpper)));
    }

    Terms &terms;
    Rewriter rewrite;
    BitTracer tracer;
  };
  return {terms, [speller = std::make_shared<Speller>(terms)](Expr term) {
            return speller->rewrite(term);
          }};
}

#include "passes/recovery/raise/Fields.h"

#include "passes/recovery/raise/Bits.h"
#include "passes/recovery/raise/Raiser.h"

#include <cmath>
#include <llvm/ADT/APFloat.h>
#include <llvm/Support/SaveAndRestore.h>
#include <memory>

using namespace resass::recovery;
using llvm::ArrayRef;

namespace {

class FieldSpeller : BitTracer {
public:
  FieldSpeller(Terms &terms, unsigned packedBits, std::function<bool(Expr)> isClosed)
      : terms(terms), packedBits(packedBits), isClosed(std::move(isClosed)),
        rewrite(terms, std::ref(*this)) {}

  Expr spell(Expr term) { return rewrite(term); }

  Expr operator()(Expr term) {
    if (!(term->uses & (UsesLoad | UsesData)) || term->is(Opcode::Dot) || term->is(Opcode::Load) ||
        (term->width == 1 && !(term->uses & UsesFloat)) || isClosed(term))
      return term;
    terms.origin = term->origin;
    if (term->op > Opcode::Pack || term->width > 32)
      return term->width == 16 ? offsetCode(term) : nullptr;
    // A word may hold several narrow numbers, of which only the lowest reaches this one.
    if (Expr sum = term->args().empty() ? term : term->arg(0);
        term->is(Opcode::Trunc) && term->width > 1 && sum->is(Opcode::Add) && sum->width == 32 &&
        sum->arg(1)->is(Opcode::Const)) {
      auto low = [&](Expr word) {
        return terms.make(Opcode::ZExt, 32, rewrite(terms.make(Opcode::Trunc, term->width, word)));
      };
      return terms.remake(term, terms.binary(Opcode::Add, low(sum->arg(0)), low(sum->arg(1))));
    }
    Expr wide = term->width == 32 ? widened(term) : nullptr;
    for (unsigned codeBits : {4, 2})
      wide = wide ? wide : aroundCode(bitsOf(term), codeBits);
    return wide;
  }

private:
  /// Whether `bits` are neighbours in one source, from a multiple of their number on.
  static bool isRun(ArrayRef<Bit> bits) {
    return bits.front().source && bits.front().index % bits.size() == 0 &&
           llvm::all_of(llvm::enumerate(bits), [&](auto bit) {
             return bit.value() == Bit{bits[0].source, bits[0].index + unsigned(bit.index())};
           });
  }

  Expr partOf(Bit first, unsigned width) {
    Expr moved =
        terms.binary(Opcode::LShr, first.source, terms.constant(first.index, first.source->width));
    return moved->width == width ? moved : terms.make(Opcode::Trunc, width, moved);
  }

  Expr widened(Expr word) {
    ArrayRef<Bit> bits = bitsOf(word);
    if (llvm::count(bits.take_front(16), clearBit) != 16 || !isRun(bits.drop_front(16)) ||
        bits[16].source == word)
      return nullptr;
    return terms.make(Opcode::FWiden, 32, rewrite(partOf(bits[16], 16)),
                      static_cast<uint64_t>(Element::BF16) << variantShift);
  }

  /// The read of the whole word that a read of one byte lies in.
  Expr wordAround(Expr byte) {
    if (byte->is(Opcode::Select))
      return terms.select(byte->arg(0), wordAround(byte->arg(1)), wordAround(byte->arg(2)));
    if (!byte->is(Opcode::Load))
      return terms.make(Opcode::ZExt, 32, byte);
    llvm::SaveAndRestore keep(terms.origin, byte->origin);
    return terms.make(Opcode::Load, 32, byte->args(), byte->value & ~uint64_t{3});
  }

  Expr codeAt(Bit first, unsigned codeBits) {
    Expr byte = partOf({first.source, first.index & ~7U}, 8);
    auto arms = armsOf(byte);
    if (!isRead(byte) ||
        llvm::any_of(arms, [](Expr arm) { return arm->is(Opcode::Const) && arm->value; }))
      return nullptr;
    llvm::erase_if(arms, [](Expr arm) { return !arm->is(Opcode::Load); });
    if (packedBits == 32 && arms.size() > 1)
      return nullptr;
    uint64_t shift = first.index % 8 + (packedBits == 32 ? arms.front()->value % 4 * 8 : 0);
    Expr word = packedBits == 32 ? wordAround(byte) : terms.make(Opcode::ZExt, 32, byte);
    Expr moved =
        terms.binary(Opcode::LShr, word, terms.make(Opcode::List, 32, terms.constant(shift)));
    return terms.binary(Opcode::And, moved, terms.constant((1 << codeBits) - 1));
  }

  /// A code among constant bits, or below copies of its sign.
  Expr aroundCode(ArrayRef<Bit> bits, unsigned codeBits) {
    auto isVariable = [](Bit bit) { return bit.source != nullptr; };
    size_t low = llvm::find_if(bits, isVariable) - bits.begin(), high = low + codeBits;
    if (high > bits.size() || !isRun(bits.slice(low, codeBits)))
      return nullptr;
    bool isSigned = high < bits.size() && llvm::all_equal(bits.drop_front(high - 1));
    Expr word = isSigned || llvm::none_of(bits.drop_front(high), isVariable)
                    ? codeAt(bits[low], codeBits)
                    : nullptr;
    if (!word)
      return nullptr;
    if (Expr sign = terms.constant(1 << (codeBits - 1)); isSigned)
      word = terms.binary(Opcode::Sub, terms.binary(Opcode::Xor, word, sign), sign);
    uint64_t around = 0;
    for (auto [i, bit] : llvm::enumerate(bits))
      around |= uint64_t{bit == setBit} << i;
    word = terms.binary(Opcode::Or, terms.binary(Opcode::Shl, word, terms.constant(low)),
                        terms.constant(around));
    return bits.size() == 32 ? word : terms.make(Opcode::Trunc, bits.size(), word);
  }

  /// A code in the fraction of a constant is a float, and a sum makes that the code less a number.
  /// Higher in the fraction it takes a multiplication too. This spells all as the first, or is
  /// null.
  Expr offsetCode(Expr term) {
    if (!term->is(Opcode::FAdd) && !term->is(Opcode::FFma))
      return nullptr;
    bool isBrain = term->value & brainBit;
    const llvm::fltSemantics &format =
        isBrain ? llvm::APFloat::BFloat() : llvm::APFloat::IEEEhalf();
    auto real = [&](uint64_t bits) {
      return llvm::APFloat(format, llvm::APInt(16, bits)).convertToDouble();
    };
    auto hasData = [](Expr arg) { return arg->uses & UsesLoad; };
    const Expr *coded = llvm::find_if(term->args(), hasData);
    llvm::SmallVector<double, 2> numbers(term->is(Opcode::FAdd), 1);
    for (Expr arg : term->args())
      if (Expr plain = arg->is(Opcode::FNeg) ? arg->arg(0) : arg; plain->is(Opcode::Const))
        numbers.push_back(real(plain->value) * (plain == arg ? 1 : -1));
    if (numbers.size() != 2 || coded >= term->args().begin() + 2 || term->value >> variantShift)
      return nullptr;

    Bits bits = bitsOf(*coded);
    size_t low = llvm::find_if(bits, [](Bit bit) { return bit.source; }) - bits.begin();
    unsigned fraction = llvm::APFloat::semanticsPrecision(format) - 1;
    unsigned codeBits = llvm::count_if(bits, [](Bit bit) { return bit.source; }) > 2 ? 4 : 2;
    uint64_t around = 0;
    for (auto [i, bit] : llvm::enumerate(bits)) {
      if (bit.source && i >= low + codeBits)
        return nullptr;
      around |= uint64_t{bit == setBit} << i;
    }
    auto valueOf = [&](uint64_t code) {
      return real(around | code << low) * numbers[0] + numbers[1];
    };
    double unit = 1 << fraction, offset = valueOf(0);
    if (low + codeBits > fraction || !isRun(ArrayRef(bits).slice(low, codeBits)) ||
        valueOf(1) != offset + 1 || offset > 0 || offset < -unit || offset != std::floor(offset))
      return nullptr;
    uint64_t unitBits = isBrain ? 0x4300 : 0x6400;
    Bits lowest(16, clearBit);
    for (auto [i, bit] : llvm::enumerate(lowest))
      bit = i < codeBits ? bits[low + i] : unitBits >> i & 1 ? setBit : clearBit;
    Expr word = aroundCode(lowest, codeBits);
    Expr addend = terms.constant(0x8000 | (unitBits + uint64_t(-offset)), 16);
    return word ? terms.make(Opcode::FAdd, 16, {word, addend}, term->value & brainBit) : nullptr;
  }

  Terms &terms;
  unsigned packedBits;
  std::function<bool(Expr)> isClosed;
  Rewriter rewrite;
};

} // namespace

Rewriter resass::recovery::spellingFields(Terms &terms, unsigned packedBits,
                                          std::function<bool(Expr)> isClosed) {
  auto speller = std::make_shared<FieldSpeller>(terms, packedBits, std::move(isClosed));
  return {terms, [speller](Expr term) { return speller->spell(term); }};
}

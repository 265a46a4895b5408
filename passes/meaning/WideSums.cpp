// Puts the two halves of a 64-bit sum together again.
//
//   IADD3   R2, P0, R4, R6      %sum = pack(%r4, %r5) + pack(%r6, %r7)
//   IADD3.X R3, R5, R7, P0      %r2, %r3 = the words of %sum
//
// Which upper word is paired with which lower one doesn't change the sum.

#include "mlir/IR/Matchers.h"
#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

static bool addsNothing(const Addend &addend) {
  return !addend.negate && !addend.invert && matchPattern(addend.word, m_Zero());
}

void meaning::noteLowSum(Context &c, ArrayRef<Addend> addends, Value result, Value carry,
                         Value secondCarry) {
  if (!c.translation.wholeValues)
    return;
  Translation::LowSum &sum = c.translation.carries[carry] = {{}, result, secondCarry};
  llvm::copy_if(addends, std::back_inserter(sum.addends), std::not_fn(addsNothing));
}

/// The sum from which exactly the carries `pp` and `pq` come.
static const Translation::LowSum *findLowSum(Context &c) {
  Value first = c.predicate("pp", false), second = c.predicate("pq", false);
  for (int tries = 2; tries--; std::swap(first, second)) {
    auto found = c.translation.carries.find(first);
    if (found == c.translation.carries.end())
      continue;
    const Translation::LowSum &sum = found->second;
    // Two negated words can carry twice, as three words can.
    bool carriesTwice = sum.addends.size() > 2 ||
                        llvm::count_if(sum.addends, [](auto &it) { return it.negate; }) > 1;
    if (carriesTwice ? second == sum.secondCarry : matchPattern(second, m_Zero()))
      return &sum;
  }
  return nullptr;
}

Value meaning::continueSum(Context &c, SmallVector<Addend, 3> uppers,
                           std::optional<std::pair<Addend, Value>> shifted) {
  const Translation::LowSum *low = c.translation.wholeValues ? findLowSum(c) : nullptr;
  if (!low)
    return {};
  Value sum = c.constant(0, 64), rest = c.constant(0);
  auto include = [&](const Addend &lower, Value wide) {
    sum = lower.negate ? c.create<arith::SubIOp>(sum, wide) : c.add(sum, wide);
  };
  SmallVector<Addend, 3> lowers = low->addends;
  if (shifted) {
    auto *same = llvm::find_if(lowers, [&](const Addend &it) {
      return it.word == shifted->first.word && it.shift == shifted->first.shift &&
             it.negate == shifted->first.invert;
    });
    if (same != lowers.end()) {
      include(*same, c.shiftLeft(shifted->second, same->shift));
      lowers.erase(same);
      uppers.erase(uppers.begin());
    }
  }
  // With a word for each lower one, the positions tell which belong together.
  if (uppers.size() > lowers.size() && addsNothing(uppers.back()))
    uppers.pop_back();
  if (uppers.size() > lowers.size())
    llvm::erase_if(uppers, addsNothing);
  for (const Addend &lower : lowers) {
    auto *upper = llvm::find_if(uppers, [&](auto &it) { return it.invert == lower.negate; });
    bool isPaired = upper != uppers.end();
    include(lower,
            c.pack(c.shiftLeft(lower.word, lower.shift), isPaired ? upper->word : c.constant(0)));
    if (isPaired)
      uppers.erase(upper);
    else if (lower.negate)
      rest = c.add(rest, c.constant(1));
  }
  for (const Addend &upper : uppers)
    rest = c.add(rest, c.apply(upper));
  c.translation.betterValues.emplace_back(low->result, c.resize(sum, 32));
  return c.add(c.upperWord(sum), rest);
}

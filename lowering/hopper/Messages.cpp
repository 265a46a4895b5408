// Scalars as words: between the lanes of a warp, and through a ring from a producer to the math
// warps.

#include "lowering/hopper/Distributor.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

static constexpr int64_t wordBytes = 4, wordBits = 32, vectorWords = 4;

static Type bitsOf(Type scalar) {
  return IntegerType::get(scalar.getContext(), scalar.getIntOrFloatBitWidth());
}

Registers Distributor::toWords(Value scalar) {
  Integer bits(b, b.createOrFold<arith::BitcastOp>(bitsOf(scalar.getType()), scalar));
  if (hopper::wordsOf(scalar.getType()) > 1)
    return {bits.truncate(), (bits >> wordBits).truncate()};
  return {scalar.getType().getIntOrFloatBitWidth() < wordBits ? bits.zeroExtend(wordBits) : bits};
}

Value Distributor::fromWords(Type type, function_ref<Integer()> nextWord) {
  Value bits = nextWord();
  if (hopper::wordsOf(type) > 1)
    bits = (nextWord().zeroExtend() << wordBits) | Integer(b, bits).zeroExtend();
  else if (type.getIntOrFloatBitWidth() < wordBits)
    bits = b.create<arith::TruncIOp>(bitsOf(type), bits);
  return b.createOrFold<arith::BitcastOp>(type, bits);
}

void Distributor::lower(hopper::FromLaneOp op) {
  Registers words = toWords(registersOf(op.getValue()).front());
  Value source = integerOf(op.getLane()), *next = words.begin();
  bound[op] = {fromWords(op.getType(), [&] { return fromLane(*next++, source); })};
}

Integer Distributor::lanesWith(Value condition) {
  return {b, b.create<NVVM::VoteSyncOp>(b.getI32Type(), constant(-1), condition,
                                        NVVM::VoteSyncKind::ballot)};
}

void Distributor::lower(hopper::LanesWithOp op) {
  bound[op] = {lanesWith(integerOf(op.getCondition()))};
}

void Distributor::lower(hopper::SendOp op) {
  Registers words;
  for (Value scalar : registersOf(op.getValues()))
    words.append(toWords(scalar));
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  Slot slot = waitUntilEmpty(ring);
  // All lanes write the same words, as ptxas would branch around each store that one makes alone.
  Integer start = stageAddress(ring, slot.stage);
  words.resize(llvm::alignTo(words.size(), vectorWords), constant(0));
  for (size_t i = 0; i < words.size(); i += vectorWords)
    Assembly{.text = "st.shared.v4.b32 [$0], {$1, $2, $3, $4};",
             .inputs = {start + i * wordBytes, words[i], words[i + 1], words[i + 2], words[i + 3]}}
        .emit(b);
  arriveInEachLane(barrierAddress(ring, slot.stage, Full));
}

void Distributor::lower(hopper::ReceiveOp op) {
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  Slot slot = nextSlot(ring);
  waitForBarrier(barrierAddress(ring, slot.stage, Full), slot.lapParity);
  Integer start = stageAddress(ring, slot.stage);
  Registers words;
  size_t count = 0;
  auto nextWord = [&] {
    if (count == words.size())
      words.append(Assembly{.text = "ld.shared.v4.b32 {$0, $1, $2, $3}, [$4];",
                            .inputs = {start + count * wordBytes},
                            .results = SmallVector<Type>(vectorWords, b.getI32Type())}
                       .emit(b));
    return Integer(b, words[count++]);
  };
  for (Value result : op.getResults())
    bound[result] = {fromWords(result.getType(), nextWord)};
  release(ring, slot.stage);
}

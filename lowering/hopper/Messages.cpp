// Scalars that a producer sends to the math warps, as words in the stages of a ring.

#include "lowering/hopper/Distributor.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

static constexpr int64_t wordBytes = 4, wordBits = 32, vectorWords = 4;

static Type bitsOf(Type scalar) {
  return IntegerType::get(scalar.getContext(), scalar.getIntOrFloatBitWidth());
}

void Distributor::lower(hopper::SendOp op) {
  Registers words;
  for (Value scalar : registersOf(op.getValues())) {
    Integer bits(b, b.createOrFold<arith::BitcastOp>(bitsOf(scalar.getType()), scalar));
    if (hopper::wordsOf(scalar.getType()) > 1)
      words.append({bits.truncate(), (bits >> wordBits).truncate()});
    else
      words.push_back(
          scalar.getType().getIntOrFloatBitWidth() < wordBits ? bits.zeroExtend(wordBits) : bits);
  }
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  Slot slot = waitUntilEmpty(ring);
  // All lanes write the same words, as ptxas would branch around each store that one makes alone.
  Integer start = stageAddress(ring, slot.stage);
  words.resize(llvm::alignTo(words.size(), vectorWords), constant(0));
  for (size_t i = 0; i < words.size(); i += vectorWords)
    Assembly{.text = "st.shared.v4.b32 [$0], {$1, $2, $3, $4};",
             .inputs = {start + i * wordBytes, words[i], words[i + 1], words[i + 2], words[i + 3]}}
        .emit(b);
  arriveInEachLane(barrierAddress(ring, slot.stage, /*full=*/true));
}

void Distributor::lower(hopper::ReceiveOp op) {
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  Slot slot = nextSlot(ring);
  waitForBarrier(barrierAddress(ring, slot.stage, /*full=*/true), slot.lapParity);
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
  for (Value result : op.getResults()) {
    Type type = result.getType();
    Value bits = nextWord();
    if (hopper::wordsOf(type) > 1)
      bits = (nextWord().zeroExtend() << wordBits) | Integer(b, bits).zeroExtend();
    else if (type.getIntOrFloatBitWidth() < wordBits)
      bits = b.create<arith::TruncIOp>(bitsOf(type), bits);
    bound[result] = {b.createOrFold<arith::BitcastOp>(type, bits)};
  }
  release(ring, slot.stage);
}

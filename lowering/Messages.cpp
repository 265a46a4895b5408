// Scalars that a producer sends to the math warps, as words in the stages of a ring.

#include "lowering/Distributor.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

static constexpr int64_t wordBytes = 4, wordBits = 32;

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
  Slot slot = nextSlot(ring);
  Integer empty = barrierAddress(ring, slot.stage, /*full=*/false);
  waitForBarrier(empty, slot.lapParity ^ 1);
  Integer isFirst = Integer(b, lane).equals(0), start = stageAddress(ring, slot.stage);
  for (auto [index, word] : llvm::enumerate(words))
    Assembly{.text = "@$0 st.shared.b32 [$1], $2;",
             .inputs = {isFirst, start + index * wordBytes, word}}
        .emit(b);
  Assembly{.text = "@$0 mbarrier.arrive.shared::cta.b64 _, [$1];",
           .inputs = {isFirst, barrierAddress(ring, slot.stage, /*full=*/true)}}
      .emit(b);
}

void Distributor::lower(hopper::ReceiveOp op) {
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  Slot slot = nextSlot(ring);
  waitForBarrier(barrierAddress(ring, slot.stage, /*full=*/true), slot.lapParity);
  Integer start = stageAddress(ring, slot.stage);
  int64_t count = 0;
  auto nextWord = [&] {
    return Integer(b, Assembly{.text = "ld.shared.b32 $0, [$1];",
                               .inputs = {start + count++ * wordBytes},
                               .results = {b.getI32Type()}}
                          .emit(b)
                          .front());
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
  // One lane gives the stage back for all.
  joinLanes();
  release(ring, slot.stage);
}

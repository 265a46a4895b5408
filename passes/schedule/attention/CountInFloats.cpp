// A bias such as ALiBi converts each key's number, or its distance from the row, to a float. Here
// that arithmetic is done in floats, on one converted number for each thread and step. It takes
// fewer and faster instructions, and gives the same while the results are below 2^23.

#include "mlir/IR/Matchers.h"
#include "passes/schedule/Integer.h"
#include "passes/schedule/Passes.h"
#include "passes/schedule/attention/KeyNumbers.h"

namespace resass::schedule {
#define GEN_PASS_DEF_COUNTINFLOATS
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// The tile that `value` is an element of, if it is a map's argument.
static Value tileBehind(Value value) {
  auto element = dyn_cast<BlockArgument>(value);
  auto map = element ? dyn_cast<tile::MapOp>(element.getOwner()->getParentOp()) : nullptr;
  return map ? map.getInputs()[element.getArgNumber()] : Value();
}

static bool variesInRow(Value value) {
  if (Value tile = tileBehind(value))
    return hopper::tileOf(tile).getRank() == 2;
  Operation *op = value.getDefiningOp();
  return op && isa<tile::MapOp>(op->getParentOp()) && llvm::any_of(op->getOperands(), variesInRow);
}

bool schedule::isKeyNumber(Value value) {
  Value tile = tileBehind(value);
  return tile && tile.getDefiningOp<tile::IotaOp>() && variesInRow(value);
}

static bool isCountable(Value value) {
  if (isKeyNumber(value) || !variesInRow(value))
    return true;
  Operation *op = value.getDefiningOp();
  return isa_and_present<arith::AddIOp, arith::SubIOp, arith::MaxSIOp>(op) &&
         llvm::all_of(op->getOperands(), isCountable);
}

bool schedule::convertsKeys(thread::IntToFloatOp conversion) {
  Value number = conversion.getOperand();
  return conversion.getType().isF32() && number.getType().isInteger(32) &&
         conversion.getIsSigned() && variesInRow(number) && isCountable(number);
}

namespace {

class FloatCounter {
public:
  explicit FloatCounter(thread::IntToFloatOp conversion)
      : map(cast<tile::MapOp>(conversion->getParentOp())), b(conversion.getLoc(), conversion) {}

  Value asFloat(Value number) {
    if (isKeyNumber(number))
      return keysAsFloats(number, -1);
    if (!variesInRow(number))
      return b.create<thread::IntToFloatOp>(thread::Rounding::Nearest, number, /*isSigned=*/true);
    Operation *op = number.getDefiningOp();
    if (auto negated = op->getOperand(1).getDefiningOp<arith::SubIOp>();
        isa<arith::MaxSIOp>(op) && negated && matchPattern(negated.getLhs(), m_Zero()) &&
        negated.getRhs() == op->getOperand(0))
      return b.create<math::AbsFOp>(asFloat(op->getOperand(0)));
    if (isa<arith::MaxSIOp>(op)) {
      Value first = asFloat(op->getOperand(0));
      return b.create<thread::MaxOp>(first, asFloat(op->getOperand(1)), /*ftz=*/true);
    }
    // What is the same for a whole row is added up first, as an integer.
    Integer fixed = Integer::constant(b, 0);
    Value varying;
    collect(number, /*negated=*/false, fixed, varying);
    return b.create<arith::AddFOp>(varying, asFloat(fixed));
  }

private:
  void collect(Value term, bool negated, Integer &fixed, Value &varying) {
    Operation *op = term.getDefiningOp();
    if (!variesInRow(term)) {
      fixed = negated ? fixed - term : fixed + term;
    } else if (isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
      collect(op->getOperand(0), negated, fixed, varying);
      collect(op->getOperand(1), negated != isa<arith::SubIOp>(op), fixed, varying);
    } else {
      // A key may be too large for a float, and yet near its row.
      constexpr int64_t exactBits = (1 << 23) - 1;
      if (isKeyNumber(term))
        collect(Integer(b, startOf(term)) & ~exactBits, negated, fixed, varying);
      Value real = isKeyNumber(term) ? keysAsFloats(term, exactBits) : asFloat(term);
      real = negated ? b.create<arith::NegFOp>(real) : real;
      varying = varying ? b.create<arith::AddFOp>(varying, real) : real;
    }
  }

  static Value startOf(Value key) {
    return tileBehind(key).getDefiningOp<tile::IotaOp>().getStart();
  }

  /// Counted from those `bits` of the step's first key.
  Value keysAsFloats(Value key, int64_t bits) {
    ImplicitLocOpBuilder outer(b.getLoc(), map);
    Value start = Integer(outer, startOf(key)) & bits;
    Value floats =
        outer.create<tile::IotaOp>(hopper::tileOf(tileBehind(key)).clone(b.getF32Type()), start);
    map.getInputsMutable().append(floats);
    return map.getBody()->addArgument(b.getF32Type(), b.getLoc());
  }

  tile::MapOp map;
  ImplicitLocOpBuilder b;
};

struct CountInFloatsPass : schedule::impl::CountInFloatsBase<CountInFloatsPass> {
  void runOnOperation() override {
    getOperation().walk([](thread::IntToFloatOp conversion) {
      if (convertsKeys(conversion))
        conversion.replaceAllUsesWith(FloatCounter(conversion).asFloat(conversion.getOperand()));
    });
    eraseUnused(getOperation());
  }
};

} // namespace

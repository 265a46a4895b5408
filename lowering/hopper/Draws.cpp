// A draw's generator runs once for all the elements of a thread that share its words. Where two
// lanes share them too, each runs it for half of its keys, and they exchange the results.

#include "lowering/hopper/Distributor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

/// The bits of a position that have a distance.
static int64_t sharedBits(ArrayRef<int32_t> distances) {
  int64_t bits = 0;
  for (auto [bit, distance] : llvm::enumerate(distances))
    bits |= int64_t{distance != 0} << bit;
  return bits;
}

static int64_t distanceOf(int64_t bits, ArrayRef<int32_t> distances) {
  int64_t sum = 0;
  for (auto [bit, distance] : llvm::enumerate(distances))
    sum += (bits >> bit & 1) * distance;
  return sum;
}

/// Four of the eight bytes of two words, as the nibbles of `selector` say.
static Value permute(ImplicitLocOpBuilder &b, Value low, Value high, Value selector) {
  return callNvvm(b, "prmt", b.getI32Type(), {low, high, selector});
}

struct Distributor::Drawer {
  /// These bits of a row and a key are the same for all of a thread's elements.
  static constexpr int64_t ownRowBits = ~8, ownKeyBits = 6;

  Drawer(Distributor &outer, tile::DrawOp op)
      : outer(outer), b(outer.b), op(op), rows(op.getRowDistances()), keys(op.getKeyDistances()),
        row(outer.integerOf(op.getFirstRow()) + outer.threadRow(0)),
        key(outer.integerOf(op.getFirstKey())),
        isExchanged(sharedBits(rows) & 1 && rows[0] == 8 && op.getBits() <= 8 &&
                    !(sharedBits(keys) & 1) && llvm::count(rows, 8) + llvm::count(keys, 8) == 1) {
    // LLVM can then tell which parts of the counters are the same in each step.
    key = (key & -(int64_t{1} << keys.size())) + outer.threadColumn();
  }

  /// The words of the element at a place that has no shared bit, moved so that the distances of the
  /// thread's own bits are gone.
  Registers generate(int64_t half, Integer::Operand offset) {
    Block *body = op.getBody();
    outer.bound[body->getArgument(0)] = {(row + 8 * half) & ~sharedBits(rows)};
    outer.bound[body->getArgument(1)] = {(key + offset) & ~sharedBits(keys)};
    outer.lowerBlock(body);
    Registers words = outer.registersOf(body->back().getOperands());
    for (auto [number, distances, own] :
         {std::tuple(row, rows, ownRowBits & ~int64_t{isExchanged}), {key, keys, ownKeyBits}})
      for (auto [bit, distance] : llvm::enumerate(distances)) {
        if (!distance || !(own >> bit & 1))
          continue;
        Integer isSet = (number & int64_t{1} << bit) > 0;
        for (size_t i = 0; i + distance / 32 < words.size(); ++i)
          words[i] =
              distance % 32
                  ? Value(b.create<arith::ShRUIOp>(words[i], isSet.select(row.like(distance), 0)))
                  : isSet.select({b, words[i + distance / 32]}, words[i]);
      }
    return words;
  }

  /// The word that holds an element's field, and where it begins there.
  std::pair<Value, int64_t> find(ElementPlace place) {
    int64_t half = sharedBits(rows) & 8 ? 0 : place.half;
    int64_t offset = place.offset & ~sharedBits(keys) & ~int64_t{isExchanged};
    // A lane with an even row runs the generator for the even keys, and the next row's for the odd.
    Integer parity = row & int64_t{isExchanged};
    Registers &words = calls[{half, offset}];
    if (words.empty())
      words = generate(half, parity + offset);
    int64_t position = distanceOf(8 * place.half, rows) + distanceOf(place.offset, keys);
    Value word = words[position / 32];
    if (!isExchanged)
      return {word, position % 32};
    constexpr int nextRow = 4;
    Value &both = exchanged[word];
    if (!both)
      both = permute(b, word, outer.exchange(word, nextRow),
                     (parity > 0).select(row.like(0x3715), 0x6240));
    return {both, position % 32 + place.offset % 2 * 8};
  }

  Distributor &outer;
  ImplicitLocOpBuilder &b;
  tile::DrawOp op;
  ArrayRef<int32_t> rows, keys;
  /// Of the thread's first element.
  Integer row, key;
  bool isExchanged;
  std::map<std::pair<int64_t, int64_t>, Registers> calls;
  DenseMap<Value, Value> exchanged;
};

/// ptxas keeps what a shuffle has given all lanes in uniform registers, which a step has to spare.
void Distributor::makeInputsUniform(Region &region) {
  OpBuilder::InsertionGuard guard(b);
  visitUsedValuesDefinedAbove(region, [&](OpOperand *use) {
    Value word = use->get();
    if (word.getDefiningOp<arith::ConstantOp>() || arguments.contains(word) ||
        !word.getType().isInteger(32) || !uniform.insert(word).second)
      return;
    Value own = bound.at(word).front();
    b.setInsertionPointAfterValue(own);
    bound[word] = {fromLane(own, constant(0))};
  });
}

void Distributor::lower(tile::DrawOp op) {
  makeInputsUniform(op.getRegion());
  Drawer drawer(*this, op);
  auto fields = llvm::map_to_vector(placesOf(op.getType()),
                                    [&](ElementPlace place) { return drawer.find(place); });
  b.setLoc(op.getLoc());
  Registers registers;
  auto holdsPair = [&](size_t i) {
    return fields[i].first == fields[i ^ 1].first && fields[i].second % 8 == 0;
  };
  if (isPacked(op.getType()) && op.getBits() == 8 &&
      llvm::all_of(llvm::seq(fields.size()), holdsPair)) {
    for (size_t i = 0; i < fields.size(); i += 2)
      registers.push_back(
          permute(b, fields[i].first, constant(0),
                  constant(0x4040 | fields[i].second / 8 | fields[i + 1].second / 8 << 8)));
    bound[op] = registers;
    return;
  }
  for (auto [word, shift] : fields) {
    Value field = (Integer(b, word) >> shift) & llvm::maskTrailingOnes<uint32_t>(op.getBits());
    Type element = op.getType().getElementType();
    registers.push_back(element.isInteger(32) ? field : b.create<arith::TruncIOp>(element, field));
  }
  bindElements(op, registers);
}

/// A map that keeps halves or makes them zero, by comparing other halves with one number, takes two
/// instructions for each pair. Returns whether it is one.
bool Distributor::dropPairs(tile::MapOp op) {
  auto inputOf = [&](Value element) -> Value {
    if (auto cast = element.getDefiningOp<arith::BitcastOp>())
      element = cast.getIn();
    auto argument = dyn_cast<BlockArgument>(element);
    bool isOwn = argument && argument.getOwner() == op.getBody();
    Value input = isOwn ? op.getInputs()[argument.getArgNumber()] : Value();
    return input && isPacked(input.getType()) ? input : Value();
  };
  auto choice = op.getBody()->back().getOperand(0).getDefiningOp<arith::SelectOp>();
  auto test = choice ? choice.getCondition().getDefiningOp<thread::CompareOp>() : nullptr;
  if (!test || !test.getLhs().getType().isF16() || !inputOf(test.getLhs()) || test.getFtz() ||
      test.getRhs().getParentBlock() == op.getBody() || !inputOf(choice.getTrueValue()) ||
      !matchPattern(choice.getFalseValue(), m_PosZeroFloat()) ||
      llvm::is_contained({thread::Comparison::Never, thread::Comparison::Always},
                         test.getComparison()))
    return false;
  Value limit = b.create<arith::BitcastOp>(b.getI16Type(), registersOf(test.getRhs()).front());
  limit = Integer(b, limit).zeroExtend(32) * 0x10001;
  Registers kept = registersOf(inputOf(choice.getTrueValue()));
  for (auto [pair, tested] : llvm::zip(kept, registersOf(inputOf(test.getLhs()))))
    pair = Integer(b, pair) & Assembly{.text = llvm::formatv("set.{0}.u32.f16x2 $0, $1, $2;",
                                                             stringifyEnum(test.getComparison())),
                                       .inputs = {tested, limit},
                                       .results = {b.getI32Type()},
                                       .pure = true}
                                  .emit(b)
                                  .front();
  bound[op] = kept;
  return true;
}

// A score function may hold a mask of any shape, as selects on conditions of the row and the key.
// This divides a loop's steps into at most 32 equal runs, and bounds those conditions over each
// run, one run per lane:
//
//   a run in which every key is hidden      is skipped
//   a run in which no constant is selected  uses the function without its selects

#include "mlir/IR/Matchers.h"
#include "passes/schedule/Intervals.h"
#include "passes/schedule/LaneBits.h"
#include "passes/schedule/Passes.h"

namespace resass::schedule {
#define GEN_PASS_DEF_CLASSIFYSTEPS
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

static std::optional<double> constantFloat(Value value) {
  APFloat number(0.0F);
  if (!matchPattern(value, m_ConstantFloat(&number)))
    return std::nullopt;
  return number.convertToDouble();
}

/// The outcome of a select's condition that doesn't put in a mask's value, if it is a mask at all.
static std::optional<bool> unmaskedOutcome(arith::SelectOp select) {
  std::optional<double> first = constantFloat(select.getTrueValue());
  std::optional<double> second = constantFloat(select.getFalseValue());
  if (first && second)
    return *first > *second;
  return first || second ? std::optional(!first) : std::nullopt;
}

static Integer countBits(ImplicitLocOpBuilder &b, Integer word) {
  return {b, b.create<math::CtPopOp>(Value(word))};
}

/// The place of the set bit that has `rank` others below it. It is 0 if none is set.
static Integer findBit(ImplicitLocOpBuilder &b, Integer word, Integer rank) {
  return overLanes(b, false, [&](Integer place) {
    Integer below = countBits(b, word & ((place.like(1) << place) - 1));
    Integer isSet = ((word >> place) & 1).equals(1);
    return (isSet & (rank >= below)).select(place, 0);
  });
}

namespace {

class StepClassifier {
public:
  StepClassifier(scf::ForOp loop, tile::MapOp map, double hidden)
      : loop(loop), map(map), hidden(hidden), b(map.getLoc(), loop) {}

  /// Whether the map has masks.
  bool findMasks();
  void classify();

private:
  tile::IotaOp iotaOf(BlockArgument argument) {
    return map.getInputs()[argument.getArgNumber()].getDefiningOp<tile::IotaOp>();
  }
  bool beginsStep(Value key);
  bool isOfIndices(Value condition);
  arith::SelectOp hidingMask();
  Value findRuns(Integer span, function_ref<Integer(Intervals &)> test);
  void specializeMap(Value isUnmasked);

  scf::ForOp loop;
  tile::MapOp map;
  /// The score of a key that doesn't count.
  double hidden;
  ImplicitLocOpBuilder b;
  SmallVector<arith::SelectOp> masks;
};

/// A step that reads from a later key on masks what lies past its end.
bool StepClassifier::beginsStep(Value key) {
  auto later = key.getDefiningOp<arith::MaxSIOp>();
  return (later ? later.getLhs() : key) == loop.getInductionVar();
}

bool StepClassifier::isOfIndices(Value condition) {
  SetVector<Value> slice;
  slice.insert(condition);
  for (size_t i = 0; i < slice.size(); ++i) {
    Value value = slice[i];
    auto argument = dyn_cast<BlockArgument>(value);
    if (value.getParentBlock() != map.getBody()) {
      if (!loop.isDefinedOutsideOfLoop(value))
        return false;
    } else if (!argument) {
      slice.insert_range(value.getDefiningOp()->getOperands());
    } else if (tile::IotaOp iota = iotaOf(argument);
               !iota ||
               (iota.getType().getRank() == 2 ? !beginsStep(iota.getStart())
                                              : !loop.isDefinedOutsideOfLoop(iota.getStart()))) {
      return false;
    }
  }
  return true;
}

bool StepClassifier::findMasks() {
  for (auto select : map.getBody()->getOps<arith::SelectOp>())
    if (unmaskedOutcome(select) && isOfIndices(select.getCondition()))
      masks.push_back(select);
  return !masks.empty();
}

/// The mask that hides keys, if any.
arith::SelectOp StepClassifier::hidingMask() {
  auto select = map.getBody()->back().getOperand(0).getDefiningOp<arith::SelectOp>();
  if (!llvm::is_contained(masks, select))
    return {};
  Value filler = *unmaskedOutcome(select) ? select.getFalseValue() : select.getTrueValue();
  return constantFloat(filler) == hidden ? select : arith::SelectOp();
}

/// A bit for each run of `span` keys that passes `test`.
Value StepClassifier::findRuns(Integer span, function_ref<Integer(Intervals &)> test) {
  return collectBits(b, [&](Integer run) {
    Integer first = run * span + loop.getLowerBound();
    Integer last = (first + span).min(loop.getUpperBound()) - 1;
    Intervals intervals(b, map.getBody());
    for (BlockArgument argument : map.getBody()->getArguments()) {
      if (!isOfIndices(argument))
        continue;
      RankedTensorType type = iotaOf(argument).getType();
      Integer row(b, iotaOf(argument).getStart());
      if (type.getRank() == 2)
        intervals.set(argument, first, last);
      else
        intervals.set(argument, row, row + (type.getDimSize(0) - 1));
    }
    Integer passes = test(intervals);
    return passes & (last >= first);
  });
}

void StepClassifier::specializeMap(Value isUnmasked) {
  b.setInsertionPoint(map);
  auto branch = b.create<scf::IfOp>(map.getType(), isUnmasked, /*withElseRegion=*/true);
  map.replaceAllUsesWith(branch.getResult(0));
  b.setInsertionPointToStart(branch.thenBlock());
  IRMapping copies;
  b.create<scf::YieldOp>(b.clone(*map, copies)->getResult(0));
  for (arith::SelectOp mask : masks) {
    auto copy = cast<arith::SelectOp>(copies.lookup(mask.getOperation()));
    copy.replaceAllUsesWith(*unmaskedOutcome(mask) ? copy.getTrueValue() : copy.getFalseValue());
  }
  b.setInsertionPointToStart(branch.elseBlock());
  map->moveBefore(b.create<scf::YieldOp>(map.getResult()));
  eraseUnused(branch);
}

void StepClassifier::classify() {
  // Those counts are of all steps, and not of the live ones.
  for (hopper::IdleStepsOp idle : llvm::to_vector(loop.getOps<hopper::IdleStepsOp>()))
    idle.erase();
  Integer begin(b, loop.getLowerBound()), step(b, loop.getStep());
  Integer steps = (Integer(b, loop.getUpperBound()) - begin).ceilDiv(step);
  // A run has 2^shift steps.
  Value zeros = b.create<math::CountLeadingZerosOp>(Value((steps - 1) / hopper::warpThreads));
  Integer shift = steps.like(32) - zeros;
  Integer span = step << shift;
  Integer unmasked(b, findRuns(span, [&](Intervals &intervals) {
                     Integer all = Integer::constant(b, 1, 1);
                     for (arith::SelectOp mask : masks)
                       all = all & intervals.isAlways(mask.getCondition(), *unmaskedOutcome(mask));
                     return all;
                   }));
  std::optional<Integer> live;
  Integer count = steps;
  if (arith::SelectOp mask = hidingMask()) {
    live.emplace(b, findRuns(span, [&](Intervals &intervals) {
                   return intervals.isAlways(mask.getCondition(), !*unmaskedOutcome(mask)) ^ 1;
                 }));
    // The last run may be short. With no live run, one fully masked step is made.
    Integer lastRun = (steps - 1) >> shift;
    Integer lacking = ((lastRun + 1) << shift) - steps;
    Integer whole = countBits(b, *live) << shift;
    count = (whole - ((*live >> lastRun) & 1) * lacking).max(1);
  }
  loop.setLowerBound(steps.like(0));
  loop.setUpperBound(count);
  loop.setStep(steps.like(1));

  auto keyUses = llvm::to_vector(llvm::make_pointer_range(loop.getInductionVar().getUses()));
  b.setInsertionPointToStart(loop.getBody());
  Integer number(b, loop.getInductionVar());
  Integer rank = number >> shift, run = rank;
  if (live) {
    run = findBit(b, *live, rank);
    number = number + ((run - rank) << shift);
  }
  Value key = number * step + begin;
  for (OpOperand *use : keyUses)
    use->set(key);
  specializeMap(((unmasked >> run) & 1).equals(1));
}

struct ClassifyStepsPass : schedule::impl::ClassifyStepsBase<ClassifyStepsPass> {
  void runOnOperation() override {
    SmallVector<hopper::MaskOp> masks;
    getOperation().walk([&](hopper::MaskOp mask) { masks.push_back(mask); });
    // A store in the loop has a mask of its own, so its steps are never skipped.
    if (masks.size() != 1)
      return;
    hopper::MaskOp mask = masks.front();
    auto map = mask.getInput().getDefiningOp<tile::MapOp>();
    // Every reader of the scores must be behind the window's mask.
    auto isInBranch = [&](Operation *user) { return user->getParentOp() == mask->getParentOp(); };
    if (!map || !isa<scf::IfOp>(mask->getParentOp()) || !llvm::all_of(map->getUsers(), isInBranch))
      return;
    auto loop = dyn_cast<scf::ForOp>(map->getParentOp());
    if (!loop || !hopper::NonemptyMark::of(loop))
      return;
    if (StepClassifier classifier(loop, map, mask.getZero() ? 0 : -INFINITY);
        classifier.findMasks())
      classifier.classify();
  }
};

} // namespace

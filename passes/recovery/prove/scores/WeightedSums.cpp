// Sums of values, each weighed by a function of its own scores:
//
//   O' = O + narrow(W) V
//
// No weight depends on another key, so any steps will do. Attention's gradients are like this, and
// so is attention without a softmax.

#include "passes/recovery/prove/Accumulators.h"
#include "passes/recovery/prove/scores/StepStores.h"
#include "support/Error.h"

using namespace resass;
using namespace resass::recovery;

namespace {

class WeightedSumProver : StoringLoop {
public:
  WeightedSumProver(Raised &raised, const SumsByPath &sums)
      : StoringLoop(raised), sums(sums), accumulators(sums.at(traces.front().path).results.size()) {
  }

  TileProgram prove() {
    for (auto [number, accumulator] : llvm::enumerate(accumulators))
      for (const Trace &trace : traces)
        if (!trace.stores.empty())
          cover(trace, number, accumulator);
    coverEffects();
    auto weightings = llvm::to_vector_of<Weighting *>(llvm::make_pointer_range(accumulators));
    llvm::append_range(weightings, llvm::make_pointer_range(effects));
    if (weightings.size() > mostWeights)
      declineAt(traces.front().stores.front().placement.source, "irregular-element",
                "An output is no function of whole products.");
    checkSums(outputs, formulas, raiser, sums,
              llvm::map_to_vector(accumulators, std::mem_fn(&Accumulator::initial)));
    for (Weighting *weighting : weightings) {
      if (overwrites())
        keepMasksInFunction(*weighting);
      findWindow(*weighting);
    }
    frame.describe(program);
    auto isHalf = [](const Weighting *own) { return own->element == Element::F16; };
    describeWeights(weightings, llvm::all_of(weightings, isHalf) &&
                                    sums.at(traces.front().path).totals.empty());
    describeSums();
    describeEffects();
    describeConditions(scales, {"sums", "the loop only adds weighted values, so its results don't "
                                        "depend on how the keys are blocked"});
    return std::move(program);
  }

private:
  struct Accumulator : Weighting {
    Expr initial = nullptr, values = nullptr;
    Witnesses summing;
  };

  void addSummand(const Trace &trace, const Visited &visited, Accumulator &accumulator) {
    const Tile &product = *visited.product, &values = *product.inputs[1];
    Element own = product.terms.at(0, 0)->variant<Element>();
    if (own == Element::I8 || own != type.value_or(own))
      declineAt(product.terms.at(0, 0), "irregular-product", "The steps multiply different types.");
    type = accumulator.element = own;
    Segment &segment = addStep(accumulator, visited);
    accumulator.values = readFactor(trace, Values, values, segment, accumulator.values, preparing);
    segment.note(accumulator.reads, unsigned(nameOfLoad(accumulator.values)), keyReadOf(values, 1));
    accumulator.summing.insert(product.witnesses.begin(), product.witnesses.end());
  }

  void cover(const Trace &trace, size_t number, Accumulator &accumulator) {
    beginPath(accumulator, trace);
    if (const History *history = historyOf(sums, trace, number, accumulators.size())) {
      readStart(formulas, useOn(trace, frame.roles, Formulas::refuse), *history,
                accumulator.initial, preparing);
      if (sums.at(trace.path).areTotalsRounded != sums.at(traces.front().path).areTotalsRounded)
        throw Decline("irregular-element", "The kernel's paths store different sums.",
                      trace.path->lastBranch);
      for (const Visited &visited : history->steps)
        addSummand(trace, visited, accumulator);
    }
  }

  /// The sum of each row's weights, which are `factor` once they are rounded.
  void addTotal(const Node &factor, bool isRounded) {
    auto addMap = [&](std::deque<Node> &nodes, const Node &like, Expr function) {
      return formulas.addMap(
          nodes, {Node::Kind::Map, like.axes, Element::F32, 0, {}, factor.witnesses, function},
          [&](Argument) { return &factor; });
    };
    const Node perRow{Node::Kind::Carried, {Axis::Row}, Element::F32};
    const Node *weights = isRounded ? addMap(program.step, factor,
                                             terms.make(Opcode::FWiden, 32, terms.input(0, 16),
                                                        uint64_t(factor.element) << variantShift))
                                    : factor.inputs.front();
    const Node *current = &program.step.emplace_back(perRow);
    program.carried.push_back(
        {addMap(program.before, perRow, terms.constant(0)), current,
         &program.step.emplace_back(Node{Node::Kind::Reduction,
                                         perRow.axes,
                                         Element::F32,
                                         0,
                                         {weights, current},
                                         sums.at(traces.front().path).totals.front()->witnesses}),
         &program.after.emplace_back(perRow)});
  }

  void describeSums() {
    for (const Accumulator &accumulator : accumulators) {
      Node sum{Node::Kind::Map,
               {Axis::Row, Axis::Feature},
               Element::F32,
               loadOf(accumulator.values).features};
      sum.function = accumulator.initial;
      TileProgram::Carry &carry = program.carried.emplace_back(
          formulas.addMap(program.before, sum, [](Argument) -> const Node * { return nullptr; }));
      sum.kind = Node::Kind::Carried;
      carry.current = &program.step.emplace_back(sum);
      carry.result = &program.after.emplace_back(sum);
      sum.kind = Node::Kind::Product;
      sum.witnesses = accumulator.summing;
      sum.inputs = {accumulator.node,
                    addFactor(program.step, accumulator.values, accumulator.element, preparing),
                    carry.current};
      carry.next = &program.step.emplace_back(sum);
    }
    if (std::optional<bool> isRounded = sums.at(traces.front().path).areTotalsRounded)
      addTotal(*accumulators.front().node, *isRounded);
    outputs.describe(program, formulas, Element::F32, [&](Argument name) {
      return name == Argument::Sum
                 ? program.carried.back().result
                 : program.carried[size_t(name) - size_t(Argument::FirstInput)].result;
    });
  }

  const SumsByPath &sums;
  std::vector<Accumulator> accumulators;
};

} // namespace

TileProgram recovery::proveWeightedSums(Raised &raised) {
  SumsByPath sums = findSums(raised);
  return WeightedSumProver(raised, sums).prove();
}

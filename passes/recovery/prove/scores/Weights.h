// A weight is one function of a key's own scores, its row and its number:
//
//   S1 = Q1 K1^T, S2 = ...     W = weight(S1, S2, ..., row, key)
//
// A loop may use several. This finds each over all steps and paths, and the window that they share.
#pragma once

#include "passes/recovery/prove/scores/ScoreLoop.h"

namespace resass::recovery {

/// A weight's inputs are loads, and under the names before theirs, products and earlier weights.
constexpr size_t mostWeights = firstLoadName / 2;

class WeightLoop : protected ScoreLoop {
protected:
  explicit WeightLoop(Raised &raised) : ScoreLoop(raised, /*hidden=*/0) {}

  /// One use of weights, in all steps.
  struct Weighting {
    Element element;
    Expr function = nullptr;
    /// The tensors along keys, by name and in the order of the segments' reads.
    llvm::SetVector<unsigned> reads;
    std::vector<Coverage> coverages;
    Witnesses witnesses;
    /// In the program.
    const Node *node = nullptr;
  };

  void beginPath(Weighting &weighting, const Trace &trace);
  /// Adds a step to that path. The first factor of `visited.product` has its rows and keys.
  Segment &addStep(Weighting &weighting, const Visited &visited);
  /// Makes the window that of the steps, and leaves the masks to the functions.
  void keepMasksInFunction(Weighting &weighting);
  void findWindow(Weighting &weighting);
  /// Adds the scores and all the weights to the program's step.
  void describeWeights(llvm::ArrayRef<Weighting *> weightings, bool mayDropSubnormals);
  /// Each factor of rows is read once.
  const Node *rowsOf(Expr factor);

  /// Of all factors.
  std::optional<Element> type;
  /// By the name of a tensor along keys, the key at which it ends, or null.
  std::map<unsigned, Expr> limits;
  std::set<Expr, ById> scales;
  Witnesses preparing;

private:
  struct ScoreProduct {
    std::array<Expr, 2> factors;
    Witnesses witnesses;
  };

  /// A step's weights as terms, and the tiles that they are a function of.
  struct Step {
    Matrix terms;
    llvm::SmallVector<std::pair<const Tile *, const Matrix *>> inputs;
    std::optional<Scoring> scoring;
    llvm::SmallVector<Argument> names;
  };

  Step &stepOf(const Trace &trace, const Tile &product);
  Argument nameProduct(const Trace &trace, const Tile &product, Weighting &weighting,
                       Segment &segment);
  void readStep(const Trace &trace, Step &step, Weighting &weighting, Segment &segment);
  void limitReads(const Weighting &weighting);
  Expr unrounded(Expr weight, Element element);
  const Node *addWeightMap(Element element, Expr function, const Witnesses &witnesses);
  const Node *addMasked(Expr function, const Witnesses &witnesses);

  std::vector<ScoreProduct> products;
  std::map<const Tile *, Step> steps;
  llvm::DenseMap<Expr, const Node *> rowFactors;
  /// The nodes of the step that weights are made of.
  std::map<Argument, const Node *> named;
};

} // namespace resass::recovery

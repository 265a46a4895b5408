#include "passes/recovery/prove/Alignment.h"

using namespace resass;
using namespace resass::recovery;

void recovery::guardVectors(Algebra &algebra, TileProgram &program) {
  Terms &terms = algebra.terms;
  Expr all = terms.truth(true);
  auto require = [&](Expr size, const Reference &reference, int64_t repeats = 1) {
    if (!size || !(size->uses & (UsesDevice | UsesArgument)) || reference.view.width)
      return;
    int64_t unit = std::max(8U, 16 / reference.view.bytes);
    all = terms.both(all, algebra.whenMultiple(size, unit * repeats));
    if (all->isConst(0))
      declineAt(
          size, "irregular-condition",
          "A tensor's rows end at a place that only the device knows, perhaps within 16 bytes.");
  };
  for (const std::deque<Node> *nodes : {&program.before, &program.step, &program.after})
    for (const Node &node : *nodes) {
      const Reference &load = node.reference;
      if (node.kind != Node::Kind::Load ||
          (load.axes.back() == Axis::Key && load.repeatsAlong(Axis::Key) > mostPacked))
        continue;
      require(load.view.columns, load);
      if (load.axes.back() == Axis::Key && program.isFixed)
        require(load.start, load);
      else if (load.axes.back() == Axis::Key)
        require(program.end, load, load.repeatsAlong(Axis::Key));
    }
  for (const TileProgram::Store &store : program.stores)
    require(store.reference.view.columns, store.reference);
  if (!all->isConst(1))
    program.guards.push_back({"whole-vectors",
                              "the rows of each block's part of a tensor end after whole vectors",
                              all});
}

void recovery::tightenEdges(Algebra &algebra, Side &side) {
  if (side.group == 1 || side.grouped.empty() || !llvm::isPowerOf2_32(side.group))
    return;
  std::vector<Affine> tight;
  for (const Affine &bound : side.grouped) {
    bool ends = bound.perRow < 0;
    if (std::abs(bound.perRow) != side.group ||
        !algebra.assumeMultiple(bound.rest + int64_t{ends}, side.group))
      return;
    tight.push_back({ends ? -1 : 1, 0, bound.rest});
  }
  std::erase_if(side.area.inequalities, [](const Affine &bound) { return bound.perRow; });
  llvm::append_range(side.area.inequalities, tight);
  side.grouped = std::move(tight);
  side.group = 1;
}

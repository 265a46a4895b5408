// Maps as terms over named inputs, so that those of different steps and paths can be compared.
#pragma once

#include "passes/recovery/prove/FixedSteps.h"
#include "passes/recovery/prove/Frame.h"
#include "passes/recovery/raise/Raiser.h"

namespace resass::recovery {

/// Where a tile is used.
struct Use {
  Roles roles;
  /// The path is taken, and the absolute positions are stored.
  Expr given;
  /// Names the inputs that are no loads, or declines.
  llvm::function_ref<Argument(const Tile &)> nameOf;
  /// Told of each load along keys, of its name, and of its first line along them.
  llvm::function_ref<void(const Tile &, Argument, const Poly &)> onKeyRead;
  unsigned keys = 0;
  Poly firstKey;
  /// Of a fixed loop, and whether this step is its model.
  FixedSteps *steps = nullptr;
  bool isModel = false;
};

class Formulas {
public:
  /// `extents` are those of the outputs, in rows and in columns. Nothing is read beyond them.
  Formulas(const Frame &frame, Raiser &raiser, std::array<Expr, 2> extents)
      : frame(frame), terms(frame.terms), raiser(raiser), extents(extents) {}

  /// A term for the tile's element at an absolute position.
  Expr of(const Tile &tile, const Use &use, const std::string &what, Witnesses &witnesses);

  /// The same for an update, whose vectors and numbers may be the step's own.
  Expr ofUpdate(const Tile &update, const Use &use, Witnesses &witnesses);

  /// Names nothing, for a tile that must be made of loads alone.
  [[noreturn]] static Argument refuse(const Tile &input);

  /// The load that has this name, or null.
  Reference *loadNamed(Argument name);

  /// Adds the loads that a map lacks to `nodes`.
  void addLoads(std::deque<Node> &nodes, const Node &map);
  /// Adds the map, and the loads that it lacks, to `nodes`. An input that is no load comes from
  /// `nodeOf`. Returns the tile with that formula, which may be an input.
  const Node *addMap(std::deque<Node> &nodes, Node map,
                     llvm::function_ref<const Node *(Argument)> nodeOf);

private:
  bool covers(const Area &area, Axis axis, const Use &use) const;
  Expr ownExtent(Area area, Axis axis, const Use &use, const Placement &placement,
                 const std::string &what) const;
  Argument nameScale(Tile vector, Use use);
  Argument nameLoad(const Tile &load, const Use &use, const std::string &what);

  const Frame &frame;
  Terms &terms;
  Raiser &raiser;
  std::array<Expr, 2> extents;
  std::deque<Reference> loads;
  llvm::DenseMap<std::pair<const void *, size_t>, const Node *> loadNodes;
  llvm::DenseMap<const Tile *, std::pair<llvm::SmallVector<Argument>, Expr>> functions;
};

/// Names from here on are those of loads, and those before it are free for accumulators.
constexpr size_t firstLoadName = 16;

/// Whether a function has this input.
bool mentions(Expr function, Argument name);

/// Whether a condition is the same for all blocks of a launch.
inline bool isSwitch(Expr condition) { return !(condition->uses & ~(UsesFloat | UsesLoad)); }

/// An area of lines, for the elements of which so many share each line.
Area unpacked(Area area, int64_t repeats, Expr source);

Element integerOf(unsigned bits);

/// What a term's bits are most likely meant as.
Element elementOf(Expr term, Element otherwise);

} // namespace resass::recovery

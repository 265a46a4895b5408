// Per-thread IR, flattened for execution: values are numbered slots and blocks are in reverse
// post-order.
#pragma once

#include "passes/recovery/BlockShape.h"
#include "passes/recovery/symbolic/Term.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/SmallVector.h"

namespace mlir {
class Operation;
class Region;
} // namespace mlir

namespace resass::recovery {

using Slot = uint32_t;

enum class Action : uint8_t {
  Compute,     ///< Makes a term.
  ComputePair, ///< Makes one for each half of a word.
  Permute,
  Move,
  Undefined,
  ThreadColumn, ///< The thread's number modulo the value.
  ThreadRow,    ///< Its quotient by that.
  Require,      ///< A condition that recovery must prove or guard.
  LoadGlobal,
  LoadShared,
  LoadLocal,
  StoreGlobal,
  StoreShared,
  StoreLocal,
  AddGlobal,
  CopyAsync,
  LoadMatrix,
  StoreMatrix,
  Transpose,
  Shuffle,
  Ballot,
  Uniform,
  SumOfLanes,
  // From here on, the whole block must take part.
  Mma,
  MmaInHalves, ///< Its sums are in fp16, two to a word.
  GroupProduct,
  GroupProductInHalves,
  Commit, ///< Of copies, or if it has an operand, of products.
  Wait,   ///< Likewise.
  Barrier,
};

struct Statement {
  Action action;
  Opcode op = Opcode::Const;
  uint8_t width = 0;
  bool negate = false;
  /// Whether it reads or copies the number of a page.
  bool readsTable = false;
  /// Whether it reads one word, from which the address of a copy or a vector is computed.
  bool placesTile = false;
  /// Of a product's factors in shared memory.
  std::array<bool, 2> transposes{};
  uint32_t address = 0;
  uint64_t value = 0;
  llvm::SmallVector<Slot, 3> operands;
  /// Results have consecutive slots.
  Slot result = 0;
  uint32_t resultCount = 0;
  /// For each operand of a product, the address of the instruction that defines it.
  std::vector<uint32_t> definitions;

  bool isPaired() const {
    return action == Action::MmaInHalves || action == Action::GroupProductInHalves;
  }
};

struct Edge {
  unsigned target;
  llvm::SmallVector<Slot> values;
};

struct BasicBlock {
  struct Input {
    Slot slot;
    uint8_t width;
  };
  std::vector<Input> inputs;
  std::vector<Statement> statements;
  /// None for an exit. With two, the first is taken if `condition` holds.
  llvm::SmallVector<Edge, 2> edges;
  Slot condition = 0;
  /// Of the branch that ends the block.
  uint32_t address = 0;
  /// Where the paths from this block meet again. None if only at the exit.
  std::optional<unsigned> join;
  /// The blocks on the way there, if threads may disagree on which of them they run.
  std::optional<std::vector<unsigned>> divergent;
  /// An earlier block such that a thread runs either both or neither.
  std::optional<unsigned> sameThreadsAs;
  /// If the block searches memory, the edge that repeats it. That doesn't count as a loop.
  std::optional<unsigned> searchEdge;
  /// The loop's blocks, if this is its header.
  llvm::BitVector loop;
};

struct Program {
  /// Declines ops that have no symbolic meaning.
  Program(mlir::Region &body, BlockShape shape, bool walksLists);

  unsigned threads;
  Slot slots = 0;
  std::vector<BasicBlock> blocks;
  /// A loop over tiles doesn't count as one. This edge of its `last` block leads to the next turn.
  struct TileLoop {
    unsigned header, last, onward;
  };
  std::optional<TileLoop> tileLoop;
};

/// Whether a term or an action says all that the op's types and attributes do.
bool isPlainForm(mlir::Operation *op);
/// These decide when threads run, not what they compute. No access that could observe a fence is
/// accepted.
bool onlyOrdersThreads(mlir::Operation *op);

/// Where the stack begins during symbolic execution. Any aligned address would do.
constexpr uint32_t stackTop = 0x100000;
/// Likewise the generic address of shared memory, which code adds only to subtract it again.
constexpr uint64_t sharedWindow = uint64_t{1} << 40;

} // namespace resass::recovery

// Special registers, and the exchanges among a warp's lanes.

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "verify/machine/Executor.h"
#include "verify/machine/Update.h"

#include <cstring>

using namespace resass;
using namespace resass::machine;
namespace NVVM = mlir::NVVM;

template <typename Function>
static void setEachLane(Executor &e, mlir::Value value, const Function &function) {
  Lanes &lanes = e.slot(value);
  forEachLane(e.path->lanes, [&](unsigned lane) { lanes[lane] = function(lane); });
}

static Dimensions threadIndex(const Executor &e, unsigned lane) {
  uint32_t thread = e.warp->index * warpSize + lane;
  Dimensions size = e.launch.block;
  return {thread % size[0], thread / size[0] % size[1], thread / size[0] / size[1]};
}

static Dimensions clusterSize(const Executor &e) {
  return e.launch.cluster.value_or(Dimensions{1, 1, 1});
}

/// By its name in PTX.
static std::optional<uint64_t> specialValue(const Executor &e, llvm::StringRef name,
                                            unsigned lane) {
  auto [base, suffix] = name.split('.');
  unsigned axis = suffix == "z" ? 2 : suffix == "y";
  uint32_t block = e.warp->block->index[axis], cluster = clusterSize(e)[axis];
  Mask own = Mask{1} << lane;
  return llvm::StringSwitch<std::optional<uint64_t>>(base)
      .Case("tid", threadIndex(e, lane)[axis])
      .Case("ntid", e.launch.block[axis])
      .Case("ctaid", block)
      .Case("nctaid", e.launch.grid[axis])
      .Case("laneid", lane)
      .Case("warpid", e.warp->index)
      .Case("lanemask_eq", own)
      .Case("lanemask_lt", own - 1)
      .Case("lanemask_le", own | (own - 1))
      .Case("lanemask_ge", ~(own - 1))
      .Case("lanemask_gt", ~(own | (own - 1)))
      .Case("clusterid", block / cluster)
      .Case("nclusterid", e.launch.grid[axis] / cluster)
      .Case("cluster_ctaid", block % cluster)
      .Case("cluster_nctaid", cluster)
      .Case("cluster_ctarank", e.warp->block->rank)
      .Case("cluster_nctarank", e.blocks.size())
      .Case("is_explicit_cluster", e.launch.cluster.has_value())
      .Case("smid", 0)
      .Case("nsmid", e.launch.multiprocessors)
      .Case("dynamic_smem_size", e.launch.dynamicSharedBytes)
      .Case("total_smem_size", e.launch.sharedBytes)
      .Cases("clock", "clock64", "globaltimer", "globaltimer_lo", e.outcome.steps)
      .Cases("clock_hi", "globaltimer_hi", e.outcome.steps >> 32)
      .Default(std::nullopt);
}

static void readSpecial(Executor &e, mlir::Value result, llvm::StringRef name) {
  if (!specialValue(e, name, 0))
    e.fail(Fault::Kind::Unmodelled, "The CPU machine has no register %" + name.str() + ".");
  uint64_t bits = ~0ULL >> (64 - result.getType().getIntOrFloatBitWidth());
  setEachLane(e, result, [&](unsigned lane) { return *specialValue(e, name, lane) & bits; });
}

/// NVVM's names differ from PTX's only in having dots for underscores.
template <typename Op>
static void readNvvmRegister(Executor &e, Op op) {
  static const std::string name = [] {
    std::string text = Op::getOperationName().substr(strlen("nvvm.read.ptx.sreg.")).str();
    if (text.starts_with("cluster."))
      text[strlen("cluster")] = '_';
    return text;
  }();
  readSpecial(e, op, name);
}

template <typename... Ops>
static void addNvvmRegisters(Handlers &handlers) {
  (handlers.add(readNvvmRegister<Ops>), ...);
}

//===--- Matrices of 8 x 8 halves. Lane 4r + c holds elements 2c and 2c + 1 of row r.

using HalfMatrix = std::array<std::array<uint16_t, 8>, 8>;

static Lanes toFragment(const HalfMatrix &matrix, bool transposes) {
  Lanes lanes;
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    unsigned row = lane / 4, column = lane % 4 * 2;
    lanes[lane] = transposes ? matrix[column][row] | uint32_t{matrix[column + 1][row]} << 16
                             : matrix[row][column] | uint32_t{matrix[row][column + 1]} << 16;
  }
  return lanes;
}

static HalfMatrix fromFragment(const Lanes &lanes, bool transposes) {
  HalfMatrix matrix;
  for (unsigned i = 0; i < 2 * warpSize; ++i)
    (transposes ? matrix[i % 8][i / 8] : matrix[i / 8][i % 8]) = lanes[i / 2] >> i % 2 * 16;
  return matrix;
}

/// Lane 8i + r holds the address of row r of matrix i.
static Executor::Shared matrixRow(Executor &e, const Lanes &addresses, size_t matrix, size_t row) {
  return e.locateShared(addresses[8 * matrix + row], sizeof(HalfMatrix::value_type),
                        sizeof(HalfMatrix::value_type));
}

static void loadMatrices(Executor &e, thread::LoadMatrixOp op) {
  if (!e.where(op.getEnabled()))
    return;
  e.requireWholeWarp();
  const Lanes &addresses = e[op.getAddress()];
  for (auto [i, value] : llvm::enumerate(op.getValues())) {
    HalfMatrix matrix;
    for (auto [r, row] : llvm::enumerate(matrix))
      std::memcpy(&row, e.readShared(matrixRow(e, addresses, i, r), sizeof row, e.plainStamp()),
                  sizeof row);
    e.set(value, toFragment(matrix, op.getTranspose()));
  }
}

static void storeMatrices(Executor &e, thread::StoreMatrixOp op) {
  if (!e.where(op.getEnabled()))
    return;
  e.requireWholeWarp();
  const Lanes &addresses = e[op.getAddress()];
  for (auto [i, value] : llvm::enumerate(op.getValues())) {
    HalfMatrix matrix = fromFragment(e[value], op.getTranspose());
    for (auto [r, row] : llvm::enumerate(matrix))
      std::memcpy(e.writeShared(matrixRow(e, addresses, i, r), sizeof row, e.plainStamp()), &row,
                  sizeof row);
  }
}

static void shuffleLanes(Executor &e, thread::ShuffleOp op) {
  const Lanes &values = e[op.getValue()], &sources = e[op.getLane()];
  // What an inactive lane gives is not defined.
  setEachLane(e, op, [&](unsigned lane) {
    unsigned source = sources[lane] % warpSize;
    return e.path->lanes >> source & 1 ? values[source] : 0;
  });
}

static void matchLanes(Executor &e, thread::MatchOp op) {
  const Lanes &values = e[op.getValue()];
  setEachLane(e, op, [&](unsigned lane) {
    Mask alike = 0;
    forEachLane(e.path->lanes, [&](unsigned i) { alike |= Mask{values[i] == values[lane]} << i; });
    return alike;
  });
}

static void reduceLanes(Executor &e, thread::ReduceOp op) {
  const Lanes &values = e[op.getValue()];
  Mask lanes = e.path->lanes;
  uint64_t result = e.first(op.getValue(), lanes);
  forEachLane(lanes & (lanes - 1), [&](unsigned lane) {
    result = updateInteger(op.getUpdate(), result, values[lane], 32, op.getIsSigned());
  });
  e.set(op, result);
}

void machine::addWarpHandlers(Handlers &handlers) {
  addNvvmRegisters<NVVM::ThreadIdXOp, NVVM::ThreadIdYOp, NVVM::ThreadIdZOp, NVVM::BlockDimXOp,
                   NVVM::BlockDimYOp, NVVM::BlockDimZOp, NVVM::BlockIdXOp, NVVM::BlockIdYOp,
                   NVVM::BlockIdZOp, NVVM::GridDimXOp, NVVM::GridDimYOp, NVVM::GridDimZOp,
                   NVVM::LaneIdOp, NVVM::ClusterId>(handlers);
  handlers.add(+[](Executor &e, thread::SpecialOp op) { readSpecial(e, op, op.getName()); });
  handlers.add(loadMatrices);
  handlers.add(storeMatrices);
  handlers.add(+[](Executor &e, thread::TransposeOp op) {
    e.requireWholeWarp();
    e.set(op, toFragment(fromFragment(e[op.getValue()], false), true));
  });
  handlers.add(shuffleLanes);
  handlers.add(matchLanes);
  handlers.add(reduceLanes);
  handlers.add(+[](Executor &e, thread::BallotOp op) { e.set(op, e.where(op.getCondition())); });
  handlers.add(
      +[](Executor &e, thread::UniformOp op) { e.set(op, e.first(op.getValue(), e.path->lanes)); });
}

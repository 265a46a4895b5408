// Barriers in shared memory, and what else orders Hopper's warps, clusters and grids.

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "passes/meaning/Async.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;
using thread::Signal;

/// The modifier gives the arrivals after its A and the bytes after its T. R stands for the
/// register, and X for its negation. No modifier is A1TR.
static void arriveAtBarrier(Context &c, Value address) {
  // RED says only that the old state isn't needed.
  c.take("RED");
  enum Form : uint8_t { A1T0, A0T1, A0TR, A0TX, ART0, A1TR };
  unsigned form = c.takeOneOf({"A1T0", "A0T1", "A0TR", "A0TX", "ART0"}).value_or(A1TR);
  Value amount = c.integer("b"), zero = c.constant(0);
  Value arrivals = form == ART0 ? amount : c.constant(form == A1T0 || form == A1TR);
  Value bytes = form == A0TR || form == A1TR ? amount
                : form == A0TX               ? c.create<arith::SubIOp>(zero, amount)
                                             : c.constant(form == A0T1);
  c.write("d", {c.create<thread::MbarrierArriveOp>(c.getI64Type(), address, arrivals, bytes,
                                                   c.take("OPTOUT"), c.guard())});
}

static void useBarrier(Context &c) {
  // The unit's cache of barriers changes no result.
  if (c.take("CCTL"))
    return c.takeAll({"IV", "IVALL", "WB", "WBALL"});
  c.takeAll({"TRANS64", "64"});
  Value address = c.address("address", thread::Space::Shared);
  if (c.take("ARRIVE"))
    return arriveAtBarrier(c, address);
  if (c.take("EXCH"))
    return c.write("d", {c.create<thread::MbarrierExchangeOp>(c.getI64Type(), address,
                                                              c.integer("b", 64), c.guard())});
  if (!c.take("PHASECHK"))
    c.decline("this operation");
  // A wait may give up at any time, so it means no more than a test.
  c.take("TRYWAIT");
  Value parity = c.compare(arith::CmpIPredicate::slt, c.integer("b"), c.constant(0));
  c.write("pu", {c.create<thread::MbarrierTestOp>(c.getI1Type(), address, parity, c.guard())});
}

static void arriveAfterCopies(Context &c) {
  c.takeAll({"LDGSTSBAR", "64"});
  std::optional<unsigned> counter = c.takeOneOf({"ARVCNT", "TRANSCNT"});
  Value address = c.address("address", thread::Space::Shared);
  if (counter) {
    c.create<thread::MbarrierAfterCopiesOp>(address, *counter == 0, c.guard());
    return;
  }
  if (c.translation.source.getArch() >= isa::Arch::Sm90)
    c.decline("a barrier in sm_8x's format");
  // No other GPU's copies know sm_8x's format. They may end at any time, so also at once.
  c.branchOnGuard();
  c.create<NVVM::CpAsyncCommitGroupOp>();
  c.create<NVVM::CpAsyncWaitGroupOp>(0);
  c.create<thread::FenceOp>(thread::Order::AcquireRelease, thread::Scope::Block);
  arriveInMemory(c, thread::Space::Shared, address);
}

/// Any lane would do. We take the lowest.
static void electLane(Context &c) {
  if (c.operand("a").reg.file != isa::RegisterFile::P)
    c.decline("a mask");
  Value lanes = c.create<thread::BallotOp>(c.both(c.guard(), c.predicate("a")));
  Value lowest = c.create<math::CountLeadingZerosOp>(c.create<thread::ReverseOp>(lanes));
  c.write("d", lowest);
  c.write("pu",
          c.compare(arith::CmpIPredicate::eq, c.create<NVVM::LaneIdOp>(c.getI32Type()), lowest));
}

void meaning::addAsyncBarrierMeanings(Meanings &meanings) {
  meanings["SYNCS"] = useBarrier;
  meanings["ARRIVES"] = arriveAfterCopies;
  meanings["ELECT"] = electLane;
  meanings["FENCE"] = [](Context &c) {
    c.takeAll({"VIEW", "ASYNC", "S", "G"});
    sendSignal<Signal::FenceCopies>(c);
  };
  meanings["UCGABAR_ARV"] = sendSignal<Signal::ArriveCluster>;
  meanings["UCGABAR_WAIT"] = sendSignal<Signal::AwaitCluster>;
  meanings["PREEXIT"] = sendSignal<Signal::StartDependents>;
  meanings["ACQBULK"] = sendSignal<Signal::AwaitGrids>;
  meanings["USETMAXREG"] = [](Context &c) {
    c.takeAll({"DEALLOC", "TRY_ALLOC", "CTAPOOL"});
    c.write("pu", {c.create<thread::SetRegistersOp>(c.getI1Type(), c.integer("b"), c.guard())});
  };
}

// The barriers in shared memory of sm_90 and later, which all have one format. Those of sm_8x are
// ordinary words.

#include "dialects/thread/Async.h"
#include "lowering/recompile/KernelLowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace resass;
using namespace resass::recompile;
using lowering::Assembly;

std::optional<KernelLowering::Values> KernelLowering::lowerMbarrier(Operation *op) {
  auto place = [&](Value address) {
    if (architecture < 90)
      decline("no-lowering",
              "This barrier in shared memory has a format that only sm_90 and later know.");
    return relocate(thread::Space::Shared, address);
  };
  return llvm::TypeSwitch<Operation *, std::optional<Values>>(op)
      // ptxas sets a barrier up in this way, from the count that the bits hold twice.
      .Case([&](thread::MbarrierExchangeOp exchange) -> Values {
        constexpr int64_t span = 1 << 20;
        if (!exchange->use_empty())
          decline("no-lowering", "PTX can't exchange a barrier's state.");
        Value bits = create<arith::TruncIOp>(getI32Type(), exchange.getState());
        Value count =
            create<arith::SubIOp>(constant(span), create<arith::ShRUIOp>(bits, constant(1)));
        emitIf(exchange.getEnabled(), {.text = "mbarrier.init.shared.b64 [$0], $1;",
                                       .inputs = {place(exchange.getAddress()), count}});
        return {constant(0, 64)};
      })
      .Case([&](thread::MbarrierArriveOp arrive) -> Values {
        Value address = place(arrive.getAddress()), bytes = arrive.getBytes();
        if (!matchPattern(bytes, m_Zero())) {
          // ptxas awaits bytes, or with a negative count takes them as having come.
          Value ends = create<arith::CmpIOp>(arith::CmpIPredicate::slt, bytes, constant(0));
          emitIf(create<arith::SelectOp>(ends, constant(0, 1), arrive.getEnabled()),
                 {.text = "mbarrier.expect_tx.shared.b64 [$0], $1;", .inputs = {address, bytes}});
          emitIf(create<arith::AndIOp>(ends, arrive.getEnabled()),
                 {.text = "mbarrier.complete_tx.shared.b64 [$0], $1;",
                  .inputs = {address, create<arith::SubIOp>(constant(0), bytes)}});
        }
        if (matchPattern(arrive.getArrivals(), m_Zero())) {
          if (!arrive->use_empty())
            decline("no-lowering", "PTX gives a barrier's state only to an arrival.");
          return {constant(0, 64)};
        }
        return emitIf(
            arrive.getEnabled(),
            {.text = std::string(arrive.getDrops() ? "mbarrier.arrive_drop" : "mbarrier.arrive") +
                     ".shared.b64 $0, [$2], $3;",
             .inputs = {address, arrive.getArrivals()},
             .results = {getI64Type()},
             .tied = {constant(0, 64)}});
      })
      .Case([&](thread::MbarrierTestOp test) {
        return emitIf(test.getEnabled(),
                      {.text = "mbarrier.test_wait.parity.shared.b64 $0, [$2], $3;",
                       .inputs = {place(test.getAddress()),
                                  create<arith::ExtUIOp>(getI32Type(), test.getParity())},
                       .results = {getI1Type()},
                       .tied = {constant(0, 1)}});
      })
      // The form that awaits a byte more is two instructions. This makes up for the first.
      .Case([&](thread::MbarrierAfterCopiesOp copies) {
        Value address = place(copies.getAddress());
        if (copies.getArrives())
          return emitIf(
              copies.getEnabled(),
              {.text = "cp.async.mbarrier.arrive.noinc.shared.b64 [$0];", .inputs = {address}});
        for (const char *text : {"cp.async.mbarrier.arrive.shared.b64 [$0];",
                                 "mbarrier.complete_tx.shared.b64 [$0], 1;"})
          emitIf(copies.getEnabled(), {.text = text, .inputs = {address}});
        return Values();
      })
      .Case([&](thread::SignalOp signal) -> std::optional<Values> {
        if (signal.getSignal() != thread::Signal::FenceCopies || architecture < 90)
          return std::nullopt;
        return emitIf(signal.getEnabled(), {"fence.proxy.async;"});
      })
      .Default([](Operation *) { return std::nullopt; });
}

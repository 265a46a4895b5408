// What sm_75 lacks among copies and the operations of a warp, and the pass.

#include "lowering/recompile/Passes.h"
#include "lowering/recompile/Substitutes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace resass::recompile {
#define GEN_PASS_DEF_SUBSTITUTEMISSING
#include "lowering/recompile/Passes.h.inc"
} // namespace resass::recompile

using namespace mlir;
using namespace resass;
using namespace resass::recompile;

Value Substitutes::fromLane(Value value, Value lane) {
  return create<thread::ShuffleOp>(value, lane, ValueRange());
}

/// A copy may end at any time before its wait, so it may as well end at once.
void Substitutes::copyAtOnce(thread::CopyAsyncOp copy) {
  using enum arith::CmpIPredicate;
  constexpr unsigned longestPrefetch = 128;
  Value source = copy.getSource();
  Value reads = createOrFold<arith::AndIOp>(copy.getEnabled(), copy.getValid());
  auto load = [&](Value address, unsigned count, unsigned width, Value condition) {
    Value enabled = createOrFold<arith::AndIOp>(reads, condition);
    auto loaded = create<thread::LoadOp>(SmallVector<Type>(count, getIntegerType(width)),
                                         thread::Space::Global, address, enabled,
                                         thread::Scope::Weak, thread::Eviction::Normal,
                                         std::min(copy.getPrefetch(), longestPrefetch));
    return llvm::map_to_vector<6>(loaded.getValues(), [&](Value value) {
      return choose(enabled, width == 32 ? value : create<arith::ExtUIOp>(getI32Type(), value),
                    number(0));
    });
  };
  unsigned bytes = copy.getBytes();
  Values words;
  if (!copy.getPartial()) {
    words = load(source, bytes / 4, 32, number(1, 1));
  } else {
    // Whole words come first, then perhaps two bytes, then perhaps one.
    Value zeros = with<arith::AndIOp>(source, bytes - 1);
    source = create<arith::XOrIOp>(source, zeros);
    Value count =
        create<arith::SubIOp>(number(bytes), create<arith::TruncIOp>(getI32Type(), zeros));
    auto tail = [&](unsigned size) -> Value {
      Value offset = with<arith::AndIOp>(count, -2 * int64_t{size});
      Value address = create<arith::AddIOp>(source, create<arith::ExtUIOp>(getI64Type(), offset));
      Value part = load(address, 1, 8 * size, test(ne, with<arith::AndIOp>(count, size), 0))[0];
      return create<arith::ShLIOp>(part, with<arith::MulIOp>(with<arith::AndIOp>(offset, 3), 8));
    };
    Value last = tail(2);
    last = create<arith::OrIOp>(last, tail(1));
    for (unsigned at = 0; at < bytes; at += 4) {
      Value whole = load(with<arith::AddIOp>(source, at), 1, 32, test(uge, count, at + 4))[0];
      words.push_back(choose(test(eq, with<arith::AndIOp>(count, -4), at), last, whole));
    }
  }
  create<thread::StoreOp>(thread::Space::Shared, copy.getTarget(), copy.getEnabled(), words);
}

/// Any lanes may be active. Each points to the next active one, and doubles its reach five times.
Value Substitutes::reduceByShuffles(thread::ReduceOp reduce) {
  auto combine = [&](Value a, Value b) -> Value {
    bool isSigned = reduce.getIsSigned();
    switch (reduce.getUpdate()) {
    case thread::Update::Add:
      return create<arith::AddIOp>(a, b);
    case thread::Update::Min:
      return isSigned ? create<arith::MinSIOp>(a, b).getResult() : create<arith::MinUIOp>(a, b);
    case thread::Update::Max:
      return isSigned ? create<arith::MaxSIOp>(a, b).getResult() : create<arith::MaxUIOp>(a, b);
    case thread::Update::And:
      return create<arith::AndIOp>(a, b);
    case thread::Update::Or:
      return create<arith::OrIOp>(a, b);
    default:
      return create<arith::XOrIOp>(a, b);
    }
  };
  auto lowest = [&](Value lanes) -> Value { return create<math::CountTrailingZerosOp>(lanes); };
  Value lane = create<NVVM::LaneIdOp>(getI32Type()), value = reduce.getValue();
  Value active = create<thread::BallotOp>(number(1, 1));
  Value next = lowest(create<arith::AndIOp>(active, create<arith::ShLIOp>(number(-2), lane)));
  for (unsigned reach = 1; reach < 32; reach *= 2) {
    Value exists = test(arith::CmpIPredicate::ult, next, 32), source = choose(exists, next, lane);
    value = choose(exists, combine(value, fromLane(value, source)), value);
    next = fromLane(next, source);
  }
  return fromLane(value, lowest(active));
}

/// A register of `a` holds 8 rows by the depth of a register of `b`, so fragments split cleanly.
Substitutes::Values Substitutes::productInPieces(thread::MmaOp product, unsigned m, unsigned k) {
  unsigned rowBlocks = product.getM() / 8, pieces = product.getM() / m;
  size_t sumCount = product.getC().size() / pieces;
  Values results;
  for (unsigned piece = 0; piece < pieces; ++piece) {
    ValueRange sums = product.getC().slice(piece * sumCount, sumCount);
    for (auto [step, b] : llvm::enumerate(product.getB()))
      sums = create<thread::MmaOp>(sums.getTypes(),
                                   product.getA().slice(step * rowBlocks + piece, m / 8), b, sums,
                                   Value(), m, 8, k, product.getElement(), product.getElementB(),
                                   product.getAccumulator(), product.getSaturate(), 0)
                 .getD();
    llvm::append_range(results, sums);
  }
  return results;
}

/// Each lane fetches the rows of `a` and the two columns of `b` that its sums need.
Substitutes::Values Substitutes::productByShuffles(thread::MmaOp product) {
  Type element = product.getElement(), sum = product.getAccumulator();
  unsigned span = element.isF64() ? 2 : 1, rowBlocks = product.getM() / 8;
  create<thread::SyncWarpOp>(number(-1));
  Value lane = create<NVVM::LaneIdOp>(getI32Type());
  Value rowLanes = with<arith::AndIOp>(lane, 28);
  Value columnLanes = with<arith::ShLIOp>(with<arith::AndIOp>(lane, 3), 3);
  auto join = [&](ValueRange words) {
    return bitcast(span == 2 ? create<thread::PackOp>(getI64Type(), words[0], words[1]) : words[0],
                   sum);
  };
  auto fetch = [&](ValueRange fragment, size_t index, Value lanes, unsigned offset) -> Values {
    Value source = with<arith::OrIOp>(lanes, offset);
    auto words = llvm::map_to_vector(fragment.slice(span * index, span),
                                     [&](Value word) { return fromLane(word, source); });
    if (element.isBF16())
      return {bitcast(with<arith::ShLIOp>(words[0], 16), sum),
              bitcast(with<arith::AndIOp>(words[0], 0xffff0000), sum)};
    return {element.isTF32() ? bitcast(with<arith::AndIOp>(words[0], 0xffffe000), sum)
                             : join(words)};
  };
  Values sums;
  for (size_t at = 0; at < product.getC().size(); at += span)
    sums.push_back(join(product.getC().slice(at, span)));
  for (size_t step = 0; step < product.getB().size() / span; ++step)
    for (unsigned holder = 0; holder < 4; ++holder) {
      std::array columns = {fetch(product.getB(), step, columnLanes, holder),
                            fetch(product.getB(), step, columnLanes, holder + 4)};
      for (size_t block = 0; block < rowBlocks; ++block) {
        Values row = fetch(product.getA(), step * rowBlocks + block, rowLanes, holder);
        for (auto [index, column] : llvm::enumerate(columns))
          for (auto [a, b] : llvm::zip(row, column))
            sums[2 * block + index] = create<thread::FmaOp>(a, b, sums[2 * block + index]);
      }
    }
  Values words;
  for (Value real : sums) {
    Value bits = bitcast(real, getIntegerType(32 * span));
    for (int64_t word = 0; word < span; ++word)
      words.push_back(
          span == 1 ? bits
                    : create<arith::TruncIOp>(getI32Type(), with<arith::ShRUIOp>(bits, 32 * word)));
  }
  return words;
}

std::optional<Substitutes::Values> Substitutes::product(thread::MmaOp product) {
  Type element = product.getElement();
  if (product.getMetadata())
    return std::nullopt;
  if (element.isF16())
    return productInPieces(product, 16, 8);
  // A sum that saturates halfway is another sum.
  if (element.isInteger() && (!product.getSaturate() || product.getB().size() == 1))
    return productInPieces(product, 8, 128 / element.getIntOrFloatBitWidth());
  if (element.isBF16() || element.isTF32() || element.isF64())
    return productByShuffles(product);
  return std::nullopt;
}

std::optional<Substitutes::Values> Substitutes::forWarps(Operation *op) {
  if (architecture >= 80)
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, std::optional<Values>>(op)
      .Case([&](thread::CopyAsyncOp copy) {
        copyAtOnce(copy);
        return Values();
      })
      .Case<NVVM::CpAsyncCommitGroupOp, NVVM::CpAsyncWaitGroupOp>([](auto) { return Values(); })
      .Case([&](thread::LoadOp load) {
        load.setPrefetch(std::min(load.getPrefetch(), 128U));
        return std::nullopt;
      })
      .Case([&](thread::ReduceOp reduce) { return Values{reduceByShuffles(reduce)}; })
      .Case([&](thread::MmaOp mma) { return product(mma); })
      .Default([](Operation *) { return std::nullopt; });
}

namespace {
struct SubstituteMissingPass : recompile::impl::SubstituteMissingBase<SubstituteMissingPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (op == getOperation())
        return;
      Substitutes substitutes(op, architecture);
      std::optional<Substitutes::Values> values = substitutes.forNumbers(op);
      values = values ? values : substitutes.forWarps(op);
      if (!values)
        return;
      op->replaceAllUsesWith(*values);
      op->erase();
    });
  }
};
} // namespace

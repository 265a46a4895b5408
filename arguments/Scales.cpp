// Kernels take the softmax's scale in many guises: as it is, times log2(e), or both. This follows
// the products on the way from the queries to the exponential, and from the maximum to the outputs.

#include "arguments/Arguments.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

namespace resass::arguments {
namespace {

/// A value as `factor * parameter * what`, leaving out whatever is added to it.
struct Monomial {
  /// Of two addends or two arms, the later kind is the one that matters. A Weight is 2 to the power
  /// of the monomial, on a Score.
  enum What : uint8_t { Unknown, One, Logarithm, Maximum, LogSumExp, Score, Weight };

  bool operator==(const Monomial &) const = default;

  What what = Unknown;
  double factor = 1;
  std::optional<uint32_t> parameter;
};

Monomial multiplied(Monomial one, Monomial other) {
  if (one.what < other.what)
    std::swap(one, other);
  bool isLinear = other.what == Monomial::One || other.what == Monomial::Score;
  if (!isLinear || one.what == Monomial::Weight || (one.parameter && other.parameter))
    return {};
  return {one.what, one.factor * other.factor, one.parameter ? one.parameter : other.parameter};
}

Monomial added(Monomial one, Monomial other) {
  if (one.what < other.what)
    std::swap(one, other);
  // A log-sum-exp may be in any base, which its logarithm tells.
  if (one.what == Monomial::Maximum && other.what == Monomial::Logarithm && !other.parameter)
    return {Monomial::LogSumExp, one.factor / other.factor, one.parameter};
  bool isKept = one.what == Monomial::Score || one.what == Monomial::Logarithm;
  return isKept && other.what != one.what ? one : Monomial();
}

/// One arm is usually a constant for what is masked or empty.
Monomial selected(Monomial one, Monomial other) {
  if (one.what < other.what)
    std::swap(one, other);
  return one == other || (one.what > Monomial::One && other.what <= Monomial::One) ? one
                                                                                   : Monomial();
}

class MonomialFinder {
public:
  Monomial operator()(mlir::Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    Monomial monomial = derive(value);
    return known[value] = monomial;
  }

private:
  Monomial derive(mlir::Value value) {
    namespace arith = mlir::arith;
    mlir::Operation *op = value.getDefiningOp();
    if (!op) {
      auto map = llvm::dyn_cast<tile::MapOp>(value.getParentBlock()->getParentOp());
      return map ? (*this)(map.getInputs()[llvm::cast<mlir::BlockArgument>(value).getArgNumber()])
                 : Monomial();
    }
    auto operand = [&](unsigned index) { return (*this)(op->getOperand(index)); };
    return llvm::TypeSwitch<mlir::Operation *, Monomial>(op)
        .Case([](tile::LoadOp) { return Monomial{Monomial::Score}; })
        .Case([](arith::ConstantOp number) {
          auto real = llvm::dyn_cast<mlir::FloatAttr>(number.getValue());
          return real ? Monomial{Monomial::One, real.getValueAsDouble()} : Monomial();
        })
        .Case([](arith::BitcastOp cast) {
          auto param = cast.getIn().getDefiningOp<thread::ParamOp>();
          return param ? Monomial{Monomial::One, 1, param.getOffset()} : Monomial();
        })
        .Case<tile::MapOp, tile::LoopOp>([&](auto parent) {
          unsigned index = llvm::cast<mlir::OpResult>(value).getResultNumber();
          return (*this)(parent.getBody()->getTerminator()->getOperand(index));
        })
        .Case<tile::MaskOp, tile::SplatOp, arith::TruncFOp, arith::ExtFOp, thread::ConvertOp>(
            [&](auto) { return operand(0); })
        .Case<tile::ContractOp, thread::MulOp>(
            [&](auto) { return multiplied(operand(0), operand(1)); })
        .Case([&](thread::FmaOp) { return added(multiplied(operand(0), operand(1)), operand(2)); })
        .Case([&](thread::AddOp) { return added(operand(0), operand(1)); })
        .Case([&](arith::NegFOp) { return multiplied(operand(0), {Monomial::One, -1}); })
        .Case([&](arith::SelectOp) { return selected(operand(1), operand(2)); })
        .Case([&](tile::ReduceOp reduce) {
          return ofScore(operand(0), reduce.getKind() == tile::Reduction::Max, Monomial::Maximum);
        })
        .Case([&](thread::ApproxOp call) {
          return call.getFunction() == thread::Function::Lg2
                     ? Monomial{Monomial::Logarithm}
                     : ofScore(operand(0), call.getFunction() == thread::Function::Ex2,
                               Monomial::Weight);
        })
        .Default([](mlir::Operation *) { return Monomial(); });
  }

  static Monomial ofScore(const Monomial &score, bool applies, Monomial::What what) {
    return applies && score.what == Monomial::Score ? Monomial{what, score.factor, score.parameter}
                                                    : Monomial();
  }

  llvm::DenseMap<mlir::Value, Monomial> known;
};

} // namespace

std::map<uint32_t, double> findScales(tile::KernelOp kernel, mlir::Value weights) {
  MonomialFinder monomialOf;
  std::map<uint32_t, double> scales;
  auto note = [&](mlir::Value value, Monomial::What wanted) {
    Monomial found = monomialOf(value);
    // Rounded as the kernel's own constants were, so that a plain scale comes out as 1.
    if (found.what == wanted && found.parameter && found.factor > 0)
      scales.emplace(*found.parameter, static_cast<float>(std::numbers::log2e / found.factor));
  };
  note(weights, Monomial::Weight);
  for (tile::StoreOp store : kernel.getOps<tile::StoreOp>())
    if (!scales.empty())
      note(store.getValue(), Monomial::LogSumExp);
  return scales;
}

} // namespace resass::arguments

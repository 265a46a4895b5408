#include "passes/recovery/emit/Scalars.h"

#include "dialects/support/Witness.h"
#include "dialects/tile/Tile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "passes/recovery/match/Agreement.h"
#include "passes/recovery/symbolic/Rewrite.h"

#include <bit>

using namespace resass;
using namespace resass::recovery;
using mlir::Type;
using mlir::Value;
namespace arith = mlir::arith;

void ScalarEmitter::enter(mlir::Block *block, llvm::ArrayRef<Argument> arguments) {
  region.setInsertionPointToEnd(block);
  local.clear();
  for (auto [argument, value] : llvm::zip_equal(arguments, block->getArguments()))
    local[{terms.argument(argument), Type()}] = value;
}

Type ScalarEmitter::halfType(HalfType type) {
  return type == HalfType::BF16 ? preamble.getBF16Type() : preamble.getF16Type();
}

template <typename Created, typename... Args>
Value ScalarEmitter::create(Expr term, Args &&...args) {
  mlir::OpBuilder &builder = term->uses & UsesArgument ? region : preamble;
  mlir::Location location =
      term->is(Op::Const) ? builder.getUnknownLoc() : witness(builder.getContext(), term->origin);
  return builder.create<Created>(location, std::forward<Args>(args)...);
}

Value ScalarEmitter::emit(Expr term, Type type) {
  return convert(prune(terms, term), type ? type : preamble.getIntegerType(term->width));
}

Value ScalarEmitter::convert(Expr term, Type type) {
  auto &cache = term->uses & UsesArgument ? local : uniform;
  if (Value known = cache.lookup({term, type}))
    return known;
  Value value;
  if (term->is(Op::Const)) {
    llvm::APInt bits(term->width, term->value);
    auto real = llvm::dyn_cast<mlir::FloatType>(type);
    value = create<arith::ConstantOp>(
        term, real ? mlir::TypedAttr(
                         preamble.getFloatAttr(type, llvm::APFloat(real.getFloatSemantics(), bits)))
                   : preamble.getIntegerAttr(type, bits));
  } else if (term->is(Op::Select)) {
    Value condition = convert(term->arg(0), preamble.getI1Type());
    Value chosen = convert(term->arg(1), type), other = convert(term->arg(2), type);
    value = create<arith::SelectOp>(term, condition, chosen, other);
  } else {
    value = valueOf(term);
    if (value.getType() != type)
      value = create<arith::BitcastOp>(term, type, value);
  }
  return cache[{term, type}] = value;
}

Value ScalarEmitter::valueOf(Expr term) {
  auto &cache = term->uses & UsesArgument ? local : uniform;
  if (Value known = cache.lookup({term, Type()}))
    return known;
  Value value = build(term);
  return cache[{term, Type()}] = value;
}

/// An upper word as a shift, in 32 bits where it only divides a size by a power of two.
Expr ScalarEmitter::spellUpperWord(Expr term) {
  const Poly &whole = algebra.congruent(term->arg(0));
  auto bits = static_cast<uint64_t>(whole.constant());
  for (const Poly::Part &part : whole.parts())
    bits |= part.coefficient;
  int common = std::min(std::countr_zero(bits), 31);
  Poly dividend = whole.constant() >> common;
  for (const Poly::Part &part : whole.parts())
    dividend += Poly(part.monomial, part.coefficient >> common);
  Expr word = algebra.toTerm(dividend);
  if (algebra.value(word) == dividend)
    return terms.binary(Op::AShr, word, terms.constant(std::min(32 - common, 31)));
  return terms.half(term->arg(0), 1);
}

Value ScalarEmitter::build(Expr term) {
  Type type = preamble.getIntegerType(term->width);
  terms.origin = term->origin;
  auto as = [&](Expr other) { return convert(other, preamble.getIntegerType(other->width)); };
  switch (term->op) {
  case Op::Param:
    return create<thread::ParamOp>(term, type, term->value);
  case Op::BlockId:
    return create<tile::BlockIdOp>(term, term->value);
  case Op::GridDim:
    return create<tile::GridDimOp>(term, term->value);
  case Op::High:
    return as(spellUpperWord(term));
  case Op::Abs:
    return as(terms.binary(Op::SMax, term->arg(0),
                           terms.binary(Op::Sub, terms.constant(0), term->arg(0))));
  case Op::FAbs:
    return as(terms.binary(Op::And, term->arg(0), terms.constant(INT32_MAX)));
  case Op::Load: {
    if (term->width != 32 || term->uses & UsesArgument)
      declineAt(term, "not-attention",
                "Besides queries, keys and values, only words that are the "
                "same for a whole head can be read.");
    Poly place = algebra.address(term->arg(0)) + static_cast<int64_t>(term->value);
    Value address = as(algebra.toTerm(place, 64)), enabled = as(term->arg(1));
    return create<tile::ScalarLoadOp>(term, address, enabled, as(terms.constant(0)));
  }
  default:
    break;
  }
  if (term->args().empty() || term->op >= Op::List)
    declineAt(term, "irregular-element",
              "A value that changes from step to step is used as a size.");
  return term->op < Op::FAdd ? buildInteger(term) : buildFloat(term);
}

Value ScalarEmitter::buildInteger(Expr term) {
  Type type = preamble.getIntegerType(term->width);
  auto operand = [&](Expr arg) { return convert(arg, preamble.getIntegerType(arg->width)); };
  Value a = operand(term->args().front()), b = operand(term->args().back());
  switch (term->op) {
  case Op::Add:
    return create<arith::AddIOp>(term, a, b);
  case Op::Sub:
    return create<arith::SubIOp>(term, a, b);
  case Op::Mul:
    return create<arith::MulIOp>(term, a, b);
  case Op::And:
    return create<arith::AndIOp>(term, a, b);
  case Op::Or:
    return create<arith::OrIOp>(term, a, b);
  case Op::Xor:
    return create<arith::XOrIOp>(term, a, b);
  case Op::Shl:
    return create<arith::ShLIOp>(term, a, b);
  case Op::LShr:
    return create<arith::ShRUIOp>(term, a, b);
  case Op::AShr:
    return create<arith::ShRSIOp>(term, a, b);
  case Op::SDiv:
    return create<arith::DivSIOp>(term, a, b);
  case Op::SMin:
    return create<arith::MinSIOp>(term, a, b);
  case Op::SMax:
    return create<arith::MaxSIOp>(term, a, b);
  case Op::UMin:
    return create<arith::MinUIOp>(term, a, b);
  case Op::UMax:
    return create<arith::MaxUIOp>(term, a, b);
  case Op::ZExt:
    return create<arith::ExtUIOp>(term, type, a);
  case Op::SExt:
    return create<arith::ExtSIOp>(term, type, a);
  case Op::Trunc:
    return create<arith::TruncIOp>(term, type, a);
  case Op::Pack: {
    // In plain arithmetic, which the host can evaluate too.
    auto widen = [&](unsigned i) { return terms.make(Op::ZExt, term->width, term->arg(i)); };
    Expr shift = terms.constant(term->width / 2, term->width);
    return operand(terms.binary(Op::Or, widen(0), terms.binary(Op::Shl, widen(1), shift)));
  }
  default:
    using enum arith::CmpIPredicate;
    return create<arith::CmpIOp>(term, term->is(Op::Eq) ? eq : term->is(Op::SLt) ? slt : ult, a, b);
  }
}

Value ScalarEmitter::buildFloat(Expr term) {
  Type f32 = preamble.getF32Type();
  Type operandType = term->is(Op::IToF)     ? preamble.getI32Type()
                     : term->is(Op::FWiden) ? halfType(term->variant<HalfType>())
                                            : f32;
  auto operands =
      llvm::map_to_vector(term->args(), [&](Expr arg) { return convert(arg, operandType); });
  Value a = operands.front(), b = operands.back();
  bool ftz = term->value & flushBit, isSigned = term->value & signedBit;
  switch (term->op) {
  case Op::FAdd:
    return create<thread::AddOp>(term, a, b, ftz);
  case Op::FMul:
    return create<thread::MulOp>(term, a, b, ftz);
  case Op::FFma:
    return create<thread::FmaOp>(term, a, operands[1], b, ftz);
  case Op::FMin:
    return create<thread::MinOp>(term, a, b, ftz);
  case Op::FMax:
    return create<thread::MaxOp>(term, a, b, ftz);
  case Op::FNeg:
    return create<arith::NegFOp>(term, a);
  case Op::FApprox:
    return create<thread::ApproxOp>(term, term->variant<thread::Function>(), a);
  case Op::FCmp:
    return create<thread::CompareOp>(term, term->variant<thread::Comparison>(), a, b, ftz);
  case Op::IToF:
    return create<thread::IntToFloatOp>(term, term->variant<thread::Rounding>(), a, isSigned);
  case Op::FToI:
    return create<thread::FloatToIntOp>(term, term->variant<thread::Rounding>(), a, isSigned, ftz);
  case Op::FNarrow:
    return create<arith::TruncFOp>(term, halfType(term->variant<HalfType>()), a);
  default:
    return create<arith::ExtFOp>(term, f32, a);
  }
}

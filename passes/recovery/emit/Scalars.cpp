#include "passes/recovery/emit/Scalars.h"

#include "dialects/support/Witness.h"
#include "dialects/tile/Tile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "passes/recovery/raise/Pages.h"
#include "passes/recovery/symbolic/Rewrite.h"

#include <bit>

using namespace resass;
using namespace resass::recovery;
using mlir::Type;
using mlir::Value;

void ScalarEmitter::enter(mlir::Block *block, llvm::ArrayRef<Argument> arguments) {
  region.setInsertionPointToEnd(block);
  local.clear();
  for (auto [argument, value] : llvm::zip_first(arguments, block->getArguments()))
    local[{terms.argument(argument, value.getType().getIntOrFloatBitWidth()), Type()}] = value;
}

Type ScalarEmitter::typeOf(Element type) {
  if (type >= Element::I8)
    return preamble.getIntegerType(bitsOf(type));
  return type == Element::F32    ? preamble.getF32Type()
         : type == Element::BF16 ? preamble.getBF16Type()
                                 : preamble.getF16Type();
}

template <typename Created, typename... Args>
Value ScalarEmitter::create(Expr term, Args &&...args) {
  mlir::OpBuilder &builder = term->uses & UsesArgument ? region : preamble;
  mlir::Location location = term->is(Opcode::Const) ? builder.getUnknownLoc()
                                                    : witness(builder.getContext(), term->origin);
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
  if (term->is(Opcode::Const)) {
    llvm::APInt bits(term->width, term->value);
    auto real = llvm::dyn_cast<mlir::FloatType>(type);
    value = create<mlir::arith::ConstantOp>(
        term, real ? mlir::TypedAttr(
                         preamble.getFloatAttr(type, llvm::APFloat(real.getFloatSemantics(), bits)))
                   : preamble.getIntegerAttr(type, bits));
  } else if (term->is(Opcode::Select)) {
    Value condition = convert(term->arg(0), preamble.getI1Type());
    Value chosen = convert(term->arg(1), type), other = convert(term->arg(2), type);
    value = create<mlir::arith::SelectOp>(term, condition, chosen, other);
  } else {
    value = valueOf(term);
    if (value.getType() != type)
      value = create<mlir::arith::BitcastOp>(term, type, value);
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
    return terms.binary(Opcode::AShr, word, terms.constant(std::min(32 - common, 31)));
  return terms.half(term->arg(0), 1);
}

Value ScalarEmitter::build(Expr term) {
  Type type = preamble.getIntegerType(term->width);
  terms.origin = term->origin;
  if (Pages::isLeftOver(term))
    declineAt(term, "irregular-address", "Pages serve for more than to find keys and values.");
  auto as = [&](Expr other) { return convert(other, preamble.getIntegerType(other->width)); };
  switch (term->op) {
  case Opcode::Param:
    return create<thread::ParamOp>(term, type, term->value);
  case Opcode::BlockId:
  case Opcode::GridDim: {
    const GridAxis *axis =
        std::ranges::find(grid, terms.leaf(Opcode::BlockId, term->value), &GridAxis::block);
    if (term->is(Opcode::BlockId))
      return create<tile::BlockIdOp>(term, grid.empty() ? term->value : axis - grid.begin());
    if (term->value == launchedAxis)
      return create<tile::GridDimOp>(term, 0);
    if (term->value == 0 && blocksAlongX)
      return as(blocksAlongX);
    return term->value < 3 ? create<tile::GridDimOp>(term, term->value) : as(axis->size);
  }
  case Opcode::Sealed:
    return as(terms.unsealed(term));
  case Opcode::SRem:
    return as(terms.binary(
        Opcode::Sub, term->arg(0),
        terms.binary(Opcode::Mul, terms.make(Opcode::SDiv, 32, term->args()), term->arg(1))));
  case Opcode::FFromByte: {
    Type format = term->value & wideExponentBit ? Type(preamble.getType<mlir::Float8E5M2Type>())
                                                : preamble.getType<mlir::Float8E4M3FNType>();
    return create<thread::ConvertOp>(term, preamble.getF16Type(), convert(term->arg(0), format),
                                     false, thread::Rounding::Nearest, thread::Clamp::None, false);
  }
  case Opcode::High:
    return as(spellUpperWord(term));
  case Opcode::Abs:
    return as(terms.binary(Opcode::SMax, term->arg(0),
                           terms.binary(Opcode::Sub, terms.constant(0), term->arg(0))));
  case Opcode::FAbs:
    return as(terms.binary(Opcode::And, term->arg(0),
                           terms.constant(llvm::maxIntN(term->width), term->width)));
  case Opcode::Load:
    return buildLoad(term);
  default:
    break;
  }
  if (term->args().empty() || term->op >= Opcode::List)
    declineAt(term, "irregular-element",
              "A value that changes from step to step is used as a size.");
  return term->op < Opcode::FAdd ? buildInteger(term) : buildFloat(term);
}

Value ScalarEmitter::buildLoad(Expr term) {
  if (term->uses & UsesArgument && !readsElements)
    declineAt(term, "irregular-address",
              "Outside the scores, only tiles and words that all rows share can be read.");
  auto as = [&](Expr other) { return convert(other, preamble.getIntegerType(other->width)); };
  Expr address =
      algebra.toTerm(algebra.address(term->arg(0)) + static_cast<int64_t>(term->value), 64);
  if (term->width == 32) {
    Value place = as(address), enabled = as(term->arg(1));
    return create<tile::ScalarLoadOp>(term, place, enabled, as(terms.constant(0)));
  }
  // A narrower value is taken from the aligned word that holds it.
  Value place = as(terms.binary(Opcode::And, address, terms.constant(-4, 64)));
  Expr byte = terms.binary(Opcode::And, terms.half(address, 0), terms.constant(3));
  Value shift = as(terms.binary(Opcode::Mul, byte, terms.constant(8))), enabled = as(term->arg(1));
  Value word = create<tile::ScalarLoadOp>(term, place, enabled, as(terms.constant(0)));
  return create<mlir::arith::TruncIOp>(term, preamble.getIntegerType(term->width),
                                       create<mlir::arith::ShRUIOp>(term, word, shift));
}

Value ScalarEmitter::buildInteger(Expr term) {
  Type type = preamble.getIntegerType(term->width);
  auto operand = [&](Expr arg) { return convert(arg, preamble.getIntegerType(arg->width)); };
  Value a = operand(term->args().front()), b = operand(term->args().back());
  switch (term->op) {
  case Opcode::Add:
    return create<mlir::arith::AddIOp>(term, a, b);
  case Opcode::Sub:
    return create<mlir::arith::SubIOp>(term, a, b);
  case Opcode::Mul:
    return create<mlir::arith::MulIOp>(term, a, b);
  case Opcode::And:
    return create<mlir::arith::AndIOp>(term, a, b);
  case Opcode::Or:
    return create<mlir::arith::OrIOp>(term, a, b);
  case Opcode::Xor:
    return create<mlir::arith::XOrIOp>(term, a, b);
  case Opcode::Shl:
    return create<mlir::arith::ShLIOp>(term, a, b);
  case Opcode::LShr:
    return create<mlir::arith::ShRUIOp>(term, a, b);
  case Opcode::AShr:
    return create<mlir::arith::ShRSIOp>(term, a, b);
  case Opcode::SDiv:
    return create<mlir::arith::DivSIOp>(term, a, b);
  case Opcode::SMin:
    return create<mlir::arith::MinSIOp>(term, a, b);
  case Opcode::SMax:
    return create<mlir::arith::MaxSIOp>(term, a, b);
  case Opcode::UMin:
    return create<mlir::arith::MinUIOp>(term, a, b);
  case Opcode::UMax:
    return create<mlir::arith::MaxUIOp>(term, a, b);
  case Opcode::ZExt:
    return create<mlir::arith::ExtUIOp>(term, type, a);
  case Opcode::SExt:
    return create<mlir::arith::ExtSIOp>(term, type, a);
  case Opcode::Trunc:
    return create<mlir::arith::TruncIOp>(term, type, a);
  case Opcode::Pack: {
    // In plain arithmetic, which the host can evaluate too.
    auto widen = [&](unsigned i) { return terms.make(Opcode::ZExt, term->width, term->arg(i)); };
    Expr shift = terms.constant(term->width / 2, term->width);
    return operand(terms.binary(Opcode::Or, widen(0), terms.binary(Opcode::Shl, widen(1), shift)));
  }
  default:
    using enum mlir::arith::CmpIPredicate;
    return create<mlir::arith::CmpIOp>(term,
                                       term->is(Opcode::Eq)    ? eq
                                       : term->is(Opcode::SLt) ? slt
                                                               : ult,
                                       a, b);
  }
}

Value ScalarEmitter::buildSubnormalPower(Expr term) {
  Expr x = term->arg(0);
  Expr isNormal = terms.make(Opcode::FCmp, 1, {x, terms.constant(leastExponent)},
                             unorderedAtLeast << variantShift);
  // A choice among factors isn't folded back into `term`.
  auto unlessNormal = [&](Expr value, Expr factor) {
    return terms.binary(Opcode::FMul, value,
                        terms.select(isNormal, terms.constant(floatOne), factor));
  };
  Expr root = terms.make(Opcode::FApprox, 32, unlessNormal(x, terms.constant(floatHalf)),
                         term->value & ~subnormalBit);
  return valueOf(unlessNormal(root, root));
}

Value ScalarEmitter::buildFloat(Expr term) {
  Type f32 = preamble.getF32Type();
  auto real = [&](unsigned width) {
    return width == 32 ? f32 : typeOf(term->value & brainBit ? Element::BF16 : Element::F16);
  };
  Type operandType = term->is(Opcode::IToF)     ? preamble.getIntegerType(term->arg(0)->width)
                     : term->is(Opcode::FWiden) ? typeOf(term->variant<Element>())
                                                : real(term->arg(0)->width);
  auto operands =
      llvm::map_to_vector(term->args(), [&](Expr arg) { return convert(arg, operandType); });
  Value a = operands.front(), b = operands.back();
  bool ftz = term->value & flushBit, isSigned = term->value & signedBit;
  auto rounding = term->variant<thread::Rounding>();
  auto clamp = term->value & saturateBit ? thread::Clamp::Saturate : thread::Clamp::None;
  switch (term->op) {
  case Opcode::FAdd:
  case Opcode::FFma:
  case Opcode::FOddSum:
    if (term->count == 2)
      return create<thread::AddOp>(term, a, b, ftz, rounding, clamp);
    return create<thread::FmaOp>(term, a, operands[1], b, ftz, rounding, clamp);
  case Opcode::FMul:
  case Opcode::FOddProduct:
    return create<thread::MulOp>(term, a, b, ftz, rounding, clamp);
  case Opcode::FRound:
    return create<thread::RoundOp>(term, rounding, a, ftz);
  case Opcode::FDivisionCheck:
    return create<thread::DivisionCheckOp>(term, a, b);
  case Opcode::FMin:
    return create<thread::MinOp>(term, a, b, ftz);
  case Opcode::FMax:
    return create<thread::MaxOp>(term, a, b, ftz);
  case Opcode::FNeg:
    return create<mlir::arith::NegFOp>(term, a);
  case Opcode::FApprox:
    if (term->value & subnormalBit)
      return buildSubnormalPower(term);
    return create<thread::ApproxOp>(term, term->variant<thread::Function>(), a);
  case Opcode::FCmp:
    return create<thread::CompareOp>(term, term->variant<thread::Comparison>(), a, b, ftz);
  case Opcode::IToF:
    return create<thread::IntToFloatOp>(term, real(term->width), rounding, a, isSigned);
  case Opcode::FToI:
    return create<thread::FloatToIntOp>(term, preamble.getIntegerType(term->width), rounding, a,
                                        isSigned, ftz);
  case Opcode::FNarrow:
    return create<mlir::arith::TruncFOp>(term, typeOf(term->variant<Element>()), a);
  default:
    return create<mlir::arith::ExtFOp>(term, f32, a);
  }
}

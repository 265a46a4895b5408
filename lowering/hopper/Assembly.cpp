#include "lowering/hopper/Assembly.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace resass::lowering;

Value resass::lowering::callNvvm(ImplicitLocOpBuilder &b, const Twine &name, Type result,
                                 ValueRange operands) {
  return b.create<LLVM::CallIntrinsicOp>(result, b.getStringAttr("llvm.nvvm." + name), operands)
      .getResult(0);
}

static std::string registerClass(Type type) {
  if (type.isF32())
    return "f";
  if (type.isInteger(1))
    return "b";
  if (type.isInteger(16))
    return "h";
  if (type.isF64())
    return "d";
  return type.isInteger(32) ? "r" : "l";
}

SmallVector<Value> Assembly::emit(ImplicitLocOpBuilder &b) const {
  SmallVector<std::string> constraints;
  for (Type type : results)
    constraints.push_back("=" + registerClass(type));
  for (size_t index = 0; index < tied.size(); ++index)
    constraints.push_back(std::to_string(index));
  for (Value input : inputs)
    constraints.push_back(registerClass(input.getType()));
  if (!pure)
    constraints.push_back("~{memory}");

  SmallVector<Type> returned(results);
  if (results.size() > 1)
    returned = {LLVM::LLVMStructType::getLiteral(b.getContext(), results)};
  SmallVector<Value> operands(tied);
  llvm::append_range(operands, inputs);
  auto call = b.create<LLVM::InlineAsmOp>(
      returned, operands, text, llvm::join(constraints, ","), /*has_side_effects=*/!pure,
      /*is_align_stack=*/false, LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
  if (results.size() <= 1)
    return call->getResults();
  return llvm::map_to_vector(llvm::seq<int64_t>(results.size()), [&](int64_t index) -> Value {
    return b.create<LLVM::ExtractValueOp>(call.getRes(), index);
  });
}

void resass::lowering::keepRolled(mlir::ImplicitLocOpBuilder &b) {
  Assembly{.text = R"(.pragma "nounroll";)"}.emit(b);
}

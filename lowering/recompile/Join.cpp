#include "lowering/recompile/Join.h"

#include "lowering/ptxas/Ptxas.h"
#include "lowering/recompile/Interface.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace resass;

namespace {
/// Every part declares all variables, in the same words. Each declaration is kept once.
class JoinedPtx {
public:
  void add(llvm::StringRef part) {
    std::string statement;
    int64_t depth = 0;
    for (llvm::StringRef line : llvm::split(part, '\n')) {
      line = line.split("//").first.rtrim();
      if (line.empty())
        continue;
      statement.append(line.data(), line.size()).push_back('\n');
      depth += line.count('{') - line.count('}');
      if (depth || (line.back() != ';' && line.back() != '}'))
        continue;
      if (line.back() == '}' || declarations.insert(statement).second)
        text += statement;
      statement.clear();
    }
  }

  std::string text;

private:
  llvm::StringSet<> declarations;
};
} // namespace

static bool isPtxName(llvm::StringRef name) {
  return !name.empty() && !llvm::isDigit(name.front()) && llvm::all_of(name, [](char letter) {
    return llvm::isAlnum(letter) || letter == '_' || letter == '$';
  });
}

static std::string stringVariable(const std::string &name, llvm::StringRef value) {
  std::string text = ".global .b8 " + name + "[] = {";
  for (uint8_t byte : value)
    text += std::to_string(byte) + ", ";
  return text + "0};\n";
}

/// A missing kernel fails only its launch, which many programs don't check. A failed assertion is
/// printed, and fails every later call too.
static std::string failingKernel(const Function &kernel, const std::string &cause) {
  std::vector<std::string> parameters;
  parameters.reserve(kernel.parameters.size());
  for (Function::Parameter parameter : kernel.parameters)
    parameters.push_back(
        llvm::formatv(".param .b8 p{0}[{1}]", parameters.size(), parameter.size).str());
  std::string stem = "$omitted" + std::to_string(kernel.section);
  constexpr const char *body = R"(.extern .func __assertfail(.param .b64 message, .param .b64 file,
  .param .b32 line, .param .b64 function, .param .b64 width);
.visible .entry {0}({1})
{{
  .reg .b32 index<6>; .reg .b64 text<3>; .reg .pred other;
  mov.u32 index0, %tid.x; mov.u32 index1, %tid.y; mov.u32 index2, %tid.z;
  mov.u32 index3, %ctaid.x; mov.u32 index4, %ctaid.y; mov.u32 index5, %ctaid.z;
  lop3.b32 index0, index0, index1, index2, 0xfe;
  lop3.b32 index3, index3, index4, index5, 0xfe;
  or.b32 index0, index0, index3;
  setp.ne.b32 other, index0, 0;
  @other ret;
  cvta.global.u64 text0, {2}$message;
  cvta.global.u64 text1, $omitted$file;
  cvta.global.u64 text2, {2}$name;
  call __assertfail, (text0, text1, 0, text2, 1);
  trap;
}
)";
  return stringVariable("$omitted$file", "resass port") +
         stringVariable(stem + "$name", kernel.name) +
         stringVariable(stem + "$message", "the kernel was not ported to this GPU: " + cause) +
         llvm::formatv(body, kernel.name, llvm::join(parameters, ", "), stem).str();
}

std::vector<uint8_t> recompile::join(const Cubin &cubin, std::span<const std::string_view> parts,
                                     const std::map<std::string, std::string> &omitted,
                                     const Options &options) {
  JoinedPtx ptx;
  for (std::string_view part : parts)
    ptx.add(part);
  std::vector<const Function *> kernels;
  for (const Function &function : cubin.functions) {
    auto found = omitted.find(function.name);
    if (function.isKernel && found == omitted.end())
      kernels.push_back(&function);
    else if (function.isKernel && isPtxName(function.name))
      ptx.add(failingKernel(function, found->second));
  }
  lowering::Assembled result = lowering::assemblePtx(options.ptxas, ptx.text, options.target);
  requireSameInterface(cubin, kernels, Cubin(result.cubin));
  for (const Function *kernel : kernels)
    if (std::cmp_greater(result.functions[kernel->name].registers, registersForLaunch(*kernel)))
      throw Decline("launch-abi", "ptxas gave " + kernel->name +
                                      " more registers than the original's blocks have room for.");
  return std::move(result.cubin);
}

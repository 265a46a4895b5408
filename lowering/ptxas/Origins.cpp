#include "lowering/ptxas/Origins.h"

#include "dialects/support/Witness.h"
#include "lifter/container/LineTable.h"
#include "lifter/flow/Code.h"
#include "lowering/ptxas/Ptxas.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

/// LLVM gives line 0 to what it merges, and line 1 stands for no witness.
static constexpr unsigned firstOriginLine = 2;

OriginTracer::OriginTracer(ModuleOp module) {
  MLIRContext *context = module.getContext();
  auto atLine = [&](unsigned line) -> Location {
    return FileLineColLoc::get(context, "origins", line, 0);
  };
  std::map<std::vector<uint32_t>, unsigned> lineOfSet{{{}, 1}};
  llvm::DenseMap<Location, unsigned> lineOfLocation;
  module.walk([&](Operation *op) {
    auto [known, isNew] = lineOfLocation.try_emplace(op->getLoc());
    if (isNew) {
      auto [set, isNewSet] =
          lineOfSet.try_emplace(witnessAddresses(op->getLoc()), firstOriginLine + origins.size());
      if (isNewSet)
        origins.push_back({set->first});
      known->second = set->second;
    }
    op->setLoc(atLine(op->getNumRegions() ? 1 : known->second));
  });
  module.walk([&](Block *block) {
    for (BlockArgument argument : block->getArguments())
      argument.setLoc(atLine(1));
  });
  PassManager manager(context);
  manager.enableVerifier(false);
  manager.addPass(
      LLVM::createDIScopeForLLVMFuncOpPass({LLVM::DIEmissionKind::DebugDirectivesOnly}));
  runOrThrow(context, [&] { return manager.run(module); });
}

/// The columns of the result, and whether the left operand is in registers.
static std::string productShape(StringRef columns, bool fromRegisters) {
  return columns.take_while(llvm::isDigit).str() + (fromRegisters ? "r" : "");
}

std::string OriginTracer::start(const std::string &ptxas, std::string ptx) {
  std::string plain, function;
  uint32_t current = 0;
  for (StringRef line : llvm::split(StringRef(ptx).rtrim('\n'), '\n')) {
    StringRef text = line.ltrim();
    if (text.consume_front(".loc\t1 ")) {
      text.consumeInteger(10, current);
      continue;
    }
    if (text.starts_with(".file\t") || text.starts_with(".section\t.debug") ||
        text.starts_with("$L__tmp") || text.starts_with("$L__func_"))
      continue;
    (plain += line) += '\n';
    if (text.contains(".entry "))
      function = text.split(".entry ").second.split('(').first;
    if (StringRef rest = text.split("wgmma.mma_async").second; !rest.empty())
      products[function][productShape(rest.split(".m64n").second, rest.count('{') > 1)].push_back(
          current);
  }
  traced = std::async(std::launch::async,
                      [ptxas, ptx = std::move(ptx)] { return assemblePtx(ptxas, ptx).cubin; });
  return plain;
}

/// ptxas gives a product no line. Those of one shape keep their order, and mostly share a line.
void OriginTracer::placeProducts(const Cubin &cubin, const Function &function, ProductLines known,
                                 std::vector<uint32_t> &lines) {
  std::map<std::string, std::vector<uint32_t>> found;
  isa::Arch arch = flow::archOf(cubin.architecture);
  isa::Instruction instruction;
  for (uint32_t i = 0; i < lines.size(); ++i)
    if (isa::decode(arch, flow::wordAt(function, i * instructionBytes), 0, instruction) &&
        instruction.mnemonic->name == "HGMMA")
      found[productShape(StringRef(instruction.modifiers.front()).split('x').second,
                         instruction.find("a")->reg.file == isa::RegisterFile::R)]
          .push_back(i);
  for (const auto &[shape, indices] : found) {
    std::vector<uint32_t> &inOrder = known[shape];
    if (inOrder.size() != indices.size())
      inOrder.assign(indices.size(),
                     !inOrder.empty() && llvm::all_equal(inOrder) ? +inOrder[0] : 0);
    for (auto [index, line] : llvm::zip(indices, inOrder))
      lines[index] = line;
  }
}

/// ptxas may order its code a little differently when it notes lines. Instructions with one opcode
/// are then taken to keep their order, if both builds have equally many.
static std::vector<uint32_t> carryLines(const Function &from, ArrayRef<uint32_t> lines,
                                        const Function &to) {
  auto byOpcode = [](const Function &function) {
    std::map<uint32_t, std::vector<uint32_t>> indices;
    for (uint32_t i = 0; i < function.instructionCount(); ++i)
      indices[llvm::support::endian::read16le(&function.code[size_t{i} * instructionBytes]) & 0xfff]
          .push_back(i);
    return indices;
  };
  std::vector<uint32_t> carried(to.instructionCount());
  auto sources = byOpcode(from);
  for (const auto &[opcode, targets] : byOpcode(to))
    if (sources[opcode].size() == targets.size())
      for (auto [source, target] : llvm::zip(sources[opcode], targets))
        carried[target] = source < lines.size() ? lines[source] : 0;
  return carried;
}

std::vector<Origin> OriginTracer::finish(const std::vector<uint8_t> &cubin) {
  std::vector<uint8_t> bytes = traced.get();
  Cubin published(cubin), withLines(bytes);
  LineTable table(withLines);
  for (const Function &function : published.functions) {
    auto twin = std::ranges::find(withLines.functions, function.name, &Function::name);
    if (twin == withLines.functions.end())
      continue;
    std::vector<uint32_t> lines = carryLines(*twin, table.functions[twin->section].lines, function);
    placeProducts(published, function, products[function.name], lines);
    for (auto [index, line] : llvm::enumerate(lines))
      if (line >= firstOriginLine && line - firstOriginLine < origins.size())
        origins[line - firstOriginLine].instructions[function.name].push_back(index *
                                                                              instructionBytes);
  }
  std::erase_if(origins, [](const Origin &origin) { return origin.instructions.empty(); });
  return std::move(origins);
}

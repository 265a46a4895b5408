#include "dialects/sass/Assemble.h"
#include "dialects/sass/Lift.h"
#include "dialects/sass/Text.h"
#include "lifter/flow/Listing.h"
#include "support/OutputFiles.h"
#include "tools/resass/Input.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace resass;
using namespace resass::cli;

static std::set<uint32_t> unawaitedReads(mlir::ModuleOp module) {
  std::set<uint32_t> addresses;
  module.walk([&](sass::InstructionOp op) {
    if (op->hasAttr(sass::attribute::unchecked))
      addresses.insert(op.getInstruction().address);
  });
  return addresses;
}

/// What changed is lifted, to check its waits and to count its registers.
static std::vector<uint8_t> assembleListing(mlir::MLIRContext &context, const Cubin &original,
                                            std::string_view listing) {
  if (!flow::isListing(listing))
    throw InputError("--original goes with the text of `resass disasm`, which this is not");
  flow::Patched patched = flow::applyListing(original, listing);
  for (uint32_t section : patched.sections) {
    Cubin cubin(patched.cubin);
    auto function = std::ranges::find(cubin.functions, section, &Function::section);
    mlir::OwningOpRef<mlir::ModuleOp> module = sass::liftImage(&context, cubin, &*function);
    std::set<uint32_t> excused = unawaitedReads(*sass::liftFunction(
        &context, original, original.functions[function - cubin.functions.begin()]));
    for (uint32_t address : unawaitedReads(*module))
      if (!excused.contains(address))
        throw InputError(
            "`" + flow::instructionText(flow::archOf(cubin.architecture), *function, address) +
            "` at 0x" + llvm::utohexstr(address, true) +
            " reads a register without waiting for its scoreboard");
    patched.cubin = sass::assemble(*module);
  }
  return std::move(patched.cubin);
}

namespace {
class Assemble : public Command {
public:
  void declare(Options &options) override {
    options.required("FILE", input.path, "What `lift` or `disasm` wrote; - is standard input");
    options.option("--original", original.path, "The cubin of which FILE is the edited `disasm`");
    options.required("-o,--output", output, "The cubin to write; - is standard output");
  }

  int run() override {
    input.checkOutput(output);
    original.checkOutput(output);
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    std::optional<Cubin> base;
    if (!original.path.empty())
      original.reading([&] { base.emplace(original.cubinBytes()); });
    std::vector<uint8_t> cubin = input.reading([&] {
      if (base)
        return assembleListing(context, *base, sass::plainText(input.bytes()));
      if (flow::isListing(sass::plainText(input.bytes())))
        throw InputError("this is the text of `disasm`; give its cubin with --original");
      return sass::assemble(*sass::parseModule(&context, input.bytes()));
    });
    writeFiles({{output, cubin}});
    return 0;
  }

private:
  Input input, original;
  std::string output;
};
} // namespace

std::unique_ptr<Command> cli::createAssemble() { return std::make_unique<Assemble>(); }

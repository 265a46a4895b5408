#include "lowering/recompile/Recompile.h"
#include "lowering/Compile.h"
#include "support/OutputFiles.h"
#include "tools/resass/Input.h"

using namespace resass;
using namespace resass::cli;

namespace {
class Recompile : public Command {
public:
  void declare(Options &options) override {
    input.declare(options);
    options.option("-o,--output", output, "The new cubin; with --emit, standard output by default");
    options.option("--target", target, "The new architecture; sm_90 by default");
    options.choice("--emit", form, forms, "Stop at per-thread MLIR, at LLVM's IR, or at PTX");
    options.option("--ptxas", ptxas,
                   "The assembler; by default $RESASS_PTXAS, the build's own, or the one on PATH");
  }

  int run() override {
    recompile::Options options{
        target, static_cast<recompile::Form>(llvm::find(forms, form) - forms.begin())};
    if (options.form == recompile::Form::Cubin) {
      if (output.empty())
        throw InputError("--output is required; see --help");
      options.ptxas = lowering::findPtxas(ptxas);
    }
    if (output.empty())
      output = "-";
    input.checkOutput(output);
    std::vector<uint8_t> result;
    if (input.query().kernel.empty())
      result = recompileImage(options);
    else
      result = input.withFunction([&](const Selection &selection) {
        return recompile::recompile(selection.cubin(), {&selection.function, 1}, options);
      });
    writeFiles({{output, result}});
    return 0;
  }

private:
  /// All kernels go into one cubin, because they may share variables.
  std::vector<uint8_t> recompileImage(const recompile::Options &options) {
    Selection selection = input.reading([&] { return input.library().selectImage(input.query()); });
    const Cubin &cubin = selection.cubin();
    std::vector<const Function *> kernels = recompile::kernelsOf(cubin);
    if (kernels.empty())
      throw Decline("not-a-kernel", "The image has no kernel.");
    try {
      return recompile::recompile(cubin, kernels, options);
    } catch (const Decline &) {
      // An address alone doesn't say which kernel it is in.
      for (const Function *kernel : kernels)
        try {
          recompile::recompile(cubin, {&kernel, 1}, options);
        } catch (Decline &decline) {
          flow::addInstructionText(cubin, *kernel, decline);
          if (kernels.size() > 1)
            std::fprintf(stderr, "resass: in %s:\n", kernel->name.c_str());
          throw;
        }
      throw;
    }
  }

  /// In the order of recompile::Form.
  const std::vector<std::string> forms = {"mlir", "llvm", "ptx", "cubin"};
  Input input;
  std::string output, ptxas, target = "sm_90", form = "cubin";
};
} // namespace

std::unique_ptr<Command> cli::createRecompile() { return std::make_unique<Recompile>(); }

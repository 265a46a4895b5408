#include "dialects/sass/Lift.h"
#include "passes/recovery/Recover.h"
#include "tools/resass/Input.h"

using namespace resass;
using namespace resass::cli;

namespace {
class Explain : public Command {
public:
  void declare(Options &options) override {
    input.declare(options);
    options.option("--threads", recovery.threads, "The original's block size, if not inferred");
    options.choice("--emit", form, {"text", "mlir"}, "Formulas, or the tile program");
  }

  int run() override {
    return input.withFunction([&](const Selection &selection) {
      mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
      auto module = sass::liftFunction(&context, selection.cubin(), *selection.function);
      recoverTileProgram(*module, recovery);
      if (form == "mlir")
        module->print(llvm::outs(), mlir::OpPrintingFlags().enableDebugInfo());
      else
        llvm::outs() << explain(*module->getOps<tile::KernelOp>().begin());
      return 0;
    });
  }

private:
  Input input;
  RecoverOptions recovery;
  std::string form = "text";
};
} // namespace

std::unique_ptr<Command> cli::createExplain() { return std::make_unique<Explain>(); }

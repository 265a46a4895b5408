#include "dialects/sass/Lift.h"
#include "dialects/sass/Text.h"
#include "support/OutputFiles.h"
#include "tools/resass/Input.h"

using namespace resass;
using namespace resass::cli;

namespace {
class Lift : public Command {
public:
  void declare(Options &options) override {
    input.declare(options);
    options.option("-o,--output", output, "The file to write; by default standard output");
    options.flag("--no-image", noImage,
                 "Leave out the rest of the cubin, which only `assemble` needs");
  }

  int run() override {
    input.checkOutput(output);
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    mlir::OwningOpRef<mlir::ModuleOp> module = input.reading([&] {
      const Library &library = input.library();
      Selection selection =
          noImage ? library.selectFunction(input.query()) : library.selectImage(input.query());
      return noImage ? sass::liftFunction(&context, selection.cubin(), *selection.function)
                     : sass::liftImage(&context, selection.cubin(), selection.function);
    });
    writeFiles({{output, asBytes(sass::printModule(*module))}});
    return 0;
  }

private:
  Input input;
  std::string output = "-";
  bool noImage = false;
};
} // namespace

std::unique_ptr<Command> cli::createLift() { return std::make_unique<Lift>(); }

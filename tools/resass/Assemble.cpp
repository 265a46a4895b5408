#include "dialects/sass/Assemble.h"
#include "dialects/sass/Text.h"
#include "support/InputFile.h"
#include "support/OutputFiles.h"
#include "tools/resass/Input.h"

using namespace resass;
using namespace resass::cli;

namespace {
class Assemble : public Command {
public:
  void declare(Options &options) override {
    options.required("FILE", input.path, "The IR that `lift` wrote; - is standard input");
    options.required("-o,--output", output, "The cubin to write; - is standard output");
  }

  int run() override {
    input.checkOutput(output);
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    std::vector<uint8_t> cubin = input.reading([&] {
      InputFile file(input.path);
      return sass::assemble(*sass::parseModule(&context, file.bytes()));
    });
    writeFiles({{output, cubin}});
    return 0;
  }

private:
  Input input;
  std::string output;
};
} // namespace

std::unique_ptr<Command> cli::createAssemble() { return std::make_unique<Assemble>(); }

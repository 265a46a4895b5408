#include "support/OutputFiles.h"
#include "tools/resass/Input.h"

using namespace resass;
using namespace resass::cli;

namespace {
class Extract : public Command {
public:
  void declare(Options &options) override {
    input.declare(options);
    options.required("-o,--output", output, "The cubin to write; - is standard output");
  }

  int run() override {
    Selection selection = input.reading([&] { return input.library().selectImage(input.query()); });
    input.checkOutput(output);
    writeFiles({{output, selection.cubin().bytes()}});
    return 0;
  }

private:
  Input input;
  std::string output;
};
} // namespace

std::unique_ptr<Command> cli::createExtract() { return std::make_unique<Extract>(); }

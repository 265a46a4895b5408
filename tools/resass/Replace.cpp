#include "port/Replace.h"
#include "support/OutputFiles.h"
#include "tools/resass/Input.h"

using namespace resass;
using namespace resass::cli;

namespace {
class Replace : public Command {
public:
  void declare(Options &options) override {
    input.declare(options);
    options.required("--with", edited.path, "The cubin that takes the place of one of its images");
    options.required("-o,--output", output, "The new file; - is standard output");
  }

  int run() override {
    input.checkOutput(output);
    edited.checkOutput(output);
    if (input.path == "-" && edited.path == "-")
      throw InputError("only one of FILE and --with can be standard input");
    Cubin cubin = edited.reading([&] { return Cubin(edited.cubinBytes()); });
    input.reading([&] { input.requireSingleFile(); });
    port::Replaced replaced =
        input.reading([&] { return port::replace(input.library(), input.query(), cubin); });
    writeFiles({{output, replaced.file, input.isExecutable()}});
    std::fprintf(stderr, "resass: replaced image %u\n", replaced.image);
    return 0;
  }

private:
  Input input, edited;
  std::string output;
};
} // namespace

std::unique_ptr<Command> cli::createReplace() { return std::make_unique<Replace>(); }

#include "lowering/choose/CostFit.h"
#include "support/Error.h"
#include "support/InputFile.h"
#include "tools/resass/Command.h"

#include <cstdio>

using namespace resass;
using namespace resass::cli;

namespace {
class FitCosts : public Command {
public:
  void declare(Options &options) override {
    options.required("TIMES", path, "A file that the tuner's `time` step wrote");
  }

  int run() override {
    InputFile file(path);
    std::string times(file.bytes().begin(), file.bytes().end());
    std::fputs(naming(path, [&] { return lowering::fitCosts(times); }).c_str(), stdout);
    return 0;
  }

private:
  std::string path;
};
} // namespace

std::unique_ptr<Command> cli::createFitCosts() { return std::make_unique<FitCosts>(); }

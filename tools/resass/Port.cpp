#include "port/Port.h"
#include "lifter/support/OutputFiles.h"
#include "lifter/support/Workers.h"
#include "lowering/Compile.h"
#include "port/Rewrite.h"
#include "tools/resass/Input.h"
#include "tools/resass/ProgressBar.h"

#include <filesystem>

using namespace resass;
using namespace resass::cli;

static void printOmissions(const port::Ported &ported) {
  std::map<std::string, size_t> counts;
  for (const auto &[image, omission] : ported.omissions) {
    ++counts[omission.cause];
    std::printf("not ported [%s]: %s%s\n  %s\n", omission.cause.c_str(),
                omission.kernel.empty() ? "a module" : omission.kernel.c_str(),
                image ? (" in image " + std::to_string(image)).c_str() : "",
                omission.message.c_str());
  }
  std::printf("kernels  outcome\n%7zu  ported\n", ported.kernels);
  for (const auto &[cause, count] : counts)
    std::printf("%7zu  not ported: %s\n", count, cause.c_str());
}

namespace {
class Port : public Command {
public:
  void declare(Options &options) override {
    input.declareFile(options);
    options.required("--target", target, "The GPU's architecture, such as sm_90 or sm_120");
    options.required("-o,--output", output, "The new file, of the same kind");
    options.option("-j,--jobs", jobs, "Jobs at a time; by default one for each core");
    options.option("--ptxas", ptxas,
                   "The assembler; by default $RESASS_PTXAS, resass's own, or the one on PATH");
  }

  int run() override {
    std::error_code ignored;
    if (output == "-" || std::filesystem::is_other(output, ignored))
      throw InputError("can't write " + output + ": a port is a regular file");
    input.checkOutput(output);
    recompile::parseTarget(target);
    ProgressBar bar("jobs");
    port::PortOptions options{{.target = target, .ptxas = lowering::findPtxas(ptxas)},
                              output + ".resass-port",
                              countJobs(jobs),
                              [&](size_t done, size_t total) { bar.update(done, total); }};
    Bytes file = input.reading([&] { return input.bytes(); });
    port::Modules modules = input.reading([&] { return port::Modules(file); });
    ClaimedFolder claim(options.folder, "port");
    port::Ported ported = port::port(file, modules, options);

    bool isWritten = ported.kernels || ported.omissions.empty();
    if (isWritten)
      writeFiles({{output, input.reading([&] { return port::rewrite(file, ported.splices); }),
                   input.isExecutable()}});
    bool hasFailed = std::ranges::any_of(
        ported.omissions, [](const auto &omission) { return omission.second.isFailure(); });
    if (!hasFailed)
      std::filesystem::remove_all(options.folder, ignored);

    if (!ported.splices.count() && ported.omissions.empty()) {
      std::printf("No port is needed: the file runs on %s %s. %s is a copy.\n", target.c_str(),
                  ported.ptxModules ? "through PTX, which the driver compiles" : "natively",
                  output.c_str());
      return 0;
    }
    printOmissions(ported);
    if (size_t kept = ported.nativeModules + ported.ptxModules)
      std::printf("%zu other module(s) already run on %s.\n", kept, target.c_str());
    if (!isWritten)
      std::printf("No kernel was ported, so %s was not written.\n", output.c_str());
    if (hasFailed)
      std::printf("Run the same command again to retry what failed.\n");
    return hasFailed ? 1 : ported.omissions.empty() ? 0 : 3;
  }

private:
  Input input;
  std::string output, target, ptxas;
  std::optional<unsigned> jobs;
};
} // namespace

std::unique_ptr<Command> cli::createPort() { return std::make_unique<Port>(); }

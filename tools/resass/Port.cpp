#include "port/Port.h"
#include "lowering/Compile.h"
#include "port/Rewrite.h"
#include "port/Wheel.h"
#include "support/OutputFiles.h"
#include "support/Workers.h"
#include "tools/resass/Input.h"
#include "tools/resass/ProgressBar.h"

#include <filesystem>

using namespace resass;
using namespace resass::cli;

namespace {
/// What became of the kernels, over all members of a wheel.
struct PortReport {
  void add(const std::string &member, const port::Ported &ported) {
    kernels += ported.kernels;
    nativeModules += ported.nativeModules;
    ptxModules += ported.ptxModules;
    for (const auto &[image, omission] : ported.omissions) {
      ++causes[omission.cause];
      hasFailed |= omission.isFailure();
      omissions += "not ported [" + omission.cause +
                   "]: " + (omission.kernel.empty() ? "a module" : omission.kernel) +
                   (image ? " in image " + std::to_string(image) : "") +
                   (member.empty() ? "" : " of " + member) + "\n  " + omission.message + "\n";
    }
  }

  void print(const std::string &target) const {
    std::printf("%skernels  outcome\n%7zu  ported\n", omissions.c_str(), kernels);
    for (const auto &[cause, count] : causes)
      std::printf("%7zu  not ported: %s\n", count, cause.c_str());
    if (size_t kept = nativeModules + ptxModules)
      std::printf("%zu other module(s) already run on %s.\n", kept, target.c_str());
    if (hasFailed)
      std::printf("Run the same command again to retry what failed.\n");
  }

  size_t kernels = 0, nativeModules = 0, ptxModules = 0;
  std::string omissions;
  std::map<std::string, size_t> causes;
  bool hasFailed = false;
};

class Port : public Command {
public:
  void declare(Options &options) override {
    options.required(
        "FILE", input.path,
        "A cubin, a fatbin, a host object, archive, library or executable, or a wheel");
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
    port::PortOptions options{{.target = target, .ptxas = lowering::findPtxas(ptxas)},
                              output + ".resass-port",
                              countJobs(jobs)};
    ClaimedFolder claim(options.folder, "port");
    std::optional<port::Blob> result = input.reading([&] {
      return port::visitCode(input.bytes(), std::bind_front(&Port::portFile, this, options));
    });

    bool isWritten = report.kernels || report.causes.empty();
    if (isWritten)
      writeFiles({{output, result ? Bytes(*result) : input.bytes(), input.isExecutable()}});
    if (!report.hasFailed)
      std::filesystem::remove_all(options.folder, ignored);
    if (!result && report.causes.empty())
      std::printf("No port is needed: the file runs on %s %s. %s is a copy.\n", target.c_str(),
                  report.ptxModules ? "through PTX, which the driver compiles" : "natively",
                  output.c_str());
    else
      report.print(target);
    if (!isWritten)
      std::printf("No kernel was ported, so %s was not written.\n", output.c_str());
    return report.hasFailed ? 1 : report.causes.empty() ? 0 : 3;
  }

private:
  std::optional<port::Blob> portFile(port::PortOptions options, const std::string &member,
                                     Bytes bytes, const port::Modules &modules) {
    ProgressBar bar("jobs");
    options.onProgress = [&](size_t done, size_t total) { bar.update(done, total); };
    options.isMember = !member.empty();
    if (options.isMember)
      std::fprintf(stderr, "%s\n", member.c_str());
    port::Ported ported = port::port(bytes, modules, options);
    report.add(member, ported);
    if (!ported.splices.count())
      return std::nullopt;
    return port::rewrite(bytes, ported.splices);
  }

  Input input;
  std::string output, target, ptxas;
  std::optional<unsigned> jobs;
  PortReport report;
};
} // namespace

std::unique_ptr<Command> cli::createPort() { return std::make_unique<Port>(); }

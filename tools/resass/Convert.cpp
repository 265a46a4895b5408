#include "publish/Destination.h"
#include "support/InputFile.h"
#include "support/OutputFiles.h"
#include "tools/resass/ConvertAll.h"
#include "llvm/ADT/StringExtras.h"

#include <filesystem>

using namespace resass;
using namespace resass::cli;

static void printEntries(const std::vector<lowering::EntrySummary> &entries) {
  std::printf("%-40s %5s %5s %7s %11s %10s %7s\n", "entry", "rows", "keys", "stages", "warpgroups",
              "registers", "shared");
  for (const lowering::EntrySummary &entry : entries)
    std::printf("%-40s %5d %5d %7d %11d %10d %7d\n", entry.symbol.c_str(), entry.tileRows,
                entry.tileKeys, entry.stages, entry.warpgroups, entry.registers, entry.sharedBytes);
}

static publish::Conversion convertOrAdvise(const Selection &selection,
                                           const publish::ConvertOptions &options) {
  try {
    return publish::convert(selection.cubin(), *selection.function, options);
  } catch (const Decline &decline) {
    // Recompiling needs a kernel whose every instruction has a meaning, too. Code for one GPU
    // alone, such as sm_90a, already runs there, and may have no form for any other.
    if (selection.cubin().architecture.specific || decline.cause.ends_with("-instruction") ||
        decline.cause == "not-a-kernel" || decline.cause == "function-pointer")
      throw;
    throw Decline(decline.cause, std::string(decline.what()) + "\n  " + recompileHint,
                  decline.address);
  }
}

namespace {
class Convert : public Command {
public:
  void declare(Options &options) override {
    input.declare(options);
    options.required(
        "-o,--output", output,
        "The new cubin. Its sidecar and receipt are written beside it. With --all, a folder");
    options.flag("--all", all,
                 "Convert every kernel that the other options match; run again to resume. FILE "
                 "may then be a folder of resass-exec --record");
    options.option("-j,--jobs", jobs,
                   "With --all, kernels at a time; by default one for each core");
    options.option("--threads", threads, "The original's block, as 128 or 32x4, if not inferred");
    options.option("--tile-rows", tileRows, "Build one entry point, with this many rows a tile");
    options.option("--tile-keys", tileKeys, "Keys in each step of the loop");
    options.option("--stages", stages, "Key tiles in flight");
    options.option("--warpgroups", warpgroups, "Math warpgroups, each of which takes 64 rows");
    options.flag("--strict", strict, "Keep the original's arithmetic on every element");
    options.option("--entries", entries, "Build these schedules, such as 64x128,128x176_lazy");
    options.option("--tuning", tuningPath, "Choose entry points by this file from scripts/tune");
    options.option("--ptxas", ptxas,
                   "The assembler; by default $RESASS_PTXAS, resass's own, or the one on PATH");
    options.option("--dump-ir", dumpFolder, "Keep the program after each stage in this folder");
  }

  int run() override {
    if (all)
      return runAll();
    if (jobs)
      throw InputError("--jobs needs --all");
    publish::Destination destination(output);
    for (const std::string &path : {destination.cubin, destination.sidecar, destination.receipt})
      input.checkOutput(path);
    publish::ConvertOptions options = convertOptions();

    return input.withFunction([&](const Selection &selection) {
      createDumpFolder();
      publish::Conversion conversion = convertOrAdvise(selection, options);
      destination.write(conversion);
      printEntries(conversion.entries);
      return 0;
    });
  }

private:
  int runAll() {
    if (!dumpFolder.empty())
      throw InputError("--dump-ir takes one kernel, not --all");
    if (output.empty() || output == "-")
      throw InputError("with --all, the output is a folder");
    return convertAll(input, {convertOptions(), output, countJobs(jobs)});
  }

  publish::ConvertOptions convertOptions() const {
    publish::ConvertOptions options{.recovery = recoveryFor(threads),
                                    .compilation = {.tileRows = tileRows,
                                                    .tileKeys = tileKeys,
                                                    .stages = stages,
                                                    .warpgroups = warpgroups,
                                                    .strict = strict,
                                                    .ptxas = lowering::findPtxas(ptxas)}};
    for (llvm::StringRef spelling : llvm::split(entries, ','))
      if (!entries.empty())
        options.compilation.entries.push_back(lowering::parseSchedule(spelling));
    if (!tuningPath.empty()) {
      InputFile file(tuningPath);
      options.compilation.tuning.emplace(file.bytes().begin(), file.bytes().end());
    }
    lowering::checkOptions(options.compilation);
    // Stages are written as they come, since they matter most when a later one declines.
    if (!dumpFolder.empty())
      options.compilation.dump = [this](const std::string &name, const std::string &text) {
        std::string path = std::filesystem::path(dumpFolder) / name;
        input.checkOutput(path);
        writeFiles({{path, asBytes(text)}});
      };
    return options;
  }

  void createDumpFolder() const {
    std::error_code error;
    if (!dumpFolder.empty())
      std::filesystem::create_directories(dumpFolder, error);
    if (error)
      throw InputError("can't create " + dumpFolder + ": " + error.message());
  }

  Input input;
  std::string output, ptxas, dumpFolder, entries, tuningPath;
  std::string threads;
  std::optional<unsigned> tileRows, tileKeys, stages, warpgroups, jobs;
  bool all = false, strict = false;
};
} // namespace

std::unique_ptr<Command> cli::createConvert() { return std::make_unique<Convert>(); }

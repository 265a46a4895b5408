// `--use`: launches a kernel's conversion in its place, or says why not.

#include "runtime/exec/Catalog.h"
#include "runtime/exec/interposer/Check.h"
#include "runtime/exec/interposer/Process.h"
#include "runtime/exec/interposer/Registry.h"
#include "runtime/exec/interposer/Suspect.h"

using namespace resass;
using namespace resass::exec;

namespace {

/// Conversions run on Hopper alone, so a kernel is known by its code for Hopper.
constexpr unsigned hopperSm = 90;
constexpr const char *unusableReason = "its conversion can't be used";

const Catalog &catalog() {
  static const Catalog *const read = [] {
    auto *found = new Catalog;
    if (!settings().useFolder.empty())
      shielded([&] { *found = Catalog(settings().useFolder); });
    for (const std::string &problem : found->problems)
      warn(problem);
    return found;
  }();
  return *read;
}

/// A conversion in the contexts that have needed it. It stays loaded, since graphs may hold it.
class LoadedConversion {
public:
  static LoadedConversion &of(const Conversion &conversion) {
    static std::mutex &guard = *new std::mutex;
    static auto &all = *new std::map<const Conversion *, LoadedConversion>;
    std::lock_guard lock(guard);
    return all.try_emplace(&conversion, conversion).first->second;
  }

  explicit LoadedConversion(const Conversion &conversion) : conversion(conversion) {
    if (settings().checks && conversion.isWhole)
      shielded([&] { checker.emplace(conversion.readArguments()); });
  }

  struct InContext {
    const ResassKernel *kernel = nullptr;
    const char *whyNot = unusableReason;
  };

  /// Loading is tried once in each context.
  InContext in(const StreamContext &context) {
    uint64_t id = context.id();
    std::lock_guard lock(mutex);
    auto [found, isNew] = loaded.try_emplace(id);
    if (isNew && context.sm() != hopperSm)
      found->second.whyNot = "the GPU is not Hopper";
    else if (isNew && conversion.isWhole)
      shielded([&] { found->second.kernel = load(); });
    return found->second;
  }

  const Conversion &conversion;
  std::optional<Checker> checker;
  std::atomic<bool> hasDiffered = false;

private:
  const ResassKernel *load() const {
    std::string cubin = conversion.readCubin();
    try {
      OutsideCapture outside;
      return new ResassKernel(conversion.sidecar, cubin);
    } catch (const std::runtime_error &error) {
      throw InputError("can't load " + conversion.cubinPath + ": " + error.what());
    }
  }

  std::mutex mutex;
  std::map<uint64_t, InContext> loaded;
};

class Unconverted : public Handler {
public:
  Unconverted(const Kernel &kernel, const std::string &reason)
      : tally(ledger().open({Outcome::Unconverted, kernel.symbol, reason})) {}

  CUresult launch(Launch &launch) override {
    tally.count();
    return launch.runOriginal();
  }

private:
  Tally &tally;
};

/// For a kernel that the folder was meant to serve.
class Expected : public Handler {
protected:
  explicit Expected(const Kernel &kernel) : kernel(kernel) {}

  void count(Outcome outcome, std::string_view reason = {}) {
    std::lock_guard lock(mutex);
    auto found = std::ranges::find_if(
        tallies, [&](const Row &row) { return row.outcome == outcome && row.reason == reason; });
    if (found == tallies.end()) {
      std::string text(reason);
      found =
          tallies.insert(found, {outcome, text, &ledger().open({outcome, kernel.symbol, text})});
    }
    found->tally->count();
  }

  CUresult fallBack(Launch &launch, std::string_view reason) {
    count(Outcome::FellBack, reason);
    if (!settings().require)
      return launch.runOriginal();
    ledger().markFailed();
    ledger().sayOnce("error", "a launch fails under --require: " + std::string(reason));
    return CUDA_ERROR_NOT_PERMITTED;
  }

  const Kernel &kernel;

private:
  struct Row {
    Outcome outcome;
    std::string reason;
    Tally *tally;
  };

  std::mutex mutex;
  std::vector<Row> tallies;
};

class Namesake : public Expected {
public:
  Namesake(const Kernel &kernel, std::string reason)
      : Expected(kernel), reason(std::move(reason)) {}
  CUresult launch(Launch &launch) override { return fallBack(launch, reason); }

private:
  std::string reason;
};

class Replacer : public Expected {
public:
  Replacer(const Kernel &kernel, const Function &original, const Conversion &conversion)
      : Expected(kernel), layout(original.parameters), loaded(LoadedConversion::of(conversion)),
        suspect(conversion.sidecar) {}

  bool replacesNodes() const override { return true; }

  CUresult launch(Launch &launch) override try {
    if (!launch.setNode && (launch.isNode || isCapturing(launch.stream)))
      return keepInGraph(launch);
    if (launch.obstacle)
      return fallBack(launch, launch.obstacle);
    if (loaded.hasDiffered)
      return fallBack(launch, "its conversion failed a check");
    auto params = launch.gatherParams(layout, loaded.conversion.sidecar.original.paramBytes);
    if (!params)
      return fallBack(launch, "the launch lacks parameters");
    if (const std::string *refusal =
            suspect.refuses({launch.shape.grid, launch.shape.block, *params}))
      return fallBack(launch, *refusal);
    StreamContext context(launch.stream);
    auto [converted, whyNot] = loaded.in(context);
    if (!converted)
      return fallBack(launch, whyNot);
    if (const char *obstacle = obstacleIn(functionInContext(launch)))
      return fallBack(launch, obstacle);
    ResassLaunch same{
        .params = params->data(), .paramBytes = params->size(), .stream = launch.stream};
    std::ranges::copy(launch.shape.grid, same.grid);
    std::ranges::copy(launch.shape.block, same.block);
    return settings().checks ? checkOrReplace(launch, *converted, same)
                             : replace(launch, *converted, same);
  } catch (const runtime::DriverError &error) {
    return launch.result ? *launch.result : fallBack(launch, error.what());
  }

private:
  CUfunction functionInContext(const Launch &launch) const {
    CUfunction function = launch.function;
    if (function == kernel.contextless)
      RESASS_DRIVER_CALL(cuKernelGetFunction, &function, reinterpret_cast<CUkernel>(function));
    return function;
  }

  /// The program may read and edit its graph, so only an executable one gets the conversion.
  CUresult keepInGraph(Launch &launch) {
    CUresult result = launch.runOriginal();
    // The node may name the kernel by a function that the program never asked for.
    if (result == CUDA_SUCCESS && launch.function == kernel.contextless) {
      StreamContext context(launch.stream);
      Registry::instance().addFunctionOf(launch.function, functionInContext(launch));
    }
    return result;
  }

  CUresult fallBackAsRefused(Launch &launch) {
    suspect.note(resass_last_error());
    return fallBack(launch, resass_last_error());
  }

  CUresult replace(Launch &launch, const ResassKernel &converted, const ResassLaunch &same) {
    if (launch.setNode ? converted.launchAsNode(same, launch.setNode)
                       : converted.launch(same, std::nullopt))
      return fallBackAsRefused(launch);
    count(Outcome::Replaced);
    return CUDA_SUCCESS;
  }

  CUresult checkOrReplace(Launch &launch, const ResassKernel &converted, const ResassLaunch &same) {
    if (!loaded.checker)
      return fallBack(launch, "its conversion can't be checked without its receipt");
    if (unsigned entry = 0; converted.selectEntry(same, entry) != RESASS_OK)
      return fallBackAsRefused(launch);
    if (launch.setNode || !loaded.checker->claim(same, settings().checks))
      return replace(launch, converted, same);
    std::optional<std::string> difference;
    try {
      difference = loaded.checker->compare(converted, same, launch);
    } catch (const std::runtime_error &error) {
      std::string reason = std::string("the launch couldn't be checked: ") + error.what();
      if (!launch.result)
        return fallBack(launch, reason);
      // Most likely one of the two kernels has faulted.
      count(Outcome::FellBack, reason);
      ledger().markFailed();
      return *launch.result;
    }
    count(difference ? Outcome::Differed : Outcome::Agreed);
    if (difference) {
      loaded.hasDiffered = true;
      ledger().markFailed();
      ledger().sayOnce("error",
                       loaded.conversion.cubinPath + " differs from its original: " + *difference);
    }
    return CUDA_SUCCESS;
  }

  const std::vector<Function::Parameter> layout;
  LoadedConversion &loaded;
  Suspect suspect;
};

} // namespace

std::unique_ptr<Handler> exec::makeReplacer(const Kernel &kernel) {
  const Conversion *namesake = catalog().findNamesake(kernel.symbol);
  try {
    uint32_t paramBytes = kernel.code().paramBytes(kernel.symbol, hopperSm);
    if (catalog().hasParamBytes(paramBytes)) {
      std::string hash = kernel.code().codeSha256(kernel.symbol, hopperSm);
      if (const Conversion *found = catalog().find(hash, paramBytes))
        return std::make_unique<Replacer>(
            kernel, *kernel.code().unpack(kernel.symbol, hopperSm).function, *found);
    }
  } catch (const Code::Unknown &unknown) {
    if (namesake)
      return std::make_unique<Namesake>(kernel, unknown.what());
    return std::make_unique<Unconverted>(kernel, unknown.what());
  }
  if (!namesake)
    return std::make_unique<Unconverted>(kernel, "no conversion");
  warn(namesake->cubinPath + " is stale: the program's kernel of that name has other code. "
                             "Record and convert again");
  return std::make_unique<Namesake>(kernel, "its conversion is of other code");
}

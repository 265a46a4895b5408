// Launches a kernel's conversion in its place, or says why not.

#include "runtime/exec/interposer/Check.h"
#include "runtime/exec/interposer/Handlers.h"
#include "runtime/exec/interposer/Meter.h"
#include "runtime/exec/interposer/Process.h"
#include "runtime/exec/interposer/Registry.h"
#include "runtime/exec/interposer/Suspect.h"

using namespace resass;
using namespace resass::exec;

namespace {

constexpr const char *unusableReason = "its conversion can't be used";

/// A conversion in the contexts that have needed it. It stays loaded, since graphs may hold it.
class LoadedConversion {
public:
  static LoadedConversion &of(const Conversion &conversion) {
    static std::mutex &guard = *new std::mutex;
    static auto &all = *new std::map<std::string, LoadedConversion>;
    std::lock_guard lock(guard);
    return all.try_emplace(conversion.cubinPath, conversion).first->second;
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
      found->second.whyNot = notHopperReason;
    else if (isNew && conversion.isWhole)
      shielded([&] { found->second.kernel = load(); });
    return found->second;
  }

  const Conversion conversion;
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
  Unconverted(const Kernel &kernel, std::string_view reason)
      : sampler(kernel, {Outcome::Unconverted, kernel.symbol, std::string(reason)}) {}

  CUresult launch(Launch &launch) override { return sampler.runOriginal(launch); }

private:
  Sampler sampler;
};

/// For a kernel that a conversion was meant to serve.
class Expected : public Handler {
protected:
  Expected(const Kernel &kernel, Label label) : kernel(kernel), meter(kernel, std::move(label)) {}

  /// For a launch that isn't timed.
  void count(const Launch &launch, Outcome outcome, std::string_view reason = {}) {
    meter.of(outcome, reason, launch.shape).tally.count();
  }

  CUresult fallBack(Launch &launch, std::string_view reason) {
    if (!settings().require)
      return meter.of(Outcome::FellBack, reason, launch.shape).runOriginal(launch);
    count(launch, Outcome::FellBack, reason);
    ledger().markFailed();
    ledger().sayOnce("error", "a launch fails under --require: " + std::string(reason));
    return CUDA_ERROR_NOT_PERMITTED;
  }

  const Kernel &kernel;
  Meter meter;
};

class Fallback : public Expected {
public:
  Fallback(const Kernel &kernel, std::string reason)
      : Expected(kernel, {.symbol = kernel.symbol}), reason(std::move(reason)) {}
  CUresult launch(Launch &launch) override { return fallBack(launch, reason); }

private:
  std::string reason;
};

class Replacer : public Expected {
public:
  Replacer(const Kernel &kernel, const Conversion &conversion, const std::string &key)
      : Expected(kernel, {.symbol = kernel.symbol,
                          .codeSha256 = conversion.sidecar.original.codeSha256,
                          .key = key}),
        layout(kernel.code().unpack(kernel.symbol, hopperSm).function->parameters),
        loaded(LoadedConversion::of(conversion)), suspect(loaded.conversion.sidecar) {}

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
    if (const char *obstacle = obstacleIn(kernel.functionOf(launch)))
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
  /// The program may read and edit its graph, so only an executable one gets the conversion.
  CUresult keepInGraph(Launch &launch) {
    CUresult result = launch.runOriginal();
    // The node may name the kernel by a function that the program never asked for.
    if (result == CUDA_SUCCESS && launch.function == kernel.contextless) {
      StreamContext context(launch.stream);
      Registry::instance().addFunctionOf(launch.function, kernel.functionOf(launch));
    }
    return result;
  }

  CUresult fallBackAsRefused(Launch &launch) {
    suspect.note(resass_last_error());
    return fallBack(launch, resass_last_error());
  }

  /// `unchecked` says why `--check` passes the launch by.
  CUresult replace(Launch &launch, const ResassKernel &converted, const ResassLaunch &same,
                   std::string_view unchecked = {}) {
    auto enqueue = [&] {
      ResassStatus status = launch.setNode ? converted.launchAsNode(same, launch.setNode)
                                           : converted.launch(same, std::nullopt);
      return status == RESASS_OK ? CUDA_SUCCESS : CUDA_ERROR_NOT_PERMITTED;
    };
    if (meter.of(Outcome::Replaced, unchecked, launch.shape).run(launch, std::cref(enqueue)))
      return fallBackAsRefused(launch);
    return CUDA_SUCCESS;
  }

  CUresult checkOrReplace(Launch &launch, const ResassKernel &converted, const ResassLaunch &same) {
    if (!loaded.checker)
      return fallBack(launch, "--check needs a receipt that says where the outputs are");
    if (unsigned entry = 0; converted.selectEntry(same, entry) != RESASS_OK)
      return fallBackAsRefused(launch);
    if (launch.setNode)
      return replace(launch, converted, same, "it is in a graph");
    if (!loaded.checker->claim(same, settings().checks))
      return replace(launch, converted, same);
    std::optional<std::string> difference;
    try {
      difference = loaded.checker->compare(converted, same, launch);
    } catch (const std::runtime_error &error) {
      std::string reason = std::string("the launch couldn't be checked: ") + error.what();
      if (!launch.result)
        return fallBack(launch, reason);
      // Most likely one of the two kernels has faulted.
      count(launch, Outcome::FellBack, reason);
      ledger().markFailed();
      return *launch.result;
    }
    count(launch, difference ? Outcome::Differed : Outcome::Agreed);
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

std::unique_ptr<Handler> exec::makeUnconverted(const Kernel &kernel, std::string_view reason) {
  return std::make_unique<Unconverted>(kernel, reason);
}

std::unique_ptr<Handler> exec::makeFallback(const Kernel &kernel, std::string reason) {
  return std::make_unique<Fallback>(kernel, std::move(reason));
}

std::unique_ptr<Handler> exec::makeReplacer(const Kernel &kernel, const Conversion &conversion,
                                            const std::string &key) {
  return std::make_unique<Replacer>(kernel, conversion, key);
}

// The default: finds a kernel's conversion in the cache. Until there is one, it offers the kernel
// to resass-exec, which converts those that take time.

#include "runtime/exec/CachedConversion.h"
#include "runtime/exec/Reasons.h"
#include "runtime/exec/interposer/Determinism.h"
#include "runtime/exec/interposer/Handlers.h"
#include "runtime/exec/interposer/Meter.h"
#include "runtime/exec/interposer/Process.h"
#include "runtime/exec/interposer/Registry.h"
#include "support/Sha256.h"

using namespace resass;
using namespace resass::exec;

/// What the launch alone shows. It spares reading the images of most of a program's kernels.
static const char *whyNoCandidate(const Kernel &kernel, const Launch &launch) {
  constexpr uint32_t smallestTiles = 4 << 10, warp = 32;
  StreamContext context(launch.stream);
  if (context.sm() != hopperSm)
    return notHopperReason;
  int declared = 0;
  RESASS_DRIVER_CALL(cuFuncGetAttribute, &declared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                     kernel.functionOf(launch));
  if (launch.shape.sharedBytes + declared < smallestTiles)
    return "it keeps no tiles in shared memory";
  auto [x, y, z] = launch.shape.block;
  return z != 1 || x * y % warp ? "its block isn't whole warps on two axes" : nullptr;
}

namespace {

class CacheUser : public Handler {
public:
  explicit CacheUser(const Kernel &kernel) : kernel(kernel) {}

  bool replacesNodes() const override {
    Handler *handler = settled;
    return handler && handler->replacesNodes();
  }

  CUresult launch(Launch &launch) override {
    if (!settled && !hasNoNews()) {
      try {
        decide(launch);
      } catch (const runtime::DriverError &) {
        // The program's launch will most likely fail too, with the error that the program expects.
        return launch.runOriginal();
      }
    }
    if (Handler *handler = settled)
      return handler->launch(launch);
    // Nothing tells how often a graph runs, so resass-exec converts whatever goes into one.
    launch.isNode = launch.isNode || isCapturing(launch.stream);
    return meter->of(Outcome::Awaited, isHeldBack ? reasons::deterministic : "", launch.shape)
        .runOriginal(launch);
  }

  Prospect foresee(const Launch &launch) override {
    decide(launch);
    if (Handler *handler = settled)
      return handler->foresee(launch);
    meter->of(Outcome::Wanted, "", {}).tally.count();
    return {.isAwaited = true,
            .reason = std::string(isHeldBack ? reasons::deterministic : reasons::notReady)};
  }

private:
  static constexpr uint64_t never = UINT64_MAX;

  bool hasNoNews() const { return lookedAt == ledger().announcements(); }

  void decide(const Launch &launch) {
    std::lock_guard lock(mutex);
    if (settled || hasNoNews())
      return;
    uint64_t announcements = ledger().announcements();
    try {
      owned = lookedAt == never ? firstLook(launch) : laterLook();
    } catch (const Code::Unknown &unknown) {
      owned = makeUnconverted(kernel, unknown.what());
    }
    settled = owned.get();
    lookedAt = announcements;
  }

  /// These three return null while the kernel waits for a conversion.
  std::unique_ptr<Handler> firstLook(const Launch &launch) {
    Code &code = kernel.code();
    if (const char *reason = whyNoCandidate(kernel, launch))
      return makeUnconverted(kernel, reason);
    auto [image, function] = code.unpack(kernel.symbol, hopperSm);
    std::string hash = sha256(function->code);
    key = CachedConversion::keyOf(*function, launch.shape.block);
    meter.emplace(kernel, Label{.symbol = kernel.symbol, .codeSha256 = hash, .key = key});
    if (auto found = CachedConversion::find(cache, key))
      return take(*found, found->entry.made >= ledger().start());
    if (ledger().isFirstWith(key))
      ledger().offer({key, kernel.symbol, launch.shape.block, image->cubin.bytes()});
    return nullptr;
  }

  std::unique_ptr<Handler> laterLook() {
    auto found = CachedConversion::find(cache, key);
    return found ? take(*found, /*isNew=*/true) : nullptr;
  }

  /// Whether a conversion that is new in this run is there in time for a launch is up to chance.
  std::unique_ptr<Handler> take(const CachedConversion &found, bool isNew) {
    if (!found.conversion)
      return makeUnconverted(kernel, found.entry.problem);
    if (isNew && programWantsDeterminism()) {
      isHeldBack = true;
      return nullptr;
    }
    return makeReplacer(kernel, *found.conversion, key);
  }

  const Kernel &kernel;
  const Cache cache{settings().cacheFolder};
  std::mutex mutex;
  std::string key;
  std::optional<Meter> meter;
  std::unique_ptr<Handler> owned;
  std::atomic<Handler *> settled = nullptr;
  /// The ledger's announcements at the last look into the cache.
  std::atomic<uint64_t> lookedAt = never;
  std::atomic<bool> isHeldBack = false;
};

} // namespace

std::unique_ptr<Handler> exec::makeCacheUser(const Kernel &kernel) {
  return std::make_unique<CacheUser>(kernel);
}

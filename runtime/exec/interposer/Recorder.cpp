// `--record`: saves a kernel's image, and counts and times its launches by shape.

#include "runtime/exec/Recording.h"
#include "runtime/exec/interposer/Process.h"
#include "runtime/exec/interposer/Registry.h"
#include "runtime/exec/interposer/Timer.h"
#include "support/OutputFiles.h"
#include "support/Sha256.h"

using namespace resass;
using namespace resass::exec;

static std::string saveImage(const Cubin &image) {
  std::string hash = sha256(image.bytes());
  writeFiles({{Recording::imagePath(settings().recordFolder, hash), image.bytes()}});
  return hash;
}

namespace {

class Recorder : public Handler {
public:
  explicit Recorder(const Kernel &kernel) : kernel(kernel) {}

  CUresult launch(Launch &launch) override {
    std::optional<StreamContext> context;
    try {
      context.emplace(launch.stream);
    } catch (const runtime::DriverError &) {
      // The program's launch will most likely fail too, with the error that the program expects.
      return launch.runOriginal();
    }
    auto [tally, isFirst] = tallyFor(context->sm(), launch.shape);
    bool isTimed = !launch.isNode && !isCapturing(launch.stream);
    if (isFirst && isTimed)
      finishLoading(launch.function);
    CUresult result = isTimed ? Timer::time(launch, *context, tally) : launch.runOriginal();
    if (result == CUDA_SUCCESS)
      tally.count();
    return result;
  }

private:
  struct Variant {
    Label label;
    std::map<Shape, Tally *> tallies;
  };

  /// Lazy loading happens in a kernel's first launch, and would count as its time.
  void finishLoading(CUfunction function) const {
    OutsideCapture outside;
    // Asking for a CUkernel's function loads it. A CUfunction is loaded when it is handed out.
    if (function && function == kernel.contextless)
      RESASS_DRIVER_FUNCTION(cuKernelGetFunction)(&function, reinterpret_cast<CUkernel>(function));
  }

  Label identify(unsigned sm) const {
    Label label{Outcome::Recorded, kernel.symbol};
    try {
      label.imageSha256 = kernel.code().saveOnce(kernel.symbol, sm, saveImage);
      label.codeSha256 = kernel.code().codeSha256(kernel.symbol, sm);
    } catch (const Code::Unknown &unknown) {
      label.reason = unknown.what();
    } catch (const InputError &error) {
      warn(error.what());
      label.reason = "its image couldn't be saved";
    }
    return label;
  }

  std::pair<Tally &, bool> tallyFor(unsigned sm, Shape shape) {
    constexpr size_t mostShapes = 32;
    std::lock_guard lock(mutex);
    bool isFirst = !variants.contains(sm);
    if (isFirst)
      variants.emplace(sm, Variant{identify(sm)});
    auto &[label, tallies] = variants.at(sm);
    if (tallies.size() >= mostShapes && !tallies.contains(shape))
      shape = {.block = shape.block};
    Tally *&tally = tallies[shape];
    if (!tally) {
      label.shape = shape;
      tally = &ledger().open(label);
    }
    return {*tally, isFirst};
  }

  const Kernel &kernel;
  std::mutex mutex;
  /// By architecture: a CUkernel runs different code on different GPUs.
  std::map<unsigned, Variant> variants;
};

} // namespace

std::unique_ptr<Handler> exec::makeRecorder(const Kernel &kernel) {
  return std::make_unique<Recorder>(kernel);
}

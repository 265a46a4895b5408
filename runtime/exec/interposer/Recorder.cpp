// `--record`: saves a kernel's image, and counts and times its launches by shape.

#include "runtime/exec/Recording.h"
#include "runtime/exec/interposer/Handlers.h"
#include "runtime/exec/interposer/Meter.h"
#include "runtime/exec/interposer/Process.h"
#include "runtime/exec/interposer/Registry.h"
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
    Variant &variant = variantFor(context->sm());
    return variant.meter.of(Outcome::Recorded, variant.problem, launch.shape).runOriginal(launch);
  }

private:
  struct Variant {
    Variant(const Kernel &kernel, const Label &label)
        : meter(kernel, label), problem(label.reason) {}

    Meter meter;
    std::string problem;
  };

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

  Variant &variantFor(unsigned sm) {
    std::lock_guard lock(mutex);
    if (!variants.contains(sm))
      variants.try_emplace(sm, kernel, identify(sm));
    return variants.at(sm);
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

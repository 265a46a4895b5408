#include "runtime/exec/interposer/Ports.h"

#include "runtime/Driver.h"
#include "runtime/exec/Cache.h"
#include "runtime/exec/Tool.h"
#include "runtime/exec/Trust.h"
#include "runtime/exec/interposer/Code.h"
#include "runtime/exec/interposer/Process.h"
#include "support/OutputFiles.h"
#include "support/Sha256.h"

#include <algorithm>
#include <set>
#include <sys/wait.h>
#include <unistd.h>

using namespace resass;
using namespace resass::exec;

namespace {
struct PortedModule {
  std::string path, contents;
  /// By the wrapper of the program's that each stands for.
  std::map<const Wrapper *, Wrapper> wrappers;
};
} // namespace

/// A cubin can serve only one.
static std::set<unsigned> architecturesOf(Gpus gpus, bool isCubin) {
  int first = 0, count = 1;
  CUcontext context = nullptr;
  RESASS_DRIVER_CALL(cuCtxGetCurrent, &context);
  if (gpus == Gpus::All && !isCubin)
    RESASS_DRIVER_CALL(cuDeviceGetCount, &count);
  else if (context)
    RESASS_DRIVER_CALL(cuCtxGetDevice, &first);
  std::set<unsigned> found;
  for (int device = first, major = 0, minor = 0; device < first + count; ++device) {
    RESASS_DRIVER_CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                       device);
    RESASS_DRIVER_CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                       device);
    found.insert(10 * major + minor);
  }
  return found;
}

static bool needsPort(Bytes module, const Wrapper *wrapper, unsigned sm) {
  if (elf::hasMagic(module))
    return !runsOn(Cubin(module).architecture, sm);
  std::vector<Image> entries = findEntries(module);
  if (std::ranges::find(entries, CodeKind::Cubin, &Image::kind) == entries.end() ||
      std::ranges::any_of(entries, [&](const Image &entry) { return entry.runsOn(sm); }))
    return false;
  if (!wrapper || wrapper->version != Wrapper::linkedVersion || !wrapper->inputs ||
      !*wrapper->inputs)
    return true;
  // The driver links the inputs again if all have PTX.
  for (const void *const *input = wrapper->inputs; *input; ++input)
    if (std::ranges::none_of(findEntries(measureImage(*input)), [&](const Image &entry) {
          return entry.kind == CodeKind::Ptx && entry.runsOn(sm);
        }))
      return true;
  return false;
}

static bool exists(const std::string &path) { return access(path.c_str(), F_OK) == 0; }

static constexpr const char *portName = "module", *portReportName = "report.txt";

/// A port that fails or is interrupted leaves its folder of jobs, from which the next goes on.
static void makePort(Cache::Claim &claim, Bytes module, const std::string &target) {
  std::string input = claim.pathOf("original"), output = claim.pathOf(portName);
  std::string report = claim.pathOf(portReportName);
  unlink(output.c_str());
  writeFiles({{input, module}});
  ledger().sayOnce("note", "porting to " + target +
                               ", once for each module; the results are kept in " +
                               settings().cacheFolder);
  Tool porter({settings().converter, "port", input, "--target", target, "-o", output}, report,
              Tool::Place::Foreground);
  porter.reap(/*waits=*/true);
  constexpr int declined = 3;
  // Without a status, the folder of jobs tells: a port keeps it only to try again.
  bool isFinal = porter.status ? porter.status == 0 || porter.status == W_EXITCODE(declined, 0)
                               : exists(output) && !exists(output + ".resass-port");
  if (!isFinal)
    throw InputError("porting a module to " + target + " failed; see " + report);
  claim.publish("a module for " + target, exists(output) ? "" : "no kernel was ported",
                {portName, portReportName});
  ledger().announce();
}

static Cache::Entry findOrMakePort(Bytes module, const std::string &target) {
  Cache cache(settings().cacheFolder);
  std::string key = "port-" + sha256(module) + "-" + target;
  std::optional<Cache::Entry> entry = cache.find(key);
  if (!entry) {
    // Processes take turns, as the ranks of one job must.
    std::unique_ptr<Cache::Claim> claim = cache.claim(key, /*waits=*/true);
    cache.find(key) ? claim->abandon() : makePort(*claim, module, target);
    entry = cache.find(key);
  }
  if (!entry)
    throw InputError("a module's port was removed from " + cache.folder + " as it was made");
  Cache::markUsed(*entry);
  return *entry;
}

/// Null if the module needs no port, or none of its kernels could be ported.
static PortedModule *findPort(Bytes module, const Wrapper *wrapper, Gpus gpus) {
  static auto *const known = new std::map<std::string, PortedModule>;
  PortedModule *ported = nullptr;
  if (module.empty())
    return nullptr;
  for (unsigned sm : architecturesOf(gpus, elf::hasMagic(module))) {
    if (!needsPort(module, wrapper, sm))
      continue;
    std::string target = Architecture{sm}.name();
    Cache::Entry entry = findOrMakePort(module, target);
    std::string path = entry.folder + "/" + portName, report = entry.folder + "/" + portReportName;
    if (readTrustedFile(report).starts_with("not ported"))
      warn("some kernels were not ported to " + target + "; see " + report);
    if (!entry.problem.empty())
      continue;
    if (!known->contains(path))
      known->emplace(path, PortedModule{path, readTrustedFile(path, /*largest=*/INT64_MAX)});
    ported = &known->at(path);
    module = asBytes(ported->contents);
  }
  return ported;
}

static std::mutex portsMutex;

const void *exec::portedImage(const void *image, Gpus gpus) {
  if (!settings().ports || !image)
    return image;
  shielded([&] {
    std::lock_guard lock(portsMutex);
    const Wrapper *wrapper = asWrapper(image);
    PortedModule *ported = findPort(measureImage(image), wrapper, gpus);
    if (!ported)
      return;
    image = ported->contents.data();
    if (wrapper) {
      Wrapper twin{wrapper->magic, wrapper->version, image, wrapper->inputs};
      image = &(ported->wrappers[wrapper] = twin);
    }
  });
  return image;
}

const char *exec::portedFile(const char *path, Gpus gpus) {
  if (!settings().ports || !path || !exists(path))
    return path;
  shielded([&] {
    std::lock_guard lock(portsMutex);
    if (PortedModule *ported = findPort(Code(path).contents(), nullptr, gpus))
      path = ported->path.c_str();
  });
  return path;
}

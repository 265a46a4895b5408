#include "runtime/exec/interposer/Ports.h"

#include "runtime/Driver.h"
#include "runtime/exec/Trust.h"
#include "runtime/exec/interposer/Code.h"
#include "runtime/exec/interposer/Process.h"
#include "support/OutputFiles.h"
#include "support/Sha256.h"

#include <algorithm>
#include <fcntl.h>
#include <set>
#include <spawn.h>
#include <sys/file.h>
#include <sys/stat.h>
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

/// Runs a program without the interposer, and with its standard output in `log`. Returns its wait
/// status, which is lost if the program around us reaps its children.
static std::optional<int> runLogged(std::vector<std::string> command, const std::string &log) {
  std::vector<char *> arguments(command.size() + 1), environment;
  std::ranges::transform(command, arguments.begin(), [](std::string &it) { return it.data(); });
  for (char **variable = environ; *variable; ++variable)
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=") &&
        !std::string_view(*variable).starts_with("LD_LIBRARY_PATH="))
      environment.push_back(*variable);
  environment.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0644);
  // It waits for children of its own, which it can't if it inherits an ignored SIGCHLD.
  posix_spawnattr_t attributes;
  sigset_t defaults;
  sigemptyset(&defaults);
  sigaddset(&defaults, SIGCHLD);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &defaults);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  int status = 0, error = posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(),
                                      environment.data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error)
    throw InputError("can't run " + command[0] + ": " + std::strerror(error));
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR)
      return std::nullopt;
  return status;
}

static bool exists(const std::string &path) { return access(path.c_str(), F_OK) == 0; }

/// Leaves the report of `resass port` in STEM.txt, and the module, if there is one, in STEM.
static void fillCache(const std::string &stem, Bytes module, const std::string &target) {
  // Processes take turns, as the ranks of one job must. The lock ends with the file.
  int lock = open((stem + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  std::unique_ptr<int, void (*)(int *)> closer(&lock, [](int *opened) { close(*opened); });
  while (flock(lock, LOCK_EX) != 0 && errno == EINTR) {
  }
  if (exists(stem + ".txt"))
    return;
  ledger().sayOnce("note", "porting to " + target +
                               ", once for each module; the results are kept in " +
                               settings().portFolder);
  std::string input = stem + ".in", log = stem + ".log";
  writeFiles({{input, module}});
  std::optional<int> status =
      runLogged({settings().porter, "port", input, "--target", target, "-o", stem}, log);
  unlink(input.c_str());
  chmod(stem.c_str(), 0644);
  constexpr int declined = 3;
  // Without a status, the folder of jobs tells: a port keeps it only to try again.
  bool isFinal = status ? *status == 0 || *status == W_EXITCODE(declined, 0)
                        : exists(stem) && !exists(stem + ".resass-port");
  if (!isFinal || rename(log.c_str(), (stem + ".txt").c_str()) != 0)
    throw InputError("porting a module to " + target + " failed; see " + log);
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
    std::string stem = settings().portFolder + "/" + sha256(module) + "." + target;
    if (!exists(stem + ".txt"))
      fillCache(stem, module, target);
    if (readTrustedFile(stem + ".txt").starts_with("not ported"))
      warn("some kernels were not ported to " + target + "; see " + stem + ".txt");
    if (!exists(stem))
      continue;
    if (!known->contains(stem))
      known->emplace(stem, PortedModule{stem, readTrustedFile(stem, /*largest=*/INT64_MAX)});
    ported = &known->at(stem);
    module = asBytes(ported->contents);
  }
  return ported;
}

static std::mutex portsMutex;

const void *exec::portedImage(const void *image, Gpus gpus) {
  if (settings().portFolder.empty() || !image)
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
  if (settings().portFolder.empty() || !path || !exists(path))
    return path;
  shielded([&] {
    std::lock_guard lock(portsMutex);
    if (PortedModule *ported = findPort(Code(path).contents(), nullptr, gpus))
      path = ported->path.c_str();
  });
  return path;
}

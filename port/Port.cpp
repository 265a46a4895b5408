#include "port/Port.h"

#include "lifter/container/Library.h"
#include "lowering/ptxas/Ptxas.h"
#include "port/Entries.h"
#include "port/Rewrite.h"
#include "support/Sha256.h"
#include "support/Workers.h"

#include <set>

using namespace resass;
using namespace resass::port;
using recompile::kernelsOf;

/// The image that the driver would have compiled, had it been PTX: the newest that isn't newer than
/// the target. Failing that, it is the nearest newer one. An older image is never a kernel's second
/// chance, since a kernel that needs a newer GPU is often compiled to nothing for an older one.
static const Module::Entry *chooseSource(const Module &module, unsigned target) {
  auto rank = [&](const Module::Entry &entry) {
    const Image &image = entry.image;
    return std::tuple(image.kind == CodeKind::Cubin, Architecture{image.sm}.isSupported(),
                      image.sm <= target, -std::abs(static_cast<int>(image.sm - target)),
                      image.suffix == 0);
  };
  const Module::Entry &best = *std::ranges::max_element(module.entries, {}, rank);
  return best.image.kind == CodeKind::Cubin ? &best : nullptr;
}

/// Small kernels share a job, since each job reads the whole image and starts ptxas. An image
/// without kernels has one part, for its variables.
static std::vector<std::vector<const Function *>> splitKernels(const Cubin &cubin) {
  constexpr size_t leastInstructions = 4096, mostParts = 256;
  size_t room = std::max(leastInstructions, cubin.bytes().size() / instructionBytes / mostParts);
  std::vector<std::vector<const Function *>> parts(1);
  for (size_t used = 0; const Function *kernel : kernelsOf(cubin)) {
    if (used && used + kernel->instructionCount() > room) {
      parts.emplace_back();
      used = 0;
    }
    parts.back().push_back(kernel);
    used += kernel->instructionCount();
  }
  return parts;
}

namespace {

class Porter {
public:
  Porter(Bytes file, const Modules &modules, const PortOptions &options)
      : file(file), options(options), target(recompile::parseTarget(options.compilation.target)),
        settings(sha256(InputFile("/proc/self/exe").bytes()) + options.compilation.target +
                 lowering::ptxasVersion(options.compilation.ptxas)),
        modules(modules), workers(options.jobs) {}

  Ported run() {
    for (const Module &module : modules.all) {
      Support support = modules.supportOf(module, target);
      if (module.isEmpty)
        continue;
      if (support == Support::Missing)
        plan(module);
      else
        ++(support == Support::Native ? result.nativeModules : result.ptxModules);
    }
    if (total)
      options.onProgress(total - pending.size(), total);
    for (const Task &task : tasks)
      startParts(task);
    workers.finish();
    for (const Task &task : tasks)
      startJoin(task);
    workers.finish();
    for (const Task &task : tasks)
      collect(task);
    return std::move(result);
  }

private:
  struct Task {
    const Module &module;
    const Module::Entry &source;
    /// What the names of its files begin with.
    std::string stem;
    size_t parts, kernels;

    std::string partPath(size_t part) const { return stem + "." + std::to_string(part); }
    std::string joinPath() const { return stem + ".joined"; }
  };

  void omit(unsigned image, const JobResult &job) {
    for (const Omission &omission : job.omissions)
      result.omissions.emplace_back(image, omission);
  }

  void plan(const Module &module) {
    const Module::Entry *source = chooseSource(module, target);
    std::optional<LoadedImage> image;
    try {
      if (!source)
        throw Decline("no-machine-code", "It has only " +
                                             module.entries.front().image.architectureName() +
                                             " and other code that is still to be compiled.");
      const Cubin &cubin = image.emplace(source->image).cubin;
      if (!cubin.architecture.isSupported())
        cubin.architecture.decline();
      if (isRelocatable(cubin.elf))
        throw Decline("relocatable-code", "The code is not linked yet; port the linked file.");
      requireMovable(module);
      if (!module.isFatbin && (options.isMember || module.range.size != file.size()))
        throw Decline("bare-cubin", "A cubin holds one architecture; port it on its own.");
    } catch (const Decline &decline) {
      auto kernels = image ? kernelsOf(image->cubin) : std::vector<const Function *>();
      return omit(source ? source->image.number : 0,
                  omitAll(kernels, decline.cause, decline.what()));
    }
    std::string stem =
        options.folder + "/" + sha256(asBytes(settings + sha256(image->cubin.bytes())));
    const Task &task = tasks.emplace_back(Task{
        module, *source, stem, splitKernels(image->cubin).size(), kernelsOf(image->cubin).size()});
    if (!stems.insert(stem).second)
      return;
    total += task.parts + 1;
    size_t before = pending.size();
    for (size_t part = 0; part < task.parts; ++part)
      if (!isDone(task.partPath(part)))
        pending.insert(task.partPath(part));
    if (pending.size() > before || !isDone(task.joinPath()))
      pending.insert(task.joinPath());
  }

  static bool isDone(const std::string &path) {
    std::optional job = loadResult(path);
    return job && std::ranges::none_of(job->omissions, &Omission::isFailure);
  }

  static JobResult resultAt(const std::string &path) {
    if (std::optional job = loadResult(path))
      return std::move(*job);
    throw InputError("can't read " + path + " back");
  }

  /// If the job's process dies, `kernels` are omitted.
  void start(const std::string &path, Kernels kernels, const std::function<JobResult()> &job) {
    if (!pending.contains(path) || !started.insert(path).second)
      return;
    workers.start([&] { saveResult(path, job()); },
                  [this, path, lost = omitAll(kernels, "killed", "")](const auto &failure) mutable {
                    if (failure && !failure->wasKilled)
                      throw InputError("a job could not leave its result in " + options.folder);
                    if (failure) {
                      for (Omission &omission : lost.omissions)
                        omission.message = failure->message;
                      saveResult(path, lost);
                    }
                    pending.erase(path);
                    options.onProgress(total - pending.size(), total);
                  });
  }

  void startParts(const Task &task) {
    if (!pending.contains(task.joinPath()))
      return;
    LoadedImage image(task.source.image);
    for (size_t part = 0; const auto &kernels : splitKernels(image.cubin))
      start(task.partPath(part++), kernels,
            [&] { return translatePart(image.cubin, kernels, options.compilation); });
  }

  /// ptxas holds a whole module, in over 1 KB for each instruction. So large ones take turns.
  void startJoin(const Task &task) {
    constexpr size_t mostInstructions = 2'500'000;
    if (!pending.contains(task.joinPath()) || started.contains(task.joinPath()))
      return;
    LoadedImage image(task.source.image);
    size_t own = 0;
    for (const Function &function : image.cubin.functions)
      own += function.instructionCount();
    for (;; workers.awaitOne()) {
      std::erase_if(joining, [&](const auto &job) { return !pending.contains(job.first); });
      size_t others = 0;
      for (const auto &[path, instructions] : joining)
        others += instructions;
      if (!others || others + own <= mostInstructions)
        break;
    }
    joining[task.joinPath()] = own;
    start(task.joinPath(), kernelsOf(image.cubin), [&] {
      std::vector<JobResult> parts;
      parts.reserve(task.parts);
      for (size_t part = 0; part < task.parts; ++part)
        parts.push_back(resultAt(task.partPath(part)));
      return joinImage(image.cubin, parts, options.compilation);
    });
  }

  void collect(const Task &task) {
    JobResult job = resultAt(task.joinPath());
    omit(task.source.image.number, job);
    if (job.outputs.empty())
      return;
    result.kernels += task.kernels - job.omissions.size();
    addImage(file, task.module, task.source, Cubin(asBytes(job.outputs.front())), result.splices);
  }

  Bytes file;
  const PortOptions &options;
  unsigned target;
  /// All that a result depends on besides its image.
  std::string settings;
  const Modules &modules;
  std::vector<Task> tasks;
  /// Equal images share their jobs.
  std::set<std::string> stems, pending, started;
  /// The instructions of the images that are being joined.
  std::map<std::string, size_t> joining;
  size_t total = 0;
  Ported result;
  Workers workers;
};

} // namespace

Ported port::port(Bytes file, const Modules &modules, const PortOptions &options) {
  return Porter(file, modules, options).run();
}

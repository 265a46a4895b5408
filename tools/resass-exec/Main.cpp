// Runs a program with the interposer preloaded, and reports on its launches. See
// docs/reference/exec.md.

#include "runtime/exec/Trust.h"
#include "support/OutputFiles.h"
#include "support/Streams.h"
#include "tools/resass-exec/Background.h"
#include "tools/resass-exec/CacheRoot.h"
#include "tools/resass-exec/Child.h"
#include "tools/resass-exec/Preload.h"
#include "tools/resass-exec/Report.h"

#include <algorithm>
#include <sys/file.h>
#include <sys/wait.h>

using namespace resass;
using namespace resass::exec;
namespace fs = std::filesystem;

namespace {

constexpr int exitFailed = 1, exitBadInput = 2;

/// Whatever would keep the record from being written stops the run before it begins.
void prepareRecording(const std::string &folder) {
  createTrustedFolder(folder);
  Recording::read(folder);
  checkWritable(Recording::pathIn(folder));
  fs::create_directory(fs::path(Recording::imagePath(folder, "")).parent_path());
}

void addToRecording(const std::string &folder, const Launches &launches) {
  // Runs may share a folder, as the ranks of one job do.
  int lock = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  std::unique_ptr<int, void (*)(int *)> closer(&lock, [](int *opened) { close(*opened); });
  flock(lock, LOCK_EX);
  Recording all = Recording::read(folder);
  all.add(launches);
  all.write(folder);
}

void finishRecording(const Request &request, const Launches &launches) {
  Recording run;
  run.add(launches);
  reportRecording(run, request.folder);
  addToRecording(request.settings.recordFolder, launches);
}

void prepareUse(const Request &request, Ledger &ledger) {
  Catalog catalog(request.settings.useFolder);
  if (catalog.conversions.empty() && catalog.problems.empty())
    catalog.problems.push_back(request.folder + " holds no conversion; see resass convert --all");
  if (request.settings.require && !catalog.problems.empty())
    throw InputError(catalog.problems.front());
  for (const std::string &problem : catalog.problems)
    ledger.sayOnce("warning", problem);
}

/// The originals' times lie beside their conversions, in a record. This run's are added for the
/// next. Only the report reads them, so it does without those that can't be read or written.
Recording exchangeOriginalTimes(const Settings &settings, const Launches &launches) {
  std::map<std::string, Launches> byFolder;
  for (const auto &[label, counts] : launches) {
    std::string folder =
        settings.converts ? settings.cacheFolder + "/" + label.key : settings.useFolder;
    if (label.outcome == Outcome::Awaited)
      byFolder[folder][label] = counts;
    else if (label.outcome == Outcome::Replaced)
      byFolder[folder];
  }
  Recording originals;
  for (const auto &[folder, awaited] : byFolder) {
    try {
      if (!awaited.empty())
        addToRecording(folder, awaited);
      std::ranges::copy(Recording::read(folder).kernels, std::back_inserter(originals.kernels));
    } catch (const InputError &) {
      continue;
    }
  }
  return originals;
}

/// A short program would otherwise never get its conversions.
void finishConverting(Background &background) {
  background.step();
  if (size_t count = background.countUnfinished())
    std::fprintf(
        stderr,
        "resass-exec: note: finishing %s for the next run; Ctrl-C or --no-wait skips that\n",
        counted(count, "conversion", "conversions").c_str());
  while (background.countUnfinished() && pauseUninterrupted())
    background.step();
}

void judgeRun(const Request &request, const RunReport &report, Ledger &ledger) {
  auto fail = [&](const std::string &text) {
    ledger.sayOnce("error", "--require: " + text);
    ledger.markFailed();
  };
  if (request.settings.require && !report.hasConverted() && !ledger.hasFailed())
    fail("no launch was replaced");
  if (request.requiresAttention)
    for (const std::string &name : report.unconvertedAttention())
      fail("attention ran unconverted: " + name);
}

void finishReplacing(const Request &request, const Background &background, Ledger &ledger) {
  Launches launches;
  for (const auto &[given, counts] : ledger.read()) {
    Label label = given;
    if (label.outcome == Outcome::Awaited)
      label.reason = background.explain(label);
    launches[label] += counts;
  }
  RunReport report(launches);
  report.print(exchangeOriginalTimes(request.settings, launches));
  judgeRun(request, report, ledger);
}

/// Returns a wait status.
int runProgram(Request &request) {
  Settings &settings = request.settings;
  settings.ledgerPath = Ledger::create(/*takesOffers=*/settings.converts);
  Ledger ledger(settings.ledgerPath);
  std::optional<CacheRoot> cache;
  if (settings.ports) {
    settings.converter = fs::read_symlink("/proc/self/exe").replace_filename("resass");
    settings.cacheFolder =
        cache.emplace(request.cache).folderFor(settings.converter, request.isStrict);
  }
  if (!settings.recordFolder.empty())
    prepareRecording(settings.recordFolder);
  if (!settings.useFolder.empty())
    prepareUse(request, ledger);
  Preload preload;
  settings.putInEnvironment();
  if (request.routes)
    preloadIntoPython();

  Background background(request, ledger);
  auto [status, isInterrupted] = runChild(request.command, [&] { background.step(); });
  if (request.waits && status == 0 && !isInterrupted)
    finishConverting(background);
  background.stop();
  if (!settings.recordFolder.empty())
    finishRecording(request, ledger.read());
  if (settings.replaces())
    finishReplacing(request, background, ledger);
  if (cache && ledger.announcements())
    cache->trim();
  return status == 0 && ledger.hasFailed() ? W_EXITCODE(exitFailed, 0) : status;
}

} // namespace

int main(int argc, char **argv) try {
  guardStreams();
  std::optional<Request> request = Request::parse(argc, argv);
  if (request && request->action == Request::Action::Run)
    return endLike(runProgram(*request));
  if (request && request->action == Request::Action::ShowCache)
    CacheRoot(request->cache).show();
  else if (request)
    CacheRoot(request->cache).clear();
  finishStandardOutput();
  return 0;
} catch (const std::exception &error) {
  std::fprintf(stderr, "resass-exec: error: %s\n", error.what());
  return exitBadInput;
}

// Runs a program with the interposer preloaded, and reports on its launches. See
// docs/reference/exec.md.

#include "runtime/exec/Catalog.h"
#include "runtime/exec/Settings.h"
#include "runtime/exec/Trust.h"
#include "support/InputFile.h"
#include "support/OutputFiles.h"
#include "support/Sha256.h"
#include "support/Streams.h"
#include "tools/resass-exec/Child.h"
#include "tools/resass-exec/Report.h"

#include <algorithm>
#include <charconv>
#include <fcntl.h>
#include <filesystem>
#include <getopt.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace resass;
using namespace resass::exec;
namespace fs = std::filesystem;

namespace {

constexpr int exitFailed = 1, exitBadInput = 2;

constexpr const char *usage =
    R"(Runs an unmodified CUDA program, with converted or ported kernels in place of its own.

Usage: resass-exec [--port[=DIR]] -- PROGRAM [ARGUMENT...]
       resass-exec --record DIR -- PROGRAM [ARGUMENT...]
       resass-exec --use DIR [--require] [--check[=N]] -- PROGRAM [ARGUMENT...]

Options:
  --port[=DIR]  Port the modules that have no code for the GPU, and keep them in DIR
                (~/.cache/resass/ports). It is the default without --record and --use
  --record DIR  Time each kernel, and add its image and launch shapes to DIR
  --use DIR     Launch the conversions in DIR in place of their originals
  --require     Fail a launch that would fall back to the original, and a run that replaces nothing
  --check[=N]   Run both kernels on the first N launches of each shape (2), and compare them
  --version     Print the version
  -h, --help    Print this help

Examples:
  resass-exec -- ./built-for-another-gpu
  resass-exec --record kernels -- python app.py
  resass convert --all kernels -o kernels
  resass-exec --use kernels --check -- python app.py
  resass-exec --use kernels --require -- python app.py

Exit codes: the program's own; 1 if that is 0 and --require or --check failed; 2 bad input or usage.
)";

struct Request {
  Settings settings;
  /// As it was typed.
  std::string folder;
  /// Empty for the default.
  std::optional<std::string> ports;
  char **command = nullptr;
};

unsigned parseChecks(std::string_view text) {
  unsigned count = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count == 0)
    throw InputError("--check takes a positive number, not '" + std::string(text) + "'");
  return count;
}

/// Nothing after --help or --version.
std::optional<Request> parseArguments(int argc, char **argv) {
  const option options[] = {
      {"record", required_argument, nullptr, 'r'}, {"use", required_argument, nullptr, 'u'},
      {"require", no_argument, nullptr, 'q'},      {"check", optional_argument, nullptr, 'c'},
      {"port", optional_argument, nullptr, 'p'},   {"version", no_argument, nullptr, 'v'},
      {"help", no_argument, nullptr, 'h'},         {}};
  Request request;
  Settings &settings = request.settings;
  for (int found; (found = getopt_long(argc, argv, "+:h", options, nullptr)) != -1;) {
    if (found == 'h' || found == 'v') {
      std::fputs(found == 'h' ? usage : "resass-exec " RESASS_VERSION "\n", stdout);
      finishStandardOutput();
      return std::nullopt;
    }
    if (found == '?')
      throw InputError(std::string("there is no option ") + argv[optind - 1] + "; see --help");
    if (found == 'q') {
      settings.require = true;
    } else if (found == 'p') {
      request.ports = optarg ? optarg : "";
    } else if (found == 'c') {
      settings.checks = optarg ? parseChecks(optarg) : 2;
    } else if (found == ':' || !*optarg || std::string_view(optarg).starts_with("--")) {
      throw InputError("--record and --use take a folder; see --help");
    } else if (!std::exchange(request.folder, optarg).empty()) {
      throw InputError("give --record or --use, and only once; see --help");
    } else {
      (found == 'r' ? settings.recordFolder : settings.useFolder) = fs::absolute(optarg);
    }
  }
  if (optind == argc)
    throw InputError("give a program; see --help");
  if (request.folder.empty() && !request.ports)
    request.ports.emplace();
  if (settings.useFolder.empty() && (settings.require || settings.checks))
    throw InputError("--require and --check need --use");
  request.command = argv + optind;
  return request;
}

/// A private folder for the length of the run.
class Scratch {
public:
  Scratch() {
    std::error_code error;
    fs::path parent = fs::temp_directory_path(error);
    path = fs::absolute(error ? "/tmp" : parent) / "resass-exec-XXXXXX";
    if (!mkdtemp(path.data()))
      throw InputError("can't create " + path + ": " + std::strerror(errno));
  }
  Scratch(const Scratch &) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  std::string path;
};

void preloadInterposer(const Scratch &scratch) {
  constexpr const char *name = "libresass_exec.so";
  fs::path programs = fs::read_symlink("/proc/self/exe").parent_path();
  fs::path library =
      fs::exists(programs / name) ? programs / name : programs.parent_path() / "lib" / name;
  if (!fs::exists(library))
    throw InputError(library.string() + " is missing");
  // The loader splits LD_PRELOAD at these.
  if (library.native().find_first_of(" :") != std::string::npos) {
    fs::path link = fs::path(scratch.path) / name;
    fs::create_symlink(std::exchange(library, link), link);
  }
  const char *others = std::getenv("LD_PRELOAD");
  std::string list = (others && *others ? others + std::string(":") : "") + library.string();
  setenv("LD_PRELOAD", list.c_str(), /*overwrite=*/1);
}

void createTrustedFolder(const std::string &folder) {
  std::error_code error;
  if (fs::create_directories(folder, error))
    fs::permissions(folder, fs::perms::group_write | fs::perms::others_write,
                    fs::perm_options::remove);
  if (error)
    throw InputError("can't create " + folder + ": " + error.message());
  checkTrustedFolder(folder);
}

fs::path defaultPortFolder() {
  for (auto [variable, rest] : {std::pair("RESASS_CACHE", "ports"),
                                {"XDG_CACHE_HOME", "resass/ports"},
                                {"HOME", ".cache/resass/ports"}})
    if (const char *value = std::getenv(variable); value && *value)
      return fs::path(value) / rest;
  throw InputError("there is no home folder to keep ports in; give --port=DIR");
}

/// Each build of resass has a folder of its own, since another may port more.
void preparePorts(const std::string &given, Settings &settings) {
  settings.porter = fs::read_symlink("/proc/self/exe").replace_filename("resass");
  if (access(settings.porter.c_str(), X_OK) != 0)
    throw InputError("porting needs the program " + settings.porter);
  fs::path folder = fs::absolute(given.empty() ? defaultPortFolder() : fs::path(given));
  createTrustedFolder(folder);
  settings.portFolder = folder / sha256(InputFile(settings.porter).bytes()).substr(0, 16);
  createTrustedFolder(settings.portFolder);
}

/// Whatever would keep the record from being written stops the run before it begins.
void prepareRecording(const std::string &folder) {
  createTrustedFolder(folder);
  Recording::read(folder);
  checkWritable(Recording::pathIn(folder));
  fs::create_directory(fs::path(Recording::imagePath(folder, "")).parent_path());
}

void finishRecording(const Request &request, const std::map<Label, Counts> &launches) {
  const std::string &folder = request.settings.recordFolder;
  Recording run;
  run.add(launches);
  reportRecording(run, request.folder);
  // Runs may share a folder, as the ranks of one job do. The lock ends with the process.
  flock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), LOCK_EX);
  Recording all = Recording::read(folder);
  all.add(launches);
  all.write(folder);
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

void finishUse(const Request &request, const std::map<Label, Counts> &launches, Ledger &ledger) {
  reportUse(launches);
  bool anyConverted = std::ranges::any_of(
      launches, [](const auto &entry) { return entry.first.outcome <= Outcome::Differed; });
  if (request.settings.require && !anyConverted && !ledger.hasFailed()) {
    ledger.sayOnce("error", "--require: no launch was replaced");
    ledger.markFailed();
  }
}

/// Returns a wait status.
int run(Request &request) {
  Scratch scratch;
  Settings &settings = request.settings;
  settings.ledgerPath = scratch.path + "/ledger";
  Ledger::create(settings.ledgerPath);
  Ledger ledger(settings.ledgerPath);
  if (request.ports)
    preparePorts(*request.ports, settings);
  if (!settings.recordFolder.empty())
    prepareRecording(settings.recordFolder);
  if (!settings.useFolder.empty())
    prepareUse(request, ledger);
  preloadInterposer(scratch);
  settings.putInEnvironment();

  int status = runChild(request.command);
  // That nobody reads the report must cost neither the record nor the program's exit code.
  std::signal(SIGPIPE, SIG_IGN);
  if (!settings.recordFolder.empty())
    finishRecording(request, ledger.read());
  if (!settings.useFolder.empty())
    finishUse(request, ledger.read(), ledger);
  return status == 0 && ledger.hasFailed() ? W_EXITCODE(exitFailed, 0) : status;
}

} // namespace

int main(int argc, char **argv) try {
  guardStreams();
  std::optional<Request> request = parseArguments(argc, argv);
  return request ? endLike(run(*request)) : 0;
} catch (const std::exception &error) {
  std::fprintf(stderr, "resass-exec: error: %s\n", error.what());
  return exitBadInput;
}

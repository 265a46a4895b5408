#include "tools/resass-exec/Request.h"

#include "support/Streams.h"

#include <charconv>
#include <filesystem>
#include <getopt.h>

using namespace resass;
using namespace resass::exec;

static constexpr const char *helpText =
    R"(Runs an unmodified CUDA program, with converted or ported kernels in place of its own.

Usage: resass-exec [OPTION...] -- PROGRAM [ARGUMENT...]
       resass-exec [--cache DIR] --show-cache | --clear-cache

By default, the kernels that take time are converted in the background and kept in the cache, and
used where they are faster. PyTorch's attention goes to them too, and modules that have no code for
the GPU are ported. Each of these three does only what it says:
  --record DIR   Time each kernel, and add its image and launch shapes to DIR
  --use DIR      Launch the conversions in DIR in place of their originals
  --port[=DIR]   Port the modules that have no code for the GPU; DIR is the cache

Options:
  --require[=conversions]
                 Fail a launch that falls back from its conversion, a run that replaces nothing,
                 and, without =conversions, a run in which attention that took time is unconverted
  --check[=N]    Run both kernels on the first N launches of each shape (2), and compare them
  --compare      With --use: time new shapes both ways, take the faster, and keep the times in DIR
  --no-route     Leave the choice of an attention kernel to PyTorch
  --strict       Convert as `resass convert --strict` does
  --no-wait      End with the program, and drop the conversions that are under way
  --read-closed  Also read the kernels of closed libraries, such as cuDNN and cuBLAS
  --cache DIR    The cache's folder (~/.cache/resass/kernels); $RESASS_CACHE_LIMIT is its size (4G)
  --show-cache   List what the cache holds
  --clear-cache  Empty it
  --version      Print the version
  -h, --help     Print this help

Examples:
  resass-exec -- python app.py
  resass-exec --check -- python app.py
  resass-exec --record kernels -- python app.py
  resass convert --all kernels -o kernels
  resass-exec --use kernels --require -- python app.py

Exit codes: the program's own; 1 if that is 0 and --require or --check failed; 2 bad input or usage.
)";

static unsigned parseChecks(std::string_view text) {
  unsigned count = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count == 0)
    throw InputError("--check takes a positive number, not '" + std::string(text) + "'");
  return count;
}

static void takeFolder(std::string &folder, const char *given, const char *twice) {
  if (!given || !*given || std::string_view(given).starts_with("--"))
    throw InputError("--record, --use and --cache take a folder; see --help");
  if (!std::exchange(folder, given).empty())
    throw InputError(std::string("give ") + twice + ", and only once; see --help");
}

static void takeOption(int found, Request &request) {
  Settings &settings = request.settings;
  switch (found) {
  case 'r':
  case 'u':
  case ':':
    takeFolder(request.folder, found == ':' ? nullptr : optarg, "--record or --use");
    (found == 'r' ? settings.recordFolder : settings.useFolder) = std::filesystem::absolute(optarg);
    return;
  case 'p':
  case 'd':
    settings.ports |= found == 'p';
    if (optarg)
      takeFolder(request.cache, optarg, "--cache or --port=DIR");
    return;
  case 'q':
    if (optarg && std::string_view(optarg) != "conversions")
      throw InputError("--require takes only =conversions, not '" + std::string(optarg) + "'");
    settings.require = true;
    request.requiresAttention = !optarg;
    return;
  case 'c':
    settings.checks = optarg ? parseChecks(optarg) : 2;
    return;
  case 's':
    request.isStrict = true;
    return;
  case 'n':
    request.waits = false;
    return;
  case 'm':
    settings.compares = true;
    return;
  case 'R':
    request.routes = false;
    return;
  case 'o':
    settings.readsClosed = true;
    return;
  default:
    if (std::exchange(request.action,
                      found == 'S' ? Request::Action::ShowCache : Request::Action::ClearCache) !=
        Request::Action::Run)
      throw InputError("give --show-cache or --clear-cache, and only once");
  }
}

static void checkCombination(const Request &request, bool hasProgram) {
  const Settings &settings = request.settings;
  if (request.action != Request::Action::Run && (hasProgram || !settings.converts))
    throw InputError("--show-cache and --clear-cache take only --cache");
  if (request.action == Request::Action::Run && !hasProgram)
    throw InputError("give a program; see --help");
  if (!settings.replaces() && (settings.require || settings.checks))
    throw InputError("--require and --check need --use, or none of --record and --port");
  if (!settings.converts && (request.isStrict || !request.waits || !request.routes))
    throw InputError(
        "--strict, --no-wait and --no-route go with none of --record, --use and --port");
  if (settings.compares && (settings.useFolder.empty() || settings.takesEveryConversion()))
    throw InputError("--compare needs --use, and goes with neither --require nor --check");
  if (!settings.ports && !request.cache.empty())
    throw InputError("--record and --use have no use for --cache without --port");
}

std::optional<Request> Request::parse(int argc, char **argv) {
  const option options[] = {
      {"record", required_argument, nullptr, 'r'}, {"use", required_argument, nullptr, 'u'},
      {"port", optional_argument, nullptr, 'p'},   {"require", optional_argument, nullptr, 'q'},
      {"check", optional_argument, nullptr, 'c'},  {"strict", no_argument, nullptr, 's'},
      {"no-wait", no_argument, nullptr, 'n'},      {"read-closed", no_argument, nullptr, 'o'},
      {"cache", required_argument, nullptr, 'd'},  {"show-cache", no_argument, nullptr, 'S'},
      {"clear-cache", no_argument, nullptr, 'C'},  {"version", no_argument, nullptr, 'v'},
      {"compare", no_argument, nullptr, 'm'},      {"no-route", no_argument, nullptr, 'R'},
      {"help", no_argument, nullptr, 'h'},         {}};
  Request request;
  for (int found; (found = getopt_long(argc, argv, "+:h", options, nullptr)) != -1;) {
    if (found == 'h' || found == 'v') {
      std::fputs(found == 'h' ? helpText : "resass-exec " RESASS_VERSION "\n", stdout);
      finishStandardOutput();
      return std::nullopt;
    }
    if (found == '?')
      throw InputError(std::string("there is no option ") + argv[optind - 1] + "; see --help");
    takeOption(found, request);
  }
  Settings &settings = request.settings;
  settings.converts = request.folder.empty() && !settings.ports;
  settings.ports |= settings.converts;
  checkCombination(request, optind < argc);
  settings.compares |= settings.converts;
  request.routes &= settings.converts;
  request.command = argv + optind;
  return request;
}

// A program on the driver API, for the tests of resass-exec. It runs on the mock and on a GPU.
//
//   exec-client link|dlsym|proc STEP[=VALUE]...
//
// The first argument says how it finds the driver's functions. A launch prints which kernel ran.

#include "tests/exec/Client.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <functional>
#include <map>
#include <sstream>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace {

/// The driver must not need an image after the call, unless it was promised.
void withImage(const std::string &path, const std::function<CUresult(const char *)> &use) {
  std::string image = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  check(use(image.c_str()));
  std::ranges::fill(image, 0);
}

void loadAsRuntimeDoes(const std::string &path) {
  struct Wrapper {
    int magic, version;
    const char *fatbin, *unused;
  };
  auto *kept = new std::string((std::ostringstream() << std::ifstream(path).rdbuf()).str());
  CUlibraryOption option = CU_LIBRARY_BINARY_IS_PRESERVED;
  void *yes = reinterpret_cast<void *>(1);
  check(FIND(cuLibraryLoadData)(&library, new Wrapper{0x466243b1, 1, kept->c_str()}, nullptr,
                                nullptr, 0, &option, &yes, 1));
}

void launchWith(const std::string &how) {
  Call call(4);
  size_t size = 20;
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, call.arguments[0], CU_LAUNCH_PARAM_BUFFER_SIZE,
                   &size, CU_LAUNCH_PARAM_END};
  CUlaunchAttribute attribute{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  unsigned blocks = how == "cluster" ? 2 : 1;
  attribute.value.clusterDim = {blocks, 1, 1};
  if (how == "priority")
    attribute = {CU_LAUNCH_ATTRIBUTE_PRIORITY};
  CUlaunchConfig config{blocks, 1, 1, 32, 1, 1, 0, stream, &attribute, 1};
  if (how == "extra")
    check(FIND(cuLaunchKernel)(function, 1, 1, 1, 32, 1, 1, 0, stream, nullptr, extra));
  else if (how == "pair")
    check(FIND(cuLaunchKernel)(function, 2, 1, 1, 32, 1, 1, 0, stream, call.arguments, nullptr));
  else if (how == "cooperative")
    check(FIND(cuLaunchCooperativeKernel)(function, 1, 1, 1, 32, 1, 1, 0, stream, call.arguments));
  else
    check(FIND(cuLaunchKernelEx)(&config, function, call.arguments, nullptr));
  std::puts(call.outcome());
}

/// Each thread makes 50 launches that a guard passes and 50 that it refuses, and loads modules.
void launchFromThreads(const std::string &image) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i)
    threads.emplace_back([&] {
      check(cuCtxPushCurrent(context));
      check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
      Call passed(4), refused(16);
      for (int round = 0; round < 50; ++round) {
        CUmodule own = nullptr;
        CUfunction unused = nullptr;
        check(FIND(cuModuleLoad)(&own, image.c_str()));
        check(FIND(cuModuleGetFunction)(&unused, own, "scale"));
        check(passed.launch());
        check(refused.launch());
        check(FIND(cuModuleUnload)(own));
      }
      std::printf("%s/%s\n", passed.outcome(), refused.outcome());
    });
}

/// Launches for 12 ms of the mock's time, and prints which kernel ran last.
void launchOften() {
  Call call(8);
  for (int i = 0; i < 150; ++i)
    check(call.launch());
  std::puts(call.outcome());
}

/// Goes on launching until a conversion runs, or the file `stop` exists.
void launchUntil(const std::string &stop) {
  Call call(8);
  for (bool isLast = false; !isLast; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    isLast = access(stop.c_str(), F_OK) == 0;
    for (int i = 0; i < 20; ++i)
      check(call.launch());
    isLast |= call.outcome() == std::string("converted");
  }
  std::puts(call.outcome());
}

/// Calls a function of MockLibrary.cpp, in the copy of it at `path`.
template <typename Result, typename... Arguments>
Result callLibrary(const std::string &path, const char *name, Arguments... arguments) {
  void *found = dlsym(dlopen(path.c_str(), RTLD_NOW), name);
  return reinterpret_cast<Result (*)(Arguments...)>(found)(arguments...);
}

using Lookup = void *(*)(void *, const char *);

/// The C library's, which the interposer has no part in.
Lookup plainDlsym() {
  return reinterpret_cast<Lookup>(dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5"));
}

void reset(Lookup lookup) {
  void *found = lookup(dlopen("libcuda.so.1", RTLD_NOW), "cuDevicePrimaryCtxReset");
  check(reinterpret_cast<CUresult (*)(CUdevice)>(found)(0));
}

void loadUnseen(const std::string &path) {
  void *found = plainDlsym()(dlopen("libcuda.so.1", RTLD_NOW), "cuModuleLoad");
  check(reinterpret_cast<decltype(&cuModuleLoad)>(found)(&module, path.c_str()));
}

/// What `__cluster_dims__` does too.
void requireCluster(int blocks) {
  check(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, blocks));
  check(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, 1));
  check(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, 1));
}

/// The medians of the host's time for a launch, without the interposer and with it, in turns.
void timeLaunches(int count) {
  constexpr int rounds = 401, batch = 100;
  decltype(&cuLaunchKernel) ways[] = {reinterpret_cast<decltype(&cuLaunchKernel)>(plainDlsym()(
                                          dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel")),
                                      FIND(cuLaunchKernel)};
  Call call(count);
  std::vector<double> times[2];
  for (int round = 0; round < 2 * rounds; ++round) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < batch; ++i)
      check(call.launch(ways[round % 2]));
    times[round % 2].push_back((std::chrono::steady_clock::now() - start).count() / double(batch));
    check(cuStreamSynchronize(stream));
  }
  std::ranges::for_each(times, std::ranges::sort);
  std::printf("%.0f ns without, %.0f ns with\n", times[0][rounds / 2], times[1][rounds / 2]);
}

void runStep(const std::string &step, const std::string &value) {
  auto *kernel = reinterpret_cast<CUkernel *>(&function);
  const char *text = value.c_str();
  static std::string owner;
  // clang-format off
  const std::map<std::string, std::function<void()>> steps{
      {"context", [&] { check(cuCtxCreate(&context, nullptr, 0, std::stoi(value))); }},
      {"destroy", [&] { check(FIND(cuCtxDestroy)(context)); }},
      {"reset", [&] { reset(value == "unseen" ? plainDlsym() : dlsym); }},
      {"stream", [&] { check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING)); }},
      {"file", [&] { check(FIND(cuModuleLoad)(&module, text)); }},
      {"module", [&] { withImage(value, std::bind_front(FIND(cuModuleLoadData), &module)); }},
      {"library", [&] { withImage(value, [](const char *image) {
         return FIND(cuLibraryLoadData)(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0); }); }},
      {"wrapper", [&] { loadAsRuntimeDoes(value); }},
      {"unload", [&] { check(library ? FIND(cuLibraryUnload)(library) : FIND(cuModuleUnload)(module)); }},
      {"module-of-library", [&] { check(FIND(cuLibraryGetModule)(&module, library)); }},
      {"function", [&] { check(FIND(cuModuleGetFunction)(&function, module, text)); }},
      {"kernel", [&] { check(FIND(cuLibraryGetKernel)(kernel, library, text)); }},
      {"first-kernel", [&] { check(FIND(cuLibraryEnumerateKernels)(kernel, 1, library)); }},
      {"function-of-kernel", [&] { check(FIND(cuKernelGetFunction)(&function, *kernel)); }},
      {"launch", [&] { Call call(std::stoi(value)); check(call.launch()); std::puts(call.outcome()); }},
      {"warps", [&] { warps = true; }},
      {"often", [&] { launchOften(); }},
      {"until", [&] { launchUntil(value); }},
      {"in", [&] { owner = value; }},
      {"its-own", [&] { auto *room = callLibrary<char *>(owner, "roomForImage");
         std::ifstream(value).read(room, 1 << 16); check(FIND(cuModuleLoadData)(&module, room)); }},
      {"its-built", [&] { withImage(value, [](const char *image) {
         return callLibrary<CUresult>(owner, "loadBuilt", FIND(cuModuleLoadData), &module, image); }); }},
      {"deterministic", [&] { callLibrary<void>(owner, "setDeterministic", value == "on"); }},
      {"with", [&] { launchWith(value); }},
      {"graph", [&] { launchInGraph(value); }},
      {"edit", [&] { editGraph(value); }},
      {"needs-cluster", [&] { requireCluster(std::stoi(value)); }},
      {"unseen-module", [&] { loadUnseen(value); }},
      {"threads", [&] { launchFromThreads(value); }},
      {"time", [&] { timeLaunches(std::stoi(value)); }},
      {"fork", [&] { fork() ? void(wait(nullptr)) : std::exit(0); }},
      {"vanish", [&] { _exit(0); }},
      {"shell", [&] { check(CUresult(std::system(text))); }}, // NOLINT(bugprone-command-processor)
      {"next", [&] { std::puts(dlsym(RTLD_NEXT, text) ? "found" : dlerror()); }}};
  // clang-format on
  steps.at(step)();
  std::fflush(stdout);
}

} // namespace

int main(int argc, char **argv) {
  route = argv[1];
  check(cuInit(0));
  for (const std::string &step : std::vector<std::string>(argv + 2, argv + argc)) {
    size_t equals = step.find('=');
    runStep(step.substr(0, equals), equals == step.npos ? "" : step.substr(equals + 1));
  }
}

// Runs probes on a GPU. A fault leaves a process unable to use the GPU, so a child process does
// the work, and another goes on after it.

#include "runtime/Driver.h"
#include "support/Error.h"
#include "tests/models/Commands.h"

#include <algorithm>
#include <atomic>
#include <iostream>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace resass::probe {
namespace {

constexpr int noGpuStatus = 77;
constexpr unsigned secondsPerProbe = 20;

/// Device memory that grows.
class Buffer {
public:
  CUdeviceptr reserve(size_t bytes) {
    if (bytes > size) {
      if (size)
        RESASS_DRIVER_CALL(cuMemFree, address);
      RESASS_DRIVER_CALL(cuMemAlloc, &address, size = bytes);
    }
    return address;
  }

private:
  CUdeviceptr address = 0;
  size_t size = 0;
};

/// The GPU's name, or nothing.
std::optional<std::string> openHopper() try {
  CUdevice device = 0;
  CUcontext context = nullptr;
  int major = 0;
  char name[128] = {};
  RESASS_DRIVER_CALL(cuInit, 0);
  RESASS_DRIVER_CALL(cuDeviceGet, &device, 0);
  RESASS_DRIVER_CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                     device);
  if (major != 9)
    return std::nullopt;
  RESASS_DRIVER_CALL(cuDeviceGetName, name, sizeof(name) - 1, device);
  RESASS_DRIVER_CALL(cuDevicePrimaryCtxRetain, &context, device);
  RESASS_DRIVER_CALL(cuCtxSetCurrent, context);
  return name;
} catch (const runtime::DriverError &error) {
  std::cerr << error.what() << '\n';
  return std::nullopt;
}

std::vector<uint32_t> launch(const Probe &probe, unsigned blocks) {
  static Buffer inputBuffer, resultBuffer;
  std::vector<uint32_t> inputs = makeInputs(probe, blocks),
                        results(size_t{blocks} * blockThreads * probe.resultWords());
  CUdeviceptr from = inputBuffer.reserve(4 * inputs.size()),
              to = resultBuffer.reserve(4 * results.size());
  uint64_t constant = makeConstant(probe);
  void *parameters[] = {&from, &to, &constant};
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  RESASS_DRIVER_CALL(cuModuleLoadData, &module, buildCubin(probe).data());
  RESASS_DRIVER_CALL(cuModuleGetFunction, &function, module, "probe");
  if (!inputs.empty())
    RESASS_DRIVER_CALL(cuMemcpyHtoD, from, inputs.data(), 4 * inputs.size());
  RESASS_DRIVER_CALL(cuMemsetD32, to, 0xdeadbeef, results.size());
  RESASS_DRIVER_CALL(cuLaunchKernel, function, blocks, 1, 1, blockThreads, 1, 1, 0, nullptr,
                     parameters, nullptr);
  RESASS_DRIVER_CALL(cuMemcpyDtoH, results.data(), to, 4 * results.size());
  RESASS_DRIVER_CALL(cuModuleUnload, module);
  return results;
}

/// `next` is shared with the parent, which so learns where a fault was.
int work(std::span<const Sample::Entry> entries, std::atomic<size_t> &next, unsigned scale) try {
  std::optional<std::string> gpu = openHopper();
  if (!gpu)
    return noGpuStatus;
  std::cout << Recording::header(*gpu) << std::flush;
  for (; next < entries.size(); ++next) {
    alarm(secondsPerProbe);
    Probe probe(entries[next].word);
    std::cout << Recording::entry(probe.word, launch(probe, scale * probe.fullBlocks()))
              << std::flush;
  }
  return 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}

} // namespace

bool record(const Sample &sample, unsigned scale) {
  void *page =
      mmap(nullptr, sizeof(size_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED)
    throw std::bad_alloc();
  std::atomic<size_t> &next = *new (page) std::atomic<size_t>(0);
  // Forms that no compiler emits may fault, so they come last, in case the run is cut short.
  std::vector<Sample::Entry> entries = sample.entries;
  std::ranges::stable_partition(entries, &Sample::Entry::isInCorpus);
  while (next < entries.size()) {
    int status = 0;
    pid_t child = fork();
    if (child == 0)
      _exit(work(entries, next, scale));
    if (child < 0 || waitpid(child, &status, 0) < 0)
      throw std::runtime_error("can't start a process");
    if (WIFEXITED(status) && WEXITSTATUS(status) == noGpuStatus)
      return false;
    if (next == entries.size())
      break;
    Probe failed(entries[next].word);
    std::cerr << "fault: " << failed.text << '\n';
    std::cout << Recording::entry(failed.word, {}) << std::flush;
    ++next;
    // Its siblings may well fault too, and each fault costs a new process.
    std::stable_partition(entries.begin() + next, entries.end(), [&](const Sample::Entry &entry) {
      return entry.isInCorpus || decode(arch, entry.word)->mnemonic != failed.instruction.mnemonic;
    });
  }
  return true;
}

} // namespace resass::probe

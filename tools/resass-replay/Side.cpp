#include "tools/resass-replay/Side.h"

#include <algorithm>

namespace resass::replay {
namespace {

constexpr size_t bandBytes = 64 << 10;
/// Not poison, or a kernel that copies unwritten elements too far would go unnoticed. Like poison,
/// it spoils a result that a read from a band enters: it is a NaN in f16, and huge in other types.
constexpr uint8_t bandByte = 0xfe;

} // namespace

GuardedBuffers::GuardedBuffers(const cases::Case &launch) : launch(launch) {
  for (const cases::Buffer &buffer : launch.buffers) {
    const gpu::Buffer &allocation = allocations.emplace_back(buffer.bytes() + 2 * bandBytes);
    RESASS_DRIVER_CALL(cuMemsetD8, allocation.address, bandByte, allocation.bytes);
  }
}

CUdeviceptr GuardedBuffers::address(size_t buffer) const {
  return allocations[buffer].address + bandBytes;
}

std::optional<std::string> GuardedBuffers::findStrayWrite() const {
  static const cases::Contents intact(bandBytes, bandByte);
  for (size_t index = 0; index < allocations.size(); ++index) {
    const gpu::Buffer &allocation = allocations[index];
    for (bool before : {false, true}) {
      auto band = allocation.read<uint8_t>(before ? 0 : allocation.bytes - bandBytes, bandBytes);
      if (band == intact)
        continue;
      size_t position = std::ranges::mismatch(band, intact).in1 - band.begin();
      return (before ? std::to_string(bandBytes - position) + " bytes before the start of "
                     : std::to_string(position) + " bytes past the end of ") +
             launch.buffers[index].name;
    }
  }
  return std::nullopt;
}

Side::Side(const Trial &trial, bool second, const GuardedBuffers &buffers)
    : name(!second            ? "original"
           : trial.recompiled ? "recompiled"
                              : "converted"),
      launch(trial.launch), signature(*trial.original.function) {
  if (!second || trial.recompiled)
    loadKernel(second ? *trial.recompiled : trial.original);
  else
    conversion = gpu::loadConversion(trial.converted);
  for (const cases::Buffer &buffer : launch.buffers) {
    CUdeviceptr address = buffers.address(addresses.size());
    if (!buffer.variable.empty())
      RESASS_DRIVER_CALL(cuModuleGetGlobal, &address, nullptr, module.get(),
                         buffer.variable.c_str());
    addresses.push_back(address);
  }
  parameters = packParameters(launch, signature, addresses);
}

void Side::loadKernel(const Selection &selection) {
  CUmodule loaded = nullptr;
  RESASS_DRIVER_CALL(cuModuleLoadData, &loaded, selection.cubin().bytes().data());
  module = {loaded, RESASS_DRIVER_FUNCTION(cuModuleUnload)};
  RESASS_DRIVER_CALL(cuModuleGetFunction, &function, loaded, selection.function->name.c_str());
  RESASS_DRIVER_CALL(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     launch.dynamicSharedBytes);
}

ResassLaunch Side::request(CUstream stream) const {
  ResassLaunch result{
      .params = parameters.data(), .paramBytes = parameters.size(), .stream = stream};
  std::ranges::copy(launch.grid, result.grid);
  std::ranges::copy(launch.block, result.block);
  return result;
}

std::optional<std::string> Side::refusal() const {
  ResassLaunch probe = request(nullptr);
  unsigned entry = 0;
  if (conversion && resass_select_entry(conversion.get(), &probe, &entry) == RESASS_REFUSED)
    return resass_last_error();
  return std::nullopt;
}

void Side::upload(const cases::Results &contents) const {
  for (size_t index = 0; index < contents.size(); ++index)
    if (!contents[index].empty())
      RESASS_DRIVER_CALL(cuMemcpyHtoD, addresses[index], contents[index].data(),
                         contents[index].size());
}

void Side::enqueue(CUstream stream) const {
  if (conversion) {
    ResassLaunch original = request(stream);
    return gpu::requireSuccess(resass_launch(conversion.get(), &original));
  }
  std::vector<void *> arguments;
  for (const Function::Parameter &parameter : signature.parameters)
    arguments.push_back(const_cast<uint8_t *>(
        slice(parameters, parameter.offset, parameter.size, "a parameter").data()));
  RESASS_DRIVER_CALL(cuLaunchKernel, function, launch.grid[0], launch.grid[1], launch.grid[2],
                     launch.block[0], launch.block[1], launch.block[2], launch.dynamicSharedBytes,
                     stream, arguments.data(), nullptr);
}

cases::Results Side::run(const cases::Results &initial) const {
  upload(initial);
  enqueue(nullptr);
  gpu::synchronize();
  cases::Results results;
  for (const cases::Contents &before : initial) {
    CUdeviceptr address = addresses[results.size()];
    cases::Contents &after = results.emplace_back(before.size());
    if (!after.empty())
      RESASS_DRIVER_CALL(cuMemcpyDtoH, after.data(), address, after.size());
  }
  return results;
}

} // namespace resass::replay

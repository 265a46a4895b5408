#include "lifter/support/Error.h"
#include "lifter/support/Sha256.h"
#include "runtime/Kernel.h"

#include <filesystem>
#include <fstream>

using namespace resass;

namespace {

constexpr uintmax_t maxSidecarBytes = 4 << 20;
constexpr uintmax_t maxCubinBytes = 1 << 30;

/// Reads into the heap: a mapped file could change after its hash was checked.
std::string readWholeFile(const std::string &path, uintmax_t limit) {
  std::error_code error;
  uintmax_t size = std::filesystem::file_size(path, error);
  if (error)
    throw InputError("cannot read " + path + ": " + error.message());
  if (size > limit)
    throw InputError(path + " is too large to be an output of resass");
  std::string contents(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(contents.data(), contents.size()))
    throw InputError("cannot read " + path);
  return contents;
}

sidecar::Sidecar readSidecar(const std::string &path) {
  std::string text = readWholeFile(path, maxSidecarBytes);
  return naming(path, [&] { return sidecar::fromJson(text); });
}

size_t bytesOf(const sidecar::Parameter &parameter, const sidecar::ExprPool &exprs) {
  if (const auto *bytes = std::get_if<sidecar::OriginalBytes>(&parameter))
    return bytes->size;
  if (const auto *scalar = std::get_if<sidecar::Scalar>(&parameter))
    return exprs.width(scalar->value) / 8;
  return sizeof(CUtensorMap);
}

} // namespace

ResassKernel::Function::Function(CUmodule module, const sidecar::Entry &entry,
                                 const sidecar::ExprPool &exprs) {
  CUresult result =
      RESASS_DRIVER_FUNCTION(cuModuleGetFunction)(&handle, module, entry.symbol.c_str());
  if (result == CUDA_ERROR_NOT_FOUND)
    throw InputError("the cubin lacks the sidecar's entry " + entry.symbol);
  runtime::checkDriverCall(result, "cuModuleGetFunction");
  // The only way to count a function's parameters is to ask for one too many, which
  // compute-sanitizer reports as an error.
  for (size_t index = 0; index < entry.parameters.size(); ++index) {
    size_t offset = 0, size = 0;
    result = RESASS_DRIVER_FUNCTION(cuFuncGetParamInfo)(handle, index, &offset, &size);
    if (result != CUDA_ERROR_INVALID_VALUE)
      runtime::checkDriverCall(result, "cuFuncGetParamInfo");
    if (size != bytesOf(entry.parameters[index], exprs) || offset + size > sidecar::maxParamBytes)
      throw InputError("the sidecar and the cubin disagree on parameter " + std::to_string(index) +
                       " of " + entry.symbol);
    offsets.push_back(offset);
    paramBytes = std::max(paramBytes, offset + size);
  }
  RESASS_DRIVER_CALL(cuFuncSetAttribute, handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     entry.dynamicSharedBytes);
}

std::unique_ptr<ResassKernel> ResassKernel::load(const std::string &cubinPath) {
  std::string cubin = readWholeFile(cubinPath, maxCubinBytes);
  std::string sidecarPath = cubinPath + std::string(sidecar::fileSuffix);
  sidecar::Sidecar description = readSidecar(sidecarPath);
  std::string hash = sha256({reinterpret_cast<const uint8_t *>(cubin.data()), cubin.size()});
  if (hash != description.cubinSha256)
    throw InputError(sidecarPath + " does not match its cubin: it was written for SHA-256 " +
                     description.cubinSha256 + ", and " + cubinPath + " has " + hash);
  return std::unique_ptr<ResassKernel>(new ResassKernel(std::move(description), cubin));
}

ResassKernel::ResassKernel(sidecar::Sidecar description, const std::string &cubin)
    : sidecar(std::move(description)) {
  // Launches name their errors, and must not be the first to look this function up.
  runtime::driverErrorName(CUDA_SUCCESS);

  CUdevice device = 0;
  if (CUresult result = RESASS_DRIVER_FUNCTION(cuCtxGetDevice)(&device))
    throw runtime::DriverError(std::string("no CUDA context is current: ") +
                               runtime::driverErrorName(result));
  int count = 0;
  RESASS_DRIVER_CALL(cuDeviceGetAttribute, &count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                     device);
  smCount = count;

  CUmodule loaded = nullptr;
  CUresult result = RESASS_DRIVER_FUNCTION(cuModuleLoadData)(&loaded, cubin.data());
  if (result == CUDA_ERROR_NO_BINARY_FOR_GPU)
    throw runtime::DriverError("the cubin was built for another architecture than this GPU's");
  runtime::checkDriverCall(result, "cuModuleLoadData");
  module.reset(loaded);
  for (const sidecar::Entry &entry : sidecar.entries)
    functions.emplace_back(loaded, entry, sidecar.exprs);
}

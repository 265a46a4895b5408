#include "runtime/TensorMapCache.h"

#include "runtime/Failure.h"

namespace resass::runtime {
namespace {

constexpr const char *tensorMapGuard = "tensor-map";

CUtensorMapDataType dataTypeOf(sidecar::ElementType type) {
  constexpr std::array types{CU_TENSOR_MAP_DATA_TYPE_UINT8,   CU_TENSOR_MAP_DATA_TYPE_UINT16,
                             CU_TENSOR_MAP_DATA_TYPE_UINT32,  CU_TENSOR_MAP_DATA_TYPE_UINT64,
                             CU_TENSOR_MAP_DATA_TYPE_FLOAT16, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
                             CU_TENSOR_MAP_DATA_TYPE_FLOAT32, CU_TENSOR_MAP_DATA_TYPE_FLOAT64};
  return types[static_cast<size_t>(type)];
}

CUtensorMapSwizzle swizzleOf(uint32_t bytes) {
  return bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
         : bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
         : bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                       : CU_TENSOR_MAP_SWIZZLE_NONE;
}

CUtensorMapL2promotion promotionOf(uint32_t bytes) {
  return bytes == 256   ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B
         : bytes == 128 ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B
         : bytes == 64  ? CU_TENSOR_MAP_L2_PROMOTION_L2_64B
                        : CU_TENSOR_MAP_L2_PROMOTION_NONE;
}

} // namespace

uint64_t TensorMapCache::Key::hash() const {
  uint64_t state = 0;
  auto mix = [&](uint64_t word) { state = (state ^ state >> 32 ^ word) * 0x9E3779B97F4A7C15; };
  mix(reinterpret_cast<uintptr_t>(map));
  mix(address);
  for (uint64_t size : dims)
    mix(size);
  for (uint64_t stride : strides)
    mix(stride);
  return state;
}

/// The driver checks these limits too, but doesn't say which one was broken.
ResassStatus TensorMapCache::evaluate(const sidecar::ExprValues &values, Key &key) {
  const sidecar::TensorMap &map = *key.map;
  const char *name = map.name.c_str();
  key.address = values[map.address].value_or(0);
  if (key.address == 0 || key.address % 16 != 0)
    return refuse(tensorMapGuard, "the address of '%s' is a multiple of 16 and not null", name);
  for (size_t axis = 0; axis < map.dims.size(); ++axis) {
    key.dims[axis] = values[map.dims[axis]].value_or(0);
    if (key.dims[axis] == 0 || key.dims[axis] > uint64_t{1} << 32)
      return refuse(tensorMapGuard, "axis %zu of '%s' has from 1 to 2^32 elements", axis, name);
  }
  for (size_t index = 0; index < map.strides.size(); ++index) {
    key.strides[index] = values[map.strides[index]].value_or(UINT64_MAX);
    if (key.strides[index] % 16 != 0 || key.strides[index] >= uint64_t{1} << 40)
      return refuse(tensorMapGuard, "axis %zu of '%s' has a stride of 16n bytes, below 2^40",
                    index + 1, name);
  }
  return RESASS_OK;
}

/// A copy that reads no row still touches its map's address, where the original touches nothing.
/// Memory can be freed at any time, so the answer isn't remembered.
ResassStatus TensorMapCache::checkAddress(const Key &key) const {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void *answer = &type;
  if (CUresult result = describePointer(1, &attribute, &answer, key.address))
    return fail(RESASS_DRIVER_ERROR, "cuPointerGetAttributes failed with %s",
                driverErrorName(result));
  return type ? RESASS_OK
              : refuse("input-address", "the address of '%s' is in memory that the driver knows",
                       key.map->name.c_str());
}

ResassStatus TensorMapCache::callDriver(const Key &key, CUtensorMap &encoded) const {
  const sidecar::TensorMap &map = *key.map;
  constexpr std::array<cuuint32_t, sidecar::maxRank> everyElement{1, 1, 1, 1, 1};
  CUresult result = encodeTiled(
      &encoded, dataTypeOf(map.type), map.dims.size(), reinterpret_cast<void *>(key.address),
      key.dims.data(), key.strides.data(), map.box.data(), everyElement.data(),
      CU_TENSOR_MAP_INTERLEAVE_NONE, swizzleOf(map.swizzleBytes), promotionOf(map.l2PromotionBytes),
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result == CUDA_ERROR_INVALID_VALUE)
    return refuse(tensorMapGuard, "the driver can describe '%s'", map.name.c_str());
  if (result != CUDA_SUCCESS)
    return fail(RESASS_DRIVER_ERROR, "cuTensorMapEncodeTiled failed with %s",
                driverErrorName(result));
  return RESASS_OK;
}

ResassStatus TensorMapCache::encode(const sidecar::TensorMap &map,
                                    const sidecar::ExprValues &values, bool inGraph,
                                    CUtensorMap &encoded) const {
  Key key{&map};
  if (ResassStatus status = evaluate(values, key))
    return status;
  // A graph's own allocations exist only while it runs.
  if (ResassStatus status = inGraph ? RESASS_OK : checkAddress(key))
    return status;

  Slot &slot = slots[key.hash() >> (64 - slotBits)];
  // Encoding again is cheaper than waiting for another thread.
  std::unique_lock lock(slot.mutex, std::try_to_lock);
  if (lock && slot.key == key) {
    encoded = slot.encoded;
    return RESASS_OK;
  }
  ResassStatus status = callDriver(key, encoded);
  if (lock && status == RESASS_OK) {
    slot.key = key;
    slot.encoded = encoded;
  }
  return status;
}

} // namespace resass::runtime

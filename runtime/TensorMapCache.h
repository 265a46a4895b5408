// Encodes a sidecar's tensor maps for a launch, and remembers recent ones.
#pragma once

#include "runtime/Driver.h"
#include "runtime/resass.h"
#include "runtime/sidecar/Sidecar.h"

#include <mutex>

namespace resass::runtime {

/// A tensor map is a pure function of its fields, so a remembered one never goes stale.
class TensorMapCache {
public:
  ResassStatus encode(const sidecar::TensorMap &map, const sidecar::ExprValues &values,
                      bool inGraph, CUtensorMap &encoded) const;

private:
  struct Key {
    const sidecar::TensorMap *map = nullptr;
    uint64_t address = 0;
    std::array<cuuint64_t, sidecar::maxRank> dims{};
    std::array<cuuint64_t, sidecar::maxRank - 1> strides{};
    bool operator==(const Key &) const = default;
    uint64_t hash() const;
  };

  struct Slot {
    CUtensorMap encoded;
    Key key;
    std::mutex mutex;
  };

  static ResassStatus evaluate(const sidecar::ExprValues &values, Key &key);
  ResassStatus checkAddress(const Key &key) const;
  ResassStatus callDriver(const Key &key, CUtensorMap &encoded) const;

  static constexpr unsigned slotBits = 8;
  mutable std::array<Slot, 1 << slotBits> slots;
  decltype(&cuTensorMapEncodeTiled) encodeTiled = RESASS_DRIVER_FUNCTION(cuTensorMapEncodeTiled);
  decltype(&cuPointerGetAttributes) describePointer =
      RESASS_DRIVER_FUNCTION(cuPointerGetAttributes);
};

} // namespace resass::runtime

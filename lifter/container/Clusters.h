#pragma once

#include "lifter/container/Cubin.h"

#include <algorithm>

namespace resass {

/// Whether the cubin has `kernel` launched in clusters, as `__cluster_dims__` does.
inline bool runsInClusters(const Cubin &cubin, const Function &kernel) {
  constexpr uint8_t explicitCluster = 0x3e;
  auto asksForClusters = [](const info::Record &record) {
    return record.attribute == info::ClusterSize || record.attribute == explicitCluster;
  };
  return std::ranges::any_of(cubin.elf.sections, [&](const elf::Section &section) {
    return section.type == elf::CudaInfo && section.info == kernel.section &&
           std::ranges::any_of(info::readRecords(section.contents), asksForClusters);
  });
}

} // namespace resass

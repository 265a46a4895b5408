// The memory that a launch writes.
#pragma once

#include "runtime/resass.h"
#include "runtime/sidecar/Arguments.h"

namespace resass::exec {

/// What one work item writes of one output.
struct WrittenRows {
  const sidecar::View *view;
  std::array<uint32_t, 3> block;
  uint64_t start, stride, rows, columns;

  uint64_t rowBytes() const { return columns * sidecar::elementBytes(view->type); }
  uint64_t end() const { return start + (rows - 1) * stride + rowBytes(); }
};

/// Reads the device memory that lengths are in, after the stream's earlier work. Throws
/// DriverError, or InputError for a launch whose outputs make no sense.
std::vector<WrittenRows> findWrittenRows(const sidecar::Arguments &arguments,
                                         const ResassLaunch &launch);

/// Waits for the stream.
void copyToHost(void *target, uint64_t source, size_t bytes, CUstream_st *stream);

} // namespace resass::exec

// The attribute records of `.nv.info` and `.nv.compat` sections.
#pragma once

#include "support/Bytes.h"

#include <vector>

namespace resass::info {

/// The attributes that resass knows. All others are carried along unchanged.
enum Attribute : uint8_t {
  MaxThreads = 0x05,
  ParameterBank = 0x0a,
  Externals = 0x0f,
  RequiredThreads = 0x10,
  FrameSize = 0x11,
  MinStackSize = 0x12,
  ParameterInfo = 0x17,
  ExitOffsets = 0x1c,
  BlockIndexReadOffsets = 0x1d,
  CallStackSize = 0x1e,
  CacheModeLoadOffsets = 0x25,
  SystemAtomicOffsets = 0x27,
  CooperativeOffsets = 0x28,
  /// One for each of the cooperative offsets.
  CooperativeMasks = 0x29,
  HalfAtomicOffsets = 0x2d,
  HalfAtomicRegisters = 0x2e,
  RegisterCount = 0x2f,
  WarpWideOffsets = 0x31,
  IndirectBranchTargets = 0x34,
  Workarounds = 0x36,
  ApiVersion = 0x37,
  BarrierOffsets = 0x39,
  ClusterSize = 0x3d,
  MaxClusterSize = 0x3f,
  UnusedLoadBytes = 0x44,
  LargeParameterInfo = 0x45,
  SystemCallOffsets = 0x46,
  SystemFenceOffsets = 0x47,
  Annotations = 0x55,
};

struct Record {
  uint8_t attribute;
  /// The value of a record without a payload.
  uint16_t value;
  Bytes payload;
  /// The header and the payload.
  Bytes bytes;

  uint32_t word(size_t index) const {
    return load<uint32_t>(payload, 4 * index, "the value of a .nv.info attribute");
  }
  std::vector<uint32_t> words() const;
};

std::vector<Record> readRecords(Bytes section);

/// Appends nothing for an empty payload.
void appendRecord(uint8_t attribute, std::span<const uint32_t> payload,
                  std::vector<uint8_t> &section);

struct IndirectBranch {
  uint32_t address, flags;
  /// In the order of the jump table.
  std::vector<uint32_t> targets;
};

std::vector<IndirectBranch> readIndirectBranches(const Record &record);

} // namespace resass::info

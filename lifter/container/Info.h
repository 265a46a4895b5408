// The attribute records of `.nv.info` and `.nv.compat` sections.
#pragma once

#include "lifter/support/Bytes.h"

#include <vector>

namespace resass::info {

/// The attributes that resass interprets. All others are carried along unchanged.
enum Attribute : uint8_t {
  MaxThreads = 0x05,
  ParameterBank = 0x0a,
  RequiredThreads = 0x10,
  FrameSize = 0x11,
  MinStackSize = 0x12,
  ParameterInfo = 0x17,
  RegisterCount = 0x2f,
  IndirectBranchTargets = 0x34,
  LargeParameterInfo = 0x45,
};

struct Record {
  uint8_t attribute;
  /// The value of a record without a payload.
  uint16_t value;
  Bytes payload;
  /// Where the payload starts in the section.
  size_t offset;

  size_t wordCount() const { return payload.size() / 4; }
  uint32_t word(size_t index) const {
    return load<uint32_t>(payload, 4 * index, "the value of a .nv.info attribute");
  }
};

std::vector<Record> readRecords(Bytes section);

} // namespace resass::info

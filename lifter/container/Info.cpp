#include "lifter/container/Info.h"

using namespace resass;

namespace {
struct RecordHeader {
  /// In this format, `value` is the size of a payload.
  static constexpr uint8_t sized = 4;

  uint8_t format, attribute;
  uint16_t value;
};
} // namespace

std::vector<uint32_t> info::Record::words() const {
  std::vector<uint32_t> result;
  while (4 * result.size() < payload.size())
    result.push_back(word(result.size()));
  return result;
}

std::vector<info::Record> info::readRecords(Bytes section) {
  std::vector<Record> records;
  for (size_t offset = 0; offset < section.size(); offset += records.back().bytes.size()) {
    auto header = load<RecordHeader>(section, offset, "a .nv.info attribute");
    size_t size = header.format == RecordHeader::sized ? header.value : 0;
    Bytes bytes = slice(section, offset, sizeof(header) + size, "a .nv.info attribute");
    records.push_back({header.attribute, header.value, bytes.last(size), bytes});
  }
  return records;
}

void info::appendRecord(uint8_t attribute, std::span<const uint32_t> payload,
                        std::vector<uint8_t> &section) {
  if (payload.empty())
    return;
  if (payload.size_bytes() > UINT16_MAX)
    throw InputError("a list of instructions in .nv.info has grown too long");
  RecordHeader header{RecordHeader::sized, attribute, static_cast<uint16_t>(payload.size_bytes())};
  size_t offset = section.size();
  section.resize(offset + sizeof(header) + payload.size_bytes());
  std::memcpy(&section[offset], &header, sizeof(header));
  std::memcpy(&section[offset + sizeof(header)], payload.data(), payload.size_bytes());
}

std::vector<info::IndirectBranch> info::readIndirectBranches(const Record &record) {
  std::vector<IndirectBranch> branches;
  for (size_t i = 0; 4 * i < record.payload.size();) {
    IndirectBranch &branch =
        branches.emplace_back(IndirectBranch{record.word(i), record.word(i + 1)});
    uint32_t count = record.word(i + 2);
    for (i += 3; count--; ++i)
      branch.targets.push_back(record.word(i));
  }
  return branches;
}

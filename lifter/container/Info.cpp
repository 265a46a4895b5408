#include "lifter/container/Info.h"

using namespace resass;

std::vector<info::Record> info::readRecords(Bytes section) {
  struct RecordHeader {
    uint8_t format, attribute;
    uint16_t value;
  };
  constexpr uint8_t sizedFormat = 4;
  std::vector<Record> records;
  for (size_t offset = 0; offset < section.size();) {
    auto header = load<RecordHeader>(section, offset, "a .nv.info attribute");
    offset += sizeof(header);
    size_t size = header.format == sizedFormat ? header.value : 0;
    records.push_back({header.attribute, header.value,
                       slice(section, offset, size, "a .nv.info attribute"), offset});
    offset += size;
  }
  return records;
}

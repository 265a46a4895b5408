#include "lifter/container/Archive.h"

#include <charconv>

using namespace resass;

static std::optional<uint64_t> leadingNumber(std::string_view digits) {
  uint64_t value = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc())
    return std::nullopt;
  return value;
}

void ar::forEachMember(Extent file, const std::function<void(const Member &)> &visit) {
  for (uint64_t offset = magic.size(); offset < file.size;) {
    std::string header = file.slice(offset, headerSize, "an archive header").head(headerSize);
    std::optional<uint64_t> size = leadingNumber(header.substr(sizeOffset, sizeDigits));
    if (!size || !header.ends_with("`\n"))
      throw InputError("corrupt: an archive member has a bad header");
    uint64_t nameSize =
        header.starts_with("#1/") ? leadingNumber(header.substr(3, 13)).value_or(0) : 0;
    nameSize = std::min(nameSize, *size);
    visit({file.slice(offset, headerSize + nameSize, "an archive member"),
           file.slice(offset + headerSize + nameSize, *size - nameSize, "an archive member")});
    offset += headerSize + *size + *size % 2;
  }
}

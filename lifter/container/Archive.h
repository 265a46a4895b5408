// The members of an `ar` archive.
#pragma once

#include "lifter/container/Slices.h"

namespace resass::ar {

inline constexpr std::string_view magic = "!<arch>\n";
inline constexpr size_t headerSize = 60, sizeOffset = 48, sizeDigits = 10;

struct Member {
  /// With the long name that BSD archives put in front of the contents.
  Extent header;
  Extent contents;
};

/// Throws InputError.
void forEachMember(Extent file, const std::function<void(const Member &)> &visit);

} // namespace resass::ar

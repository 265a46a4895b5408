// Reads zip and tar files, and writes zip files, through libarchive. No member goes to the disk.
#pragma once

#include "port/Splices.h"

#include <functional>

struct archive;
struct archive_entry;

namespace resass::port {

inline bool isZip(Bytes file) { return asText(file).starts_with("PK\3\4"); }

struct ZipMember {
  std::string name;
  Blob contents;
  /// Its type, permissions and time.
  std::shared_ptr<archive_entry> entry;
};

/// What a package and those inside it have used of the limits.
struct PackageBudget {
  uint64_t members = 0, bytes = 0;
};

/// Unpacks one member at a time. Throws InputError. For a stated size or count that is past a limit
/// it does so before that member is unpacked, and in a zip file before the first.
void forEachMember(Bytes file, PackageBudget &budget,
                   const std::function<void(const ZipMember &)> &visit);

class ZipWriter {
public:
  ZipWriter();
  ZipWriter(const ZipWriter &) = delete;

  /// Adds a member like `member`, with these contents.
  void add(const ZipMember &member, Bytes contents);
  Blob finish();

private:
  Blob bytes;
  std::shared_ptr<archive> writer;
};

} // namespace resass::port

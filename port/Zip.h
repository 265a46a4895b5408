// Reads and writes zip files in memory, through libarchive. No member is ever written to the disk.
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

/// Unpacks one member at a time. Throws InputError, and for a stated size or count that is past a
/// limit it does so before the first member.
void forEachZipMember(Bytes file, const std::function<void(const ZipMember &)> &visit);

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

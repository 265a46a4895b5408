// The folder that holds a Cache for each build of resass and its options.
#pragma once

#include "runtime/exec/Cache.h"

#include <filesystem>

namespace resass::exec {

class CacheRoot {
public:
  /// `given` is empty for the default. Throws InputError for a folder that others can write to, and
  /// for a bad $RESASS_CACHE_LIMIT.
  explicit CacheRoot(const std::string &given);

  /// The folder for all that an entry depends on besides its key. Throws InputError.
  std::string folderFor(const std::string &converter, bool isStrict) const;

  /// Prints the entries to standard output.
  void show() const;
  /// Removes entries until the rest are within the limit, those that were used longest ago first.
  void trim() const { trimTo(limit); }
  /// Entries that are being made stay. Throws InputError.
  void clear() const;

private:
  struct Item {
    Cache cache;
    std::string key;
    uint64_t bytes;
    std::filesystem::file_time_type used;
  };

  std::vector<Cache> caches() const;
  /// The last to be used comes first.
  std::vector<Item> items() const;
  void trimTo(uint64_t bytes) const;

  std::filesystem::path root;
  uint64_t limit;
};

} // namespace resass::exec

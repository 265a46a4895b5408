#pragma once

#include "support/Bytes.h"

#include <vector>

namespace resass {

struct OutputFile {
  std::string path;
  Bytes contents;
  /// Otherwise a file keeps the permissions of the one that it replaces.
  bool isExecutable = false;
};

/// Writes all of `files` or none, even if the process is killed. On failure it throws InputError,
/// and what the paths held before is intact. `-` is standard output; it, pipes and devices are
/// written in place.
void writeFiles(const std::vector<OutputFile> &files);

/// Throws the InputError that writing `path` is bound to end in, so that long work fails early.
void checkWritable(const std::string &path);

} // namespace resass

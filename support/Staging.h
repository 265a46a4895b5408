// Puts new files in the place of old ones, all in one step. `writeFiles` is the way to use it.
#pragma once

#include "support/OutputFiles.h"

#include <filesystem>
#include <list>

namespace resass::staging {

[[noreturn]] void failToWrite(const std::string &path, int error);

/// The file that `path` stands for: a symbolic link is followed, not replaced.
std::filesystem::path resolve(const std::string &path);

/// Writes `file` to `descriptor`, and closes that.
void writeContents(int descriptor, const OutputFile &file, bool toDisk = false);

/// A new file beside its target, and what is needed to take its publication back.
struct StagedFile {
  explicit StagedFile(const OutputFile &file);
  StagedFile(const StagedFile &) = delete;
  ~StagedFile();

  void write();
  void backUp();
  void replaceWith(const std::filesystem::path &source);
  void retract() const;

  const OutputFile &file;
  std::filesystem::path target, fresh, backup, link;
  bool hadTarget = false, isReplaced = false;
};

/// Throws InputError, with the old files back in their places.
void publish(std::list<StagedFile> &files);

} // namespace resass::staging

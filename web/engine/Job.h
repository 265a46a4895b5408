#pragma once

#include "diff/Report.h"
#include "web/engine/OpenFile.h"

#include <deque>

namespace resass::web {

/// What `resass diff` does with two builds, in steps between which the worker can answer the page.
class Job {
public:
  explicit Job(OpenFiles &files) : files(files), a(files), b(files) {}

  void addFile(bool isB, uint32_t file);
  /// As `--image`, and with `isNamed` also as `--kernel`.
  void addImage(bool isB, const diff::Entry &entry, bool isNamed);

  // Each of these returns an empty text after the last step.

  /// More pairs, as an array of `Pairing` in src/engine/types.ts.
  std::string nextPairs();
  /// More of what `--json` prints.
  std::string nextOfReport();

private:
  /// Returns false if all were paired before.
  bool pairMore();

  OpenFiles &files;
  OpenBuild a, b;
  diff::Choice choice;
  std::optional<diff::FunctionPairer> pairer;
  diff::Settings settings;
  std::deque<diff::EntryPair> waiting;
  std::optional<diff::JsonReport> report{std::in_place};
  diff::Tally tally;
};

} // namespace resass::web

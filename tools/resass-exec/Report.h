// What resass-exec prints to standard error when the program has ended.
#pragma once

#include "runtime/exec/Recording.h"
#include "tools/resass-exec/Usage.h"

namespace resass::exec {

void reportRecording(const Recording &run, const std::string &folder);

/// For a run that replaces kernels.
class RunReport {
public:
  /// Every launch that wasn't replaced has its reason.
  explicit RunReport(Launches launches);

  /// `originals` has the times that the gain is measured against.
  void print(const Recording &originals) const;

  bool hasConverted() const;
  /// The short names of those that took time.
  std::set<std::string> unconvertedAttention() const;

private:
  /// A kernel's launches of one outcome and reason.
  struct Row {
    Label label;
    Usage usage;
  };

  void printTable() const;
  void printGain(const Recording &originals) const;
  void printSwitches() const;
  void printKept() const;
  void printAdvice() const;

  Launches launches;
  /// The longest first.
  std::vector<Row> rows;
  Usage all;
  std::map<std::string, std::string> names;
};

} // namespace resass::exec

// The two files of results. docs/design/models.md describes them.
#pragma once

#include "tests/models/Probe.h"

#include <map>

namespace resass::probe {

/// The text file that is committed: the probes, and enough of their results to check a model.
struct Sample {
  struct Entry {
    isa::Word word;
    bool isInCorpus = false;
    /// Whether resass gives the instruction a meaning.
    bool isModelled = false;
    /// The digest of the results, or the first results themselves. Empty before a recording.
    std::vector<uint32_t> results;
  };

  /// Throws InputError.
  static Sample read(const std::string &path);
  void write(const std::string &path) const;

  std::string gpu = "none";
  std::vector<Entry> entries;
};

/// Every result of a run, in a binary file.
struct Recording {
  /// Throws InputError. Files may be concatenated. A probe that faulted has no results.
  static Recording read(const std::string &path);
  static std::string header(std::string_view gpu);
  static std::string entry(isa::Word word, std::span<const uint32_t> results);

  std::string gpu;
  std::map<isa::Word, std::vector<uint32_t>> results;
};

uint32_t digest(std::span<const uint32_t> results);

} // namespace resass::probe

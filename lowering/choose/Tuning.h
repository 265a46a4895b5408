// Measured choices of entry points. See docs/reference/tuning.md.
#pragma once

#include "passes/schedule/Schedule.h"

#include <cstdint>
#include <vector>

namespace resass::lowering {

/// What an entry point takes, in nanoseconds: once, for each tile, and for each step of a tile.
struct Costs {
  static constexpr int64_t most = 1'000'000;

  int64_t launch = 0, tile = 0, step = 0;
};

struct Candidate {
  schedule::Schedule schedule;
  Costs costs;
};

class Tuning {
public:
  static constexpr unsigned version = 1;

  /// Throws InputError.
  explicit Tuning(std::string_view text);
  /// The results that come with resass.
  static const Tuning &shipped();

  /// The winners for such programs. Empty if none were measured.
  std::vector<Candidate> entriesFor(int64_t headSize, bool uneven) const;

private:
  struct Class {
    int64_t headSize;
    bool uneven;
    std::vector<Candidate> entries;
  };
  std::vector<Class> classes;
};

} // namespace resass::lowering

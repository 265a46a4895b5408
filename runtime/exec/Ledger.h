// The counts of one run, in a file that resass-exec and all the program's processes map. So they
// are complete however a process ends.
#pragma once

#include <array>
#include <atomic>
#include <compare>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace resass::exec {

enum class Outcome : uint8_t {
  Replaced,
  /// Both kernels ran.
  Agreed,
  Differed,
  /// The folder has a conversion for the kernel, and the original ran or `--require` stopped it.
  FellBack,
  Unconverted,
  Recorded,
};

struct Shape {
  std::array<uint32_t, 3> grid{}, block{};
  uint32_t sharedBytes = 0;
  auto operator<=>(const Shape &) const = default;
};

/// What the launches of a tally have in common.
struct Label {
  Outcome outcome = Outcome::Unconverted;
  std::string symbol, reason, codeSha256, imageSha256;
  Shape shape;
  auto operator<=>(const Label &) const = default;
};

struct Counts {
  uint64_t launches = 0;
  /// How many of the launches were timed, and what those took.
  uint64_t timed = 0, nanoseconds = 0;
};

/// A line of the cache to itself, since threads count different kernels at once.
struct alignas(64) Tally {
  void count() { launches.fetch_add(1, std::memory_order_relaxed); }

  std::atomic<uint64_t> launches, timed, nanoseconds;
};

class Ledger {
public:
  /// Throws InputError.
  static void create(const std::string &path);

  /// If `path` is no ledger, as after resass-exec has ended, counts stay in this process.
  explicit Ledger(const std::string &path);
  Ledger(const Ledger &) = delete;

  /// A new tally, which lasts as long as the process.
  Tally &open(const Label &label);

  /// Prints to standard error, unless a process of this run has printed the same.
  void sayOnce(const char *severity, const std::string &text);

  /// Makes resass-exec exit with 1.
  void markFailed();
  bool hasFailed() const;

  /// The sums over all processes.
  std::map<Label, Counts> read() const;

private:
  struct Contents;
  struct Text {
    uint32_t offset, size;
  };

  Text intern(const std::string &text);

  Contents *contents;
  std::mutex mutex;
  std::map<std::string, Text> interned;
};

} // namespace resass::exec

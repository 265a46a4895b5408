// What the processes of one run tell each other, in memory that resass-exec and all of them map. So
// it is complete however a process ends, and needs no room on a disk.
#pragma once

#include "support/Bytes.h"

#include <array>
#include <atomic>
#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace resass::exec {

enum class Outcome : uint8_t {
  /// With a reason, `--check` couldn't check the launch.
  Replaced,
  /// The same, for a call that the framework would have given to another kernel.
  Routed,
  /// Both kernels ran.
  Agreed,
  Differed,
  /// There is a conversion for the kernel, and the original ran or `--require` stopped it.
  FellBack,
  /// The cache had no conversion for the kernel when the original ran.
  Awaited,
  Unconverted,
  Recorded,
  // These two count no launches.
  /// A route would send calls to the kernel, if it had a conversion.
  Wanted,
  /// The shapes of an operator that a route has left to the framework's default.
  Kept,
};

using Sizes = std::array<uint32_t, 3>;

struct Shape {
  Sizes grid{}, block{};
  uint32_t sharedBytes = 0;
  auto operator<=>(const Shape &) const = default;
};

/// What the launches of a tally have in common.
struct Label {
  Outcome outcome = Outcome::Unconverted;
  std::string symbol, reason, codeSha256, imageSha256;
  /// Of the kernel's entry in the cache.
  std::string key;
  Shape shape;
  auto operator<=>(const Label &) const = default;
};

struct Counts {
  void operator+=(const Counts &other) {
    launches += other.launches;
    timed += other.timed;
    nanoseconds += other.nanoseconds;
    nodes += other.nodes;
    before += other.before;
    after += other.after;
    first = std::min(first, other.first);
  }
  /// An estimate: launches that weren't timed count as the mean of the others.
  double seconds() const { return timed ? 1e-9 * nanoseconds / timed * launches : 0; }

  uint64_t launches = 0;
  /// How many launches the timed ones stand for, and what those took.
  uint64_t timed = 0, nanoseconds = 0;
  /// How many of the launches went into graphs, at least.
  uint64_t nodes = 0;
  /// Over the launches whose shape was timed both ways: nanoseconds without the conversion and
  /// with.
  uint64_t before = 0, after = 0;
  /// When the first came, counted from the start of the run.
  std::chrono::nanoseconds first = std::chrono::nanoseconds::max();
};

/// A line of the cache to itself, since threads count different kernels at once.
struct alignas(64) Tally {
  void count() { launches.fetch_add(1, std::memory_order_relaxed); }
  void compare(uint64_t without, uint64_t with) {
    before.fetch_add(without, std::memory_order_relaxed);
    after.fetch_add(with, std::memory_order_relaxed);
  }

  std::atomic<uint64_t> launches, timed, nanoseconds, nodes, before, after;
};

/// A kernel that resass-exec may convert.
struct Offer {
  std::string key, symbol;
  Sizes block;
  Bytes image;
};

class Ledger {
public:
  /// Returns its path, which lasts as long as this process. Throws InputError.
  static std::string create(bool takesOffers);

  /// If `path` is no ledger, as after resass-exec has ended, counts stay in this process.
  explicit Ledger(const std::string &path);
  Ledger(const Ledger &) = delete;

  std::chrono::system_clock::time_point start() const;

  /// A new tally, which lasts as long as the process.
  Tally &open(const Label &label);
  /// The sums over all processes.
  std::map<Label, Counts> read() const;

  /// Whether no process of this run has given the same text before.
  bool isFirstWith(const std::string &text);
  /// Prints to standard error, unless a process of this run has printed the same.
  void sayOnce(const char *severity, const std::string &text);

  /// Makes resass-exec exit with 1.
  void markFailed();
  bool hasFailed() const;

  /// Copies the image. An offer that finds no room is dropped.
  void offer(const Offer &offer);
  std::vector<Offer> offers() const;

  /// Tells all processes that the cache has a new entry.
  void announce();
  uint64_t announcements() const;

private:
  struct Contents;
  struct Text {
    uint32_t offset, size;
  };

  Text intern(const std::string &text);
  std::string spell(Text text) const;

  Contents *contents;
  std::span<uint8_t> images;
  std::mutex mutex;
  std::map<std::string, Text> interned;
};

} // namespace resass::exec

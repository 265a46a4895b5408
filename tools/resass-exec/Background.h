// Converts the offered kernels that take time into the cache, while the program runs.
#pragma once

#include "runtime/exec/CachedConversion.h"
#include "runtime/exec/Tool.h"
#include "tools/resass-exec/Request.h"

#include <list>
#include <set>

namespace resass::exec {

class Background {
public:
  Background(const Request &request, Ledger &ledger);
  Background(const Background &) = delete;
  ~Background() { stop(); }

  /// Collects and starts conversions, without waiting. What goes wrong gives one warning in a run.
  void step();
  size_t countUnfinished() const;
  /// Ends the conversions that are under way, and leaves nothing of them.
  void stop();

  /// Why a kernel that was offered ran unconverted.
  std::string explain(const Label &awaited) const;

private:
  struct Job {
    Offer offer;
    /// Otherwise it is a sibling of one that does.
    bool takesTime;
    bool isDone = false;
    std::unique_ptr<Cache::Claim> claim;
    std::optional<Tool> converter;
  };

  const Job *findJob(const std::string &key) const;
  void takeOffers();
  void addSiblings(const Offer &offer);
  void advance(Job &job);
  void start(Job &job);
  void collect(Job &job);
  static void drop(Job &job);

  const Request &request;
  Ledger &ledger;
  const Cache cache;
  const unsigned mostRunning;
  /// In the order in which they start.
  std::list<Job> jobs;
  /// The keys of the conversions that failed in a way that the next run may not.
  std::set<std::string> failures;
};

} // namespace resass::exec

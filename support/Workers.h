// Runs jobs in processes of their own, so that a crash or a lack of memory costs only one job.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <sys/types.h>

namespace resass {

class Workers {
public:
  /// How a job ended that did not return.
  struct Failure {
    bool wasKilled;
    std::string message;
  };
  using Ending = std::function<void(const std::optional<Failure> &)>;

  explicit Workers(unsigned count) : count(count) {}
  Workers(const Workers &) = delete;
  /// Kills the jobs that still run.
  ~Workers();

  /// Waits for a free worker, and calls `job` in a copy of this process, from which it reports
  /// through files. A later call of any of these three calls `ending`. Throws InputError.
  void start(const std::function<void()> &job, Ending ending);
  void awaitOne();
  void finish();

private:
  unsigned count;
  std::map<pid_t, Ending> running;
};

/// A folder, made if need be, that no other run writes to while this object lasts. If it was
/// made and stays empty, it is removed again.
class ClaimedFolder {
public:
  /// `run` names the other one in the InputError, as in "conversion".
  ClaimedFolder(const std::string &path, const std::string &run);
  ClaimedFolder(const ClaimedFolder &) = delete;
  ~ClaimedFolder();

private:
  std::string path;
  bool isNew;
  int lock;
};

} // namespace resass

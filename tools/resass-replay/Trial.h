// What to replay. All of it is read and checked before the GPU is opened.
#pragma once

#include "lifter/container/Library.h"
#include "verify/cases/Case.h"

#include <map>

namespace resass::replay {

/// A case, and the kernels to run it on.
struct Trial {
  cases::Case launch;
  Selection original;
  /// A kernel that takes the original's launch as it is.
  std::optional<Selection> recompiled;
  /// Or the path of one that takes it through its sidecar.
  std::string converted;

  bool hasSecond() const { return recompiled || !converted.empty(); }
};

/// Its trials refer to the files that it has opened, so it must outlive them.
class TrialReader {
public:
  /// A trial for each case at `casesPath`. `second` may be empty, and so may the query's kernel if
  /// a sidecar or the case names it. Throws InputError.
  void add(const std::string &casesPath, const std::string &original, const std::string &second,
           const Query &query);

  /// The same for each line `CASES ORIGINAL [SECOND]` of a file, with paths relative to its folder.
  void addList(const std::string &listPath);

private:
  Selection select(const std::string &path, Query query);

  std::map<std::string, Library> libraries;
  std::map<std::tuple<std::string, std::string, std::optional<unsigned>>, Selection> selections;

public:
  std::vector<Trial> trials;
};

} // namespace resass::replay

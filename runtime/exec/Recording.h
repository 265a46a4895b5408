// What `resass-exec --record` leaves in its folder. See docs/reference/exec.md.
#pragma once

#include "runtime/exec/Ledger.h"

namespace resass::exec {

struct RecordedKernel {
  /// An estimate: launches that weren't timed count as the mean of the others of their shape.
  double seconds() const;
  uint64_t launches() const;
  /// The block of most launches.
  std::array<uint32_t, 3> usualBlock() const;

  std::string symbol, codeSha256;
  /// Empty if its image wasn't saved, and `problem` then says why.
  std::string imageSha256, problem;
  /// Shapes beyond the first few of a kernel are counted together, with a grid of zeros.
  std::map<Shape, Counts> shapes;
};

class Recording {
public:
  static std::string pathIn(const std::string &folder) { return folder + "/record.json"; }
  static std::string imagePath(const std::string &folder, const std::string &sha256) {
    return folder + "/images/" + sha256 + ".cubin";
  }

  /// Empty if the folder has no record. Throws InputError for a damaged one.
  static Recording read(const std::string &folder);
  void write(const std::string &folder) const;

  /// Adds the ledger's launches, and sorts the kernels by their time.
  void add(const std::map<Label, Counts> &launches);

  std::vector<RecordedKernel> kernels;
};

} // namespace resass::exec

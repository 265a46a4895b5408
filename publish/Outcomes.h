// The files in which a batch's folder says what became of each kernel.
#pragma once

#include "publish/Batch.h"

#include <filesystem>

namespace resass::publish {

class Outcomes {
public:
  /// `settings` stands for all that an outcome depends on besides the kernel.
  Outcomes(std::filesystem::path folder, std::string settings)
      : folder(std::move(folder)), settings(std::move(settings)) {}

  std::string cubinPath(const BatchItem &item) const { return folder / (item.stem + ".cubin"); }
  std::string indexPath() const { return folder / "index.json"; }

  /// Leaves the item pending if its outcome is missing or outdated, or any of its files damaged.
  void read(BatchItem &item) const;
  /// `decline` gives the place of the instruction that caused one.
  void write(const BatchItem &item, const Decline *decline = nullptr) const;

  /// Lists `items`, and after them the kernels of other runs.
  void writeIndex(const std::vector<BatchItem> &items) const;

private:
  std::string settingsFor(const BatchItem &item) const;

  std::filesystem::path folder;
  std::string settings;
};

} // namespace resass::publish

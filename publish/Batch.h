// Converts many kernels into one folder, each in a process of its own. See
// docs/reference/command-line.md.
#pragma once

#include "lifter/container/Library.h"
#include "publish/Convert.h"

namespace resass::publish {

struct BatchItem {
  std::string symbol;
  Architecture architecture;
  unsigned image;
  /// What the names of its files begin with. It depends on the image's contents and the symbol.
  std::string stem;
  /// For a recorded kernel: the file of its image, and the block size that it was launched with.
  std::shared_ptr<const Library> library;
  std::optional<BlockShape> block;

  enum class Status : uint8_t { Pending, Converted, Declined, Failed };
  Status status = Status::Pending;
  std::string cause, message;

  void conclude(Status newStatus, std::string newCause, std::string newMessage) {
    status = newStatus;
    cause = std::move(newCause);
    message = std::move(newMessage);
  }
};

/// The kernels that match `query`. Without an architecture, each comes in its newest supported one.
std::vector<BatchItem> planBatch(const Library &library, const Query &query);

/// The matching kernels that `resass-exec --record` saw. One whose image is damaged has failed.
std::vector<BatchItem> planRecorded(const std::string &folder, const Query &query,
                                    const Library::Demangler &demangle);

std::string batchStem(Architecture architecture, const std::string &imageSha256,
                      const std::string &symbol);

struct BatchOptions {
  ConvertOptions conversion;
  std::string folder;
  unsigned jobs = 1;
  /// Called once what an earlier run left is known, and after each kernel.
  std::function<void()> onProgress;
};

/// Gives every item a status, and writes the folder's index. What an earlier run with the same
/// program and options converted or declined is kept, if its files are whole. `library` is null
/// for recorded kernels. Throws InputError.
void runBatch(const Library *library, std::vector<BatchItem> &items, const BatchOptions &options);

} // namespace resass::publish

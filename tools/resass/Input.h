#pragma once

#include "lifter/container/Library.h"
#include "lifter/flow/Code.h"
#include "tools/resass/Command.h"
#include "tools/resass/Launched.h"

namespace resass::cli {

/// The arguments that choose code: FILE, --kernel, --arch and --image.
class Input {
public:
  void declare(Options &options, const char *name = "FILE");

  /// Declares the second file of a command, whose options end in `-b`.
  void declareSecond(Options &options, const char *name);

  static std::string demangle(std::string_view symbol);

  /// These open the file on first use. Only `library` needs it to have a cubin.
  Bytes bytes();
  /// For a folder or a package, this and the next two see an archive of the files that hold code.
  Bytes code();
  std::vector<Image> entries();
  const Library &library();
  Query query() const;

  /// Whether it is a folder of `resass-exec --record`.
  bool isRecording() const;
  /// A recording's kernels that match the query.
  const std::vector<Launched> &launched();
  /// The block that the selected kernel had in a recording, as `--threads` spells it, or empty.
  std::string recordedBlock();

  /// These throw InputError for a folder or a package, and the second for anything but a cubin.
  void requireSingleFile();
  Bytes cubinBytes();

  /// Calls `action` on the one selected function, after declining an unsupported architecture.
  /// A Decline that passes through gets its instruction's text.
  template <typename Action>
  auto withFunction(const Action &action) {
    Selection selection = selectSupportedFunction();
    try {
      return action(selection);
    } catch (Decline &decline) {
      flow::addInstructionText(selection.cubin(), *selection.function, decline);
      throw;
    }
  }

  /// Calls `action`, and puts the file's name in front of its InputError.
  template <typename Action>
  auto reading(const Action &action) {
    return naming(path == "-" ? "standard input" : path, action);
  }

  /// Throws InputError if `output` can't be written or is the input itself.
  void checkOutput(const std::string &output) const;

  /// Whether the file may be run, as a copy of it should be.
  bool isExecutable() const;

  std::string path;

private:
  bool isFolder() const;
  Selection selectSupportedFunction();

  std::string kernel, architecture;
  std::optional<unsigned> image;
  std::shared_ptr<const InputFile> file;
  std::shared_ptr<const std::vector<uint8_t>> gathered;
  std::optional<Library> opened;
  std::optional<std::vector<Launched>> recorded;
};

/// The value of `--jobs`, or else the number of cores. Throws InputError for 0.
unsigned countJobs(std::optional<unsigned> asked);

} // namespace resass::cli

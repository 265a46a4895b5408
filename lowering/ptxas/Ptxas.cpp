#include "lowering/ptxas/Ptxas.h"

#include "lifter/container/Cubin.h"
#include "lowering/Compile.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

#include <filesystem>
#include <sys/mman.h>
#include <unistd.h>

using namespace resass;
using namespace resass::lowering;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

namespace {

/// A file in memory, which needs no room in a temporary folder and which no kill leaves behind.
class ScratchFile {
public:
  explicit ScratchFile(const char *title) : descriptor(memfd_create(title, MFD_CLOEXEC)) {
    if (descriptor < 0)
      throw InputError(std::string("can't create a file for ptxas: ") + std::strerror(errno));
    name = std::filesystem::canonical("/proc/self") / "fd" / std::to_string(descriptor);
  }
  ScratchFile(const ScratchFile &) = delete;
  ScratchFile &operator=(const ScratchFile &) = delete;
  ~ScratchFile() { close(descriptor); }

  StringRef path() const { return name; }

  void write(StringRef text) const {
    std::error_code error;
    llvm::raw_fd_ostream stream(name, error);
    if (!error) {
      stream << text;
      stream.close();
      error = stream.error();
      stream.clear_error();
    }
    if (error)
      throw InputError("can't write the input of ptxas: " + error.message());
  }

  std::string read() const {
    auto buffer = llvm::MemoryBuffer::getFile(name);
    if (!buffer)
      throw InputError("can't read the output of ptxas: " + buffer.getError().message());
    return (*buffer)->getBuffer().str();
  }

private:
  int descriptor;
  std::string name;
};

} // namespace

/// Returns what the program printed.
static std::string runPtxas(llvm::ArrayRef<StringRef> command) {
  ScratchFile log("log");
  std::string error;
  std::array<std::optional<StringRef>, 3> streams = {"", log.path(), log.path()};
  if (llvm::sys::ExecuteAndWait(command.front(), command, std::nullopt, streams, 0, 0, &error) != 0)
    throw InputError(command.front().str() + " failed: " + error +
                     StringRef(log.read()).trim().take_front(1000).str());
  return log.read();
}

static std::string firstMatch(StringRef pattern, StringRef text) {
  llvm::SmallVector<StringRef, 2> groups;
  return llvm::Regex(pattern).match(text, &groups) ? groups[1].str() : "";
}

/// ptxas reports lost performance only in notes. Those that name no function concern them all.
static std::map<std::string, FunctionReport> readPtxasLog(StringRef log) {
  std::map<std::string, FunctionReport> reports;
  std::string current, sharedFlaw;
  for (StringRef line : llvm::split(log, '\n')) {
    std::string named = firstMatch("function '([^']+)'", line);
    if (line.contains("Compiling entry function")) {
      current = named;
    } else if (line.contains("Performance Loss") || line.contains("are serialized") ||
               line.contains("'setmaxnreg' ignored")) {
      (named.empty() ? sharedFlaw : reports[named].flaw) = line.split(": ").second.trim();
    } else if (std::string bytes = firstMatch("([1-9][0-9]*) bytes spill stores", line);
               !bytes.empty() && !reports[current].registers) {
      // A subroutine's spills follow those of its entry, and its count of registers.
      llvm::to_integer(bytes, reports[current].spillBytes);
    } else if (std::string count = firstMatch("Used ([0-9]+) registers", line); !count.empty()) {
      llvm::to_integer(count, reports[current].registers);
    }
  }
  for (auto &[name, report] : reports)
    if (report.flaw.empty())
      report.flaw = sharedFlaw;
  return reports;
}

Assembled lowering::assemblePtx(const std::string &ptxas, const std::string &ptx,
                                const std::string &target) {
  ScratchFile input("ptx"), output("cubin");
  input.write(ptx);
  Assembled result;
  result.log = runPtxas({ptxas, "-arch=" + target, "-v", input.path(), "-o", output.path()});
  std::string cubin = output.read();
  if (!StringRef(cubin).starts_with("\177ELF"))
    throw InputError(ptxas + " wrote no cubin");
  result.cubin.assign(cubin.begin(), cubin.end());
  naming(ptxas + " wrote a damaged cubin", [&] { return Cubin(result.cubin); });
  result.functions = readPtxasLog(result.log);
  return result;
}

std::string lowering::ptxasVersion(const std::string &ptxas) {
  std::string version = firstMatch("release [0-9.]+, V([0-9.]+)", runPtxas({ptxas, "--version"}));
  if (version.empty())
    throw InputError(ptxas + " is not ptxas: it names no CUDA release");
  return version;
}

std::string lowering::findPtxas(const std::string &requested) {
  auto locate = [](const std::string &name) -> std::string {
    llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName(name);
    return path && fs::can_execute(*path) ? *path : "";
  };
  const char *variable = std::getenv("RESASS_PTXAS");
  std::string chosen = requested.empty() && variable ? variable : requested;
  if (!chosen.empty()) {
    if (std::string path = locate(chosen); !path.empty())
      return path;
    throw InputError("ptxas not found: " + chosen + " is not a program");
  }
  // A package installs the two side by side.
  std::string beside =
      llvm::sys::path::parent_path(fs::getMainExecutable("", nullptr)).str() + "/ptxas";
  for (const char *name : {beside.c_str(), RESASS_BUILD_PTXAS, "ptxas"})
    if (std::string path = locate(name); !path.empty())
      return path;
  throw InputError("ptxas not found: put it on PATH, or name it with --ptxas or RESASS_PTXAS");
}

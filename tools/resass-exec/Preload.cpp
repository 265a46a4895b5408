#include "tools/resass-exec/Preload.h"

#include "support/Error.h"

#include <cstring>
#include <filesystem>

using namespace resass;
using namespace resass::exec;
namespace fs = std::filesystem;

static fs::path programFolder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

void exec::preloadIntoPython() {
  // The wheel has its programs inside the package.
  for (const char *package : {".", RESASS_PYTHON_FOLDER "/resass"}) {
    fs::path startup = (programFolder().parent_path() / package / "startup").lexically_normal();
    if (!fs::exists(startup / "sitecustomize.py"))
      continue;
    if (startup.native().find(':') != std::string::npos) {
      std::fprintf(
          stderr,
          "resass-exec: warning: PyTorch's attention isn't routed, as PYTHONPATH can't hold %s\n",
          startup.c_str());
      return;
    }
    const char *others = std::getenv("PYTHONPATH");
    std::string list = startup.string() + (others && *others ? ":" + std::string(others) : "");
    setenv("PYTHONPATH", list.c_str(), /*overwrite=*/1);
    return;
  }
}

Preload::Preload() {
  constexpr const char *name = "libresass_exec.so";
  fs::path programs = programFolder();
  fs::path library =
      fs::exists(programs / name) ? programs / name : programs.parent_path() / "lib" / name;
  if (!fs::exists(library))
    throw InputError(library.string() + " is missing");
  // The loader splits LD_PRELOAD at these.
  if (library.native().find_first_of(" :") != std::string::npos) {
    std::error_code error;
    fs::path parent = fs::temp_directory_path(error);
    folder = fs::absolute(error ? "/tmp" : parent) / "resass-exec-XXXXXX";
    if (!mkdtemp(folder.data()))
      throw InputError("can't create " + folder + ": " + std::strerror(errno));
    fs::path link = fs::path(folder) / name;
    fs::create_symlink(std::exchange(library, link), link);
  }
  const char *others = std::getenv("LD_PRELOAD");
  std::string list = (others && *others ? others + std::string(":") : "") + library.string();
  setenv("LD_PRELOAD", list.c_str(), /*overwrite=*/1);
}

Preload::~Preload() {
  std::error_code ignored;
  if (!folder.empty())
    fs::remove_all(folder, ignored);
}

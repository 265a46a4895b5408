#include "tools/resass-exec/Preload.h"

#include "support/Error.h"

#include <cstring>
#include <filesystem>

using namespace resass;
using namespace resass::exec;
namespace fs = std::filesystem;

Preload::Preload() {
  constexpr const char *name = "libresass_exec.so";
  fs::path programs = fs::read_symlink("/proc/self/exe").parent_path();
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

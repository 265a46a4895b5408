#include "runtime/exec/interposer/Origin.h"

#include "runtime/exec/interposer/Code.h"
#include "runtime/exec/interposer/Process.h"

#include <algorithm>
#include <link.h>
#include <unwind.h>

using namespace resass;
using namespace resass::exec;

/// Each stands for all whose files' names begin so.
static constexpr std::string_view closedLibraries[] = {
    "libcublas",   "libcudensitymat", "libcudnn",    "libcudss",    "libcue_ops",
    "libcufft",    "libcurand",       "libcusolver", "libcusparse", "libcustatevec",
    "libcutensor", "libnpp",          "libnvblas",   "libnvcomp",   "libnvcuvid",
    "libnvinfer",  "libnvjpeg",       "libnvoptix",  "libnvtiff",   "libtensorrt"};

/// Of the program or library that holds `address`. dladdr would also search all its symbols.
static std::optional<std::string_view> fileAt(uintptr_t address) {
  struct Search {
    uintptr_t address;
    std::optional<std::string_view> path;
  } search{address};
  auto visit = [](dl_phdr_info *file, size_t, void *data) {
    auto &[wanted, path] = *static_cast<Search *>(data);
    for (const ElfW(Phdr) &segment : std::span(file->dlpi_phdr, file->dlpi_phnum))
      if (segment.p_type == PT_LOAD && wanted - file->dlpi_addr - segment.p_vaddr < segment.p_memsz)
        path = file->dlpi_name;
    return static_cast<int>(path.has_value());
  };
  dl_iterate_phdr(visit, &search);
  return search.path;
}

static std::string nameIfClosed(std::string_view path) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  auto begins = [&](std::string_view closed) { return name.starts_with(closed); };
  return std::string(std::ranges::any_of(closedLibraries, begins) ? name.substr(0, name.find('.'))
                                                                  : "");
}

/// Far enough to see past the interposer and a CUDA runtime.
static std::array<uintptr_t, 24> nearestCallers() {
  std::array<uintptr_t, 24> callers{};
  std::span<uintptr_t> rest(callers);
  auto visit = [](_Unwind_Context *frame, void *data) {
    auto &free = *static_cast<std::span<uintptr_t> *>(data);
    free.front() = _Unwind_GetIP(frame);
    free = free.subspan(1);
    return free.empty() ? _URC_END_OF_STACK : _URC_NO_REASON;
  };
  _Unwind_Backtrace(visit, &rest);
  return callers;
}

std::string exec::closedLibraryBehind(const void *image) {
  if (settings().readsClosed)
    return "";
  if (const Wrapper *wrapper = image ? asWrapper(image) : nullptr)
    image = wrapper->fatbin;
  if (std::optional<std::string_view> path = fileAt(reinterpret_cast<uintptr_t>(image)))
    return nameIfClosed(*path);
  for (uintptr_t caller : nearestCallers())
    if (std::string name = nameIfClosed(fileAt(caller).value_or("")); !name.empty())
      return name;
  return "";
}

// For `resass.enable()`, which loads the interposer into a process that has already started. The
// CUDA runtime finds the driver through dlsym, at its first use. So it is enough to redirect that.

#include "runtime/exec/interposer/Hooks.h"

#include <cstring>
#include <link.h>
#include <string_view>
#include <sys/mman.h>
#include <unistd.h>

// The name `dlsym` stands for the C library's throughout this library.
extern "C" void *__real_dlsym(void *, const char *); // NOLINT(readability-identifier-naming)

namespace {

/// A library's table of the functions that it imports.
class Imports {
public:
  explicit Imports(const dl_phdr_info &library) : base(library.dlpi_addr) {
    for (const Elf64_Phdr &segment : std::span(library.dlpi_phdr, library.dlpi_phnum))
      if (segment.p_type == PT_DYNAMIC)
        dynamic = at<const Elf64_Dyn>(segment.p_vaddr);
      else if (segment.p_type == PT_GNU_RELRO)
        sealed = segment;
  }

  /// Returns whether the library imports `name`.
  bool redirect(const char *name, void *function) const {
    bool isFound = false;
    for (auto [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}})
      for (const Elf64_Rela &entry :
           std::span(pointer<Elf64_Rela>(table), value(size) / sizeof(Elf64_Rela)))
        if (isImportOf(entry, name))
          isFound |= overwrite(entry.r_offset, function);
    return isFound;
  }

private:
  template <typename T>
  T *at(uintptr_t offset) const {
    return reinterpret_cast<T *>(base + offset); // NOLINT(performance-no-int-to-ptr)
  }

  uint64_t value(int64_t tag) const {
    for (const Elf64_Dyn *entry = dynamic; entry && entry->d_tag != DT_NULL; ++entry)
      if (entry->d_tag == tag)
        return entry->d_un.d_val;
    return 0;
  }

  /// The loader has added the base, unless the dynamic segment is read-only.
  template <typename T>
  const T *pointer(int64_t tag) const {
    uint64_t address = value(tag);
    return at<const T>(address < base ? address : address - base);
  }

  bool isImportOf(const Elf64_Rela &entry, const char *name) const {
    uint64_t type = ELF64_R_TYPE(entry.r_info);
    if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT)
      return false;
    const Elf64_Sym &symbol = pointer<Elf64_Sym>(DT_SYMTAB)[ELF64_R_SYM(entry.r_info)];
    return std::strcmp(pointer<char>(DT_STRTAB) + symbol.st_name, name) == 0;
  }

  bool overwrite(uintptr_t offset, void *function) const {
    uintptr_t pageSize = getpagesize(), page = offset / pageSize * pageSize;
    // The loader seals whole pages only.
    bool isSealed = offset >= sealed.p_vaddr && page + pageSize <= sealed.p_vaddr + sealed.p_memsz;
    if (isSealed && mprotect(at<void>(page), pageSize, PROT_READ | PROT_WRITE) != 0)
      return false;
    *at<void *>(offset) = function;
    if (isSealed)
      mprotect(at<void>(page), pageSize, PROT_READ);
    return true;
  }

  uintptr_t base;
  const Elf64_Dyn *dynamic = nullptr;
  Elf64_Phdr sealed{};
};

} // namespace

/// Returns whether it has found a CUDA runtime.
extern "C" bool resass_exec_attach() noexcept { // NOLINT(readability-identifier-naming)
  bool isAttached = false;
  auto visit = [](dl_phdr_info *library, size_t, void *result) {
    if (std::string_view(library->dlpi_name).find("/libcudart") != std::string_view::npos)
      *static_cast<bool *>(result) |=
          Imports(*library).redirect("dlsym", reinterpret_cast<void *>(&__real_dlsym));
    return 0;
  };
  dl_iterate_phdr(visit, &isAttached);
  return isAttached;
}

// The CUDA runtime opens the driver and asks it for functions, which passes a preloaded library by.
// So dlsym itself is interposed.

#include "runtime/exec/interposer/Hooks.h"

#include <dlfcn.h>

using Lookup = void *(*)(void *, const char *);

// A sanitizer calls dlsym before it is ready to have code observed.
#define RESASS_UNOBSERVED __attribute__((no_sanitize("thread", "address")))

RESASS_UNOBSERVED static Lookup systemDlsym() {
  static void *known;
  void *function = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (!function) {
    function = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    __atomic_store_n(&known, function, __ATOMIC_RELAXED);
  }
  return reinterpret_cast<Lookup>(function);
}

void *resass::exec::realDlsym(void *library, const char *symbol) {
  return systemDlsym()(library, symbol);
}

static void *dlsymWithHooks(void *library, const char *symbol) {
  using namespace resass::exec;
  const Hook *hook = hookNamed(symbol);
  void *drivers = hook ? driverFunction(symbol) : nullptr;
  // Last, so that dlerror speaks of this lookup.
  void *found = realDlsym(library, symbol);
  return found && found == drivers ? hook->function : found;
}

extern "C" {

/// Where the linker sends this library's own calls of dlsym.
// NOLINTNEXTLINE(readability-identifier-naming)
void *__wrap_dlsym(void *library, const char *symbol) { return systemDlsym()(library, symbol); }

[[gnu::used]] RESASS_UNOBSERVED Lookup resass_choose_dlsym(void *library, const char *symbol) {
  bool mayBeHooked = library != RTLD_DEFAULT && library != RTLD_NEXT && symbol[0] == 'c' &&
                     symbol[1] == 'u' && symbol[2] >= 'A' && symbol[2] <= 'Z';
  return mayBeHooked ? dlsymWithHooks : systemDlsym();
}
}

// What RTLD_NEXT and RTLD_DEFAULT mean depends on the caller, whom the C library finds by the
// return address. Only a jump keeps that.
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  endbr64
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  call resass_choose_dlsym@PLT
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  jmp *%rax
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");

#include "runtime/exec/interposer/Determinism.h"

#include <dlfcn.h>

bool resass::exec::programWantsDeterminism() {
  void *torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  bool wants = torch != nullptr;
  if (torch) {
    // at::globalContext().deterministicAlgorithms(), of ATen/Context.h.
    auto *context = reinterpret_cast<void *(*)()>(dlsym(torch, "_ZN2at13globalContextEv"));
    auto *isOn = reinterpret_cast<bool (*)(const void *)>(
        dlsym(torch, "_ZNK2at7Context23deterministicAlgorithmsEv"));
    wants = !context || !isOn || isOn(context());
    dlclose(torch);
  }
  dlerror();
  return wants;
}

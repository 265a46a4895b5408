// Preloaded, it saves each fatbin that a program gives the CUDA runtime, in given.fatbin.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fatbinary_section.h>
#include <stdio.h>

void **__cudaRegisterFatBinary(const __fatBinC_Wrapper_t *wrapper) {
  FILE *file = fopen("given.fatbin", "a");
  fwrite(wrapper->data, 16 + wrapper->data[1], 1, file);
  fclose(file);
  return ((void **(*)(const void *))dlsym(RTLD_NEXT, __func__))(wrapper);
}

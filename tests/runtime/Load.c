/* resass-load CUBIN: loads a converted kernel from plain C, and exits with the status. */

#include "runtime/resass.h"

#include <stdio.h>

int main(int argc, char **argv) {
  ResassKernel *kernel;
  ResassStatus status = resass_load(argc == 2 ? argv[1] : NULL, &kernel);
  if (status != RESASS_OK)
    fprintf(stderr, "%s\n", resass_last_error());
  resass_unload(kernel);
  return status;
}

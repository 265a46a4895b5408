// first FILE KERNEL: prints the kernel's first instruction.

#include "lifter/container/Library.h"
#include "lifter/flow/Code.h"

int main(int argc, char **argv) {
  resass::Library library(argv[1]);
  resass::Selection kernel = library.selectFunction({argv[2]});
  auto arch = resass::flow::archOf(kernel.cubin().architecture);
  std::puts(resass::flow::instructionText(arch, *kernel.function, 0).c_str());
}

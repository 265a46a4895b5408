#include "lifter/container/Cubin.h"
#include "tests/models/Commands.h"

#include <utility>

asm(".pushsection .rodata\n"
    ".balign 16\n"
    "probeHostStart: .incbin \"" RESASS_PROBE_HOST "\"\n"
    "probeHostEnd:\n"
    ".popsection");
extern "C" const uint8_t probeHostStart[], probeHostEnd[];

std::vector<uint8_t> resass::probe::buildCubin(const Probe &probe) {
  static const Cubin host({probeHostStart, probeHostEnd});
  Bytes room = host.functions.front().code;
  std::vector<uint8_t> cubin(probeHostStart, probeHostEnd);
  std::span target = std::span(cubin).subspan(room.data() - probeHostStart, room.size());
  size_t offset = 0;
  for (isa::Word word : buildKernel(probe))
    store(target, std::exchange(offset, offset + sizeof(word)), word, "a probe's code");
  return cubin;
}

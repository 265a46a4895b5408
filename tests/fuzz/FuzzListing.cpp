// libFuzzer entry point. The input is the text of an instruction, which takes the place of a load.

#include "lifter/isa/Isa.h"
#include "support/Error.h"

#include <cstdlib>

using namespace resass;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) try {
  constexpr isa::Word load{0x000ff80404047981, 0x000ea2000c1e1b00};
  std::string_view text(reinterpret_cast<const char *>(data), size);
  if (text.starts_with('['))
    isa::parseControl(text);
  isa::Arch arch = isa::allArchs()[size % isa::allArchs().size()];
  if (!isa::decode(arch,
                   isa::assemble(arch, text, isa::decode(arch, load).value_or(isa::Instruction()))))
    std::abort();
  return 0;
} catch (const InputError &) {
  return 0;
}

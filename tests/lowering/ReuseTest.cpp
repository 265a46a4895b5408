#include "lowering/ptxas/Reuse.h"
#include "lifter/isa/Isa.h"

#include <gtest/gtest.h>

namespace resass::lowering {
namespace {

// FFMA.FTZ R90, R67, UR37, R89.reuse
constexpr isa::Word keeps{0x00000025435a7c23, 0x101fe20008010059};
// FFMA.FTZ R71, R71, UR37, R89
constexpr isa::Word readsThere{0x0000002547477c23, 0x000fe20008010059};
// FADD R94, R32, -R89, whose second operand uses the port of an FFMA's third.
constexpr isa::Word addsThere{0x80000059205e7221, 0x000fe20000000000};
// FFMA.FTZ R91, R92, R89, 0.2422
constexpr isa::Word readsElsewhere{0x3e7806275c5b7423, 0x000fe20000010059};
// FADD R89, R67, -12582912
constexpr isa::Word overwrites{0xcb40000043597421, 0x000fe80000000000};

bool staysSet(std::initializer_list<isa::Word> words) {
  std::vector<isa::Instruction> code(words.size());
  for (size_t i = 0; i < code.size(); ++i)
    EXPECT_TRUE(isa::decode(isa::Arch::Sm90a, words.begin()[i], 0, code[i]));
  EXPECT_TRUE(code.front().find("c")->reuse);
  dropStrayReuse(code);
  return code.front().find("c")->reuse;
}

TEST(Reuse, StaysOnlyIfItsPortIsReadBeforeTheNextWrite) {
  EXPECT_TRUE(staysSet({keeps, readsThere, overwrites, addsThere}));
  EXPECT_TRUE(staysSet({keeps, addsThere}));
  EXPECT_FALSE(staysSet({keeps, overwrites, addsThere}));
  EXPECT_FALSE(staysSet({keeps, readsElsewhere, overwrites}));
  EXPECT_FALSE(staysSet({keeps}));
}

} // namespace
} // namespace resass::lowering

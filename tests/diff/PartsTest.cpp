#include "diff/JsonWriter.h"
#include "diff/Names.h"
#include "diff/PtxComparison.h"
#include "diff/Resources.h"

#include <gmock/gmock.h>

using namespace resass;
using namespace resass::diff;

TEST(Occupancy, IsBoundByTheScarcestResource) {
  EXPECT_EQ(occupancyOf({90}, 256, 32, 1024).percent, 100U);
  EXPECT_EQ(occupancyOf({90}, 256, 33, 1024).blocks, 6U);
  EXPECT_EQ(occupancyOf({90}, 128, 255, 1024).blocks, 2U);
  EXPECT_EQ(occupancyOf({80}, 128, 32, 50176).blocks, 3U);
  EXPECT_EQ(occupancyOf({86}, 32, 16, 1024).blocks, 16U);
  EXPECT_EQ(occupancyOf({90}, 1024, 128, 1024).blocks, 0U);
}

TEST(Pairing, FindsTheLongestRunInOrder) {
  Pairing pairing(6, 6);
  for (auto [a, b] : {std::pair(0, 4), {1, 0}, {2, 1}, {4, 5}, {5, 2}})
    pairing.add(a, b);
  EXPECT_THAT(pairing.longestInOrder(), testing::ElementsAre(1, 2, 5));
}

TEST(JsonWriter, EscapesAndRepairsText) {
  JsonWriter json;
  json.object([&] {
    json["a"].text("\"\\\n\xc3\xa9\xff\xed\xa0\x80");
    json["b"].array(std::array{1, -2}, [&](int number) { json.number(number); });
  });
  EXPECT_EQ(json.take(), R"({"a":"\"\\\u000aé\ufffd\ufffd\ufffd\ufffd","b":[1,-2]})");
}

TEST(StableName, LeavesOutWhatIdentifiesTheFile) {
  EXPECT_EQ(
      stableName("_ZN31_INTERNAL_af8886ac_4_a_cu_names3ab233_GLOBAL__N__af8886ac_4_a_cu_names1vE"),
      "_ZN9_INTERNAL3ab212_GLOBAL__N_11vE");
  EXPECT_EQ(stableName("__nv_static_22__af8886ac_4_a_cu_names__Z2stPi"), "_Z2stPi");
  for (const char *name : {"_ZN12_GLOBAL__N_11vE", "my_INTERNAL_name", "99_GLOBAL__N__", ""})
    EXPECT_EQ(stableName(name), name);
}

static Verdict verdictAfter(std::initializer_list<std::pair<std::string, std::string>> edits) {
  const std::string text = R"(.version 8.0
    .target sm_80
    .global .b8 $str[2] = {97};
    .global .u64 table[1] = {generic($str)};
    .global .u32 unused = 1;
    .func helper() { trap; }
    .visible .entry k(.param .u64 k_param_0) .maxnreg 32 {
      .reg .b64 %rd<4>;
      .loc 1 2 3
    $L__BB0_1: ld.param.u64 %rd1, [k_param_0]; // a comment
      ld.global.v2.u64 {%rd2, %rd3}, [table];
      { call helper, (); }
      st.shared::cta.u64 [%rd1], %rd2;
      bra $L__BB0_1;
    })";
  std::string edited = text;
  for (const auto &[from, to] : edits)
    for (size_t at = 0; (at = edited.find(from, at)) != edited.npos; at += to.size())
      edited.replace(at, from.size(), to);
  PtxModule a(text), b(edited);
  return PtxComparison(PtxListing(a, 0), PtxListing(b, 0)).verdict;
}

TEST(Ptx, TheCompilersNamesAndUnrelatedCodeAreNoChange) {
  EXPECT_EQ(verdictAfter({{"BB0", "BB7"},
                          {"%rd2", "%rd9"},
                          {"<4>", "<10>"},
                          {"$str", "$str$3"},
                          {"unused = 1", "other = 2"},
                          {"a comment", ";"},
                          {"1 2 3", "1 5 6\n$L__tmp1:"}}),
            Verdict::Identical);
  EXPECT_EQ(verdictAfter({{"maxnreg 32", "maxnreg 64"}}), Verdict::Rearranged);
  EXPECT_EQ(
      verdictAfter({{"{ call", "ld.param.u64 %rd0, [k_param_0]; { call"}, {"[%rd1]", "[%rd0]"}}),
      Verdict::Rearranged);
}

TEST(Ptx, AllThatAKernelLeadsToCounts) {
  for (auto [from, to] : {std::pair("97", "98"),
                          {"trap", "ret"},
                          {"], %rd2", "], %rd3"},
                          {"::cta", "::cluster"},
                          {"table", "other"},
                          {".b64", ".f64"},
                          {"sm_80", "sm_80, debug"},
                          {"bra $L__BB0_1", "$L__BB0_2: bra $L__BB0_2"}})
    EXPECT_EQ(verdictAfter({{from, to}}), Verdict::Changed) << to;
}

TEST(Ptx, AChoiceMayBeComputedOnEitherEdge) {
  auto verdictOf = [](const std::string &body) {
    auto kernel = [](const std::string &middle) {
      return ".entry k() { .reg .pred %p<2>; .reg .b32 %r<3>; mov.u32 %r1, %tid.x; setp.eq.u32 "
             "%p1, %r1, 0;" +
             middle + "End: st.shared.u32 [%r1], %r2; }";
    };
    PtxModule a(kernel("mov.u32 %r2, 1; @%p1 bra End; mov.u32 %r2, 2;")), b(kernel(body));
    return PtxComparison(PtxListing(a, 0), PtxListing(b, 0)).verdict;
  };
  EXPECT_EQ(verdictOf("@%p1 bra L; mov.u32 %r2, 2; bra End; L: mov.u32 %r2, 1;"),
            Verdict::Rearranged);
  EXPECT_EQ(verdictOf("@%p1 bra L; mov.u32 %r2, 1; bra End; L: mov.u32 %r2, 2;"), Verdict::Changed);
  EXPECT_EQ(verdictOf("mov.u32 %r2, 1; @!%p1 bra End; mov.u32 %r2, 2;"), Verdict::Changed);
}

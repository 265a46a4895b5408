// A sidecar that uses every feature of the format.
#pragma once

#include "runtime/sidecar/ExprText.h"
#include "runtime/sidecar/Sidecar.h"
#include "support/Bytes.h"
#include "support/Sha256.h"

namespace resass::sidecar {

struct ExampleParams {
  uint64_t address = 0x10000;
  int64_t stride = 64;
  int32_t rows = 1000;
  int32_t ratio = 4;
};

constexpr std::string_view exampleCubin = "not a real cubin";

inline Expr parse(Sidecar &sidecar, std::string_view text) {
  return ExprParser(sidecar.exprs).parse(text);
}

/// The entry "small" serves up to 128 rows, and "large" the rest.
inline Sidecar exampleSidecar() {
  Sidecar sidecar{
      .original = {std::string(64, 'a'), "original", std::string(64, 'b'), sizeof(ExampleParams)},
      .cubinSha256 = sha256(asBytes(exampleCubin))};
  auto expr = [&](std::string_view text) { return parse(sidecar, text); };
  sidecar.guards = {
      {"block-size", "the block has 128 threads", expr("eq(block_dim(0), 128)")},
      {"heads", "heads divide evenly", expr("eq(remsi(grid_dim(1), param.i32(20)), 0)")}};
  TensorMap map{.name = "q",
                .type = ElementType::BF16,
                .address = expr("param.i64(0)"),
                .dims = {expr("64"), expr("param.i32(16)")},
                .strides = {expr("muli(param.i64(8), 2:i64)")},
                .box = {64, 192},
                .swizzleBytes = 128,
                .l2PromotionBytes = 256};
  sidecar.entries = {
      {.symbol = "small",
       .when = expr("sle(param.i32(16), 128)"),
       .grid = {expr("ceildivsi(param.i32(16), 128)"), expr("grid_dim(1)"), expr("1")},
       .block = {256, 1, 1},
       .parameters = {OriginalBytes{8, 12}}},
      {.symbol = "large",
       .when = expr("true"),
       .grid = {expr("minui(ceildivsi(param.i32(16), 128), sm_count())"), expr("1"), expr("1")},
       .block = {384, 1, 1},
       .cluster = {{2, 1, 1}},
       .dynamicSharedBytes = 200000,
       .programmatic = true,
       .parameters = {Scalar{expr("divsi(grid_dim(1), param.i32(20))")}, map,
                      Scalar{expr("extsi.i64(subi(0, param.i32(16)))")}}}};
  return sidecar;
}

} // namespace resass::sidecar

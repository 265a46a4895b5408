"""The named kernels of the set, by their settings.

Settings in capitals are the kernel's compile-time constants. The others are:

type, out  The elements of A and B, and of C.
sums       The elements of the sums, unless they are integers.
layout     For A, B and C: r for row-major, c for column-major.
tables     The same for the scales and zeros of groups.
hints      The sizes that are known to be multiples of `vector`.
whole      The sizes that must be multiples of the tile's.
aligned    Whether the compiler knows that strides are multiples of 16.
extras     The optional arguments that are given. Triton's others are None.
word       What holds the codes of quantized weights, of BITS bits each.
"""

DEFAULTS = {
    **{"type": "fp16", "layout": "rrr", "hints": "nk", "vector": 16, "whole": "", "aligned": True},
    **{"warps": 4, "stages": 3, "extras": [], "word": "", "sums": "fp32", "tables": "r"},
    **{"ORDER": "grouped", "BAND": 8, "BATCH": "", "SPLITS": 1, "ACT": "", "TOP": 1},
    **{"BITS": 0, "GROUP": 0, "ZEROS": "", "GIVEN_GROUP": False, "ALTERNATING": False},
}


def variant(kernel, tile, extras="", **changes):
    sizes = dict(zip(("BM", "BN", "BK"), map(int, tile.split("x")), strict=True))
    return {"kernel": kernel, "extras": extras.split()} | sizes | changes


def across(tile, **changes):
    usual = {"word": "i32", "BITS": 4, "ZEROS": "packed", "whole": "k", "ORDER": "mn"}
    return variant("across", tile, "scales zeros", **usual | changes)


def cuda(kernel, tile, extras="", **changes):
    usual = {"vector": 8, "ORDER": "mn", "WARPS_M": 2, "RESIDUE_FIRST": False, "SWIZZLED": True}
    return variant(kernel, tile, extras, **usual | {"STAGED": False, "LONG_K": False} | changes)


# fmt: off
DENSE = {
    "baseline": variant("wrapped", "128x256x64", warps=8, hints="mnk"),
    "linear": variant("wrapped", "128x128x32", "bias", type="bf16", layout="rcr", stages=4,
                      ORDER="rotated", whole="k"),
    "a-columns": variant("wrapped", "256x64x32", layout="crr", hints="mnk", stages=4,
                         ORDER="swizzle2d", BAND=4),
    "all-columns": variant("masked", "64x128x32", layout="ccc", hints="mnk", stages=5, ORDER="nm"),
    "both-columns": variant("wrapped", "64x64x64", type="bf16", layout="ccr", hints="mnk",
                            stages=2, ORDER="rows"),
    "small": variant("masked", "32x32x32", warps=2, stages=1, ORDER="mn"),
    "unhinted": variant("masked", "64x64x32", hints="", aligned=False, stages=2, ORDER="mn"),
    "odd-sizes": variant("wrapped", "64x32x32", layout="rcr", hints="", warps=2, ACT="leaky"),
    "whole": variant("whole", "256x128x32", out="fp32", hints="mnk", whole="mnk", warps=8,
                     ORDER="columns"),
    "blocks": variant("blocked", "128x128x64", TURNED=False),
    "blocks-turned": variant("blocked", "128x64x64", "bias", type="bf16", layout="rcr", stages=4,
                             ORDER="rows", TURNED=True),
    "batch-axis": variant("batched", "64x64x32", stages=4, BATCH="axis"),
    "batch-folded": variant("batched", "128x64x64", "alpha", type="bf16", layout="rcr", stages=2,
                            ORDER="rows", BATCH="folded"),
    "split-runs": variant("split", "64x64x64", out="fp32", ORDER="rows", SPLITS=4,
                          INTERLEAVED=False),
    "split-interleaved": variant("split", "32x128x32", layout="rcr", stages=4, ORDER="rotated",
                                 SPLITS=2, INTERLEAVED=True),
    "half-sums": variant("wrapped", "128x128x32", stages=4, sums="fp16"),
    "int8": variant("wrapped", "128x128x64", type="int8", out="int32", layout="rcr", stages=4),
    "int8-rows": variant("masked", "64x64x64", type="int8", out="int32", ORDER="mn"),
    "int8-scaled": variant("wrapped", "128x128x128", "row_scale column_scale bias", type="int8",
                           out="bf16", layout="rcr", warps=8, whole="k"),
}
FUSED = {
    "bias-relu": variant("wrapped", "128x128x32", "bias", stages=4, ACT="relu"),
    "gelu-residual": variant("masked", "128x128x64", "bias residual", type="bf16", layout="rcr",
                             warps=8, ORDER="nm", ACT="gelu"),
    "alpha-beta": variant("masked", "128x64x32", "alpha beta", out="fp32", ORDER="mn"),
    "switched": variant("switched", "128x64x32", "bias beta", whole="k", ORDER="mn", ACT="relu"),
    "scaled-silu": variant("masked", "64x256x32", "row_scale column_scale", layout="rcr", warps=8,
                           stages=4, ORDER="mn", ACT="silu"),
    "swiglu": variant("gated", "128x64x32", "up", type="bf16", layout="rcr", stages=4, ACT="silu"),
    "geglu": variant("gated", "64x64x64", "up", whole="k", ORDER="rows", ACT="gelu-tanh"),
    "experts": variant("routed", "64x128x64", "slots experts row_scale", type="bf16",
                       layout="rcr", TOP=2),
    "gathered": variant("gathered", "128x128x32", "sources experts", whole="k", ORDER="mn",
                        ACT="silu"),
}
QUANTIZED = {
    "w8-late": variant("octets", "128x128x64", "column_scale bias", layout="rcr", word="i8",
                       BITS=8),
    "w8-columns": variant("octets", "64x128x32", "scales", type="bf16", stages=4, word="i8",
                          BITS=8, ORDER="rows"),
    "w8-groups": variant("octets", "128x128x64", "scales zeros", warps=8, word="u8", BITS=8,
                         GROUP=128, ZEROS="table"),
    "w4-columns": variant("nibbles", "128x64x64", "scales", layout="rcr", whole="k", word="u8",
                          BITS=4, ZEROS="middle", ORDER="mn"),
    "w4-groups": variant("nibbles", "64x128x64", "scales zeros", whole="k", word="u8", BITS=4,
                         GROUP=64, ZEROS="table", ORDER="mn"),
    "w4-shifted": variant("shifted", "64x64x64", "scales", type="bf16", whole="k", stages=2,
                          word="u8", BITS=4, GROUP=32, ZEROS="middle", ORDER="rows"),
    "w4-words": variant("shifted", "128x128x32", "scales zeros", whole="k", stages=4, word="i32",
                        BITS=4, GROUP=128, ZEROS="packed"),
    "w4-tables-turned": variant("shifted", "64x128x64", "scales zeros", layout="rcr", whole="k",
                                word="i32", BITS=4, GROUP=128, ZEROS="packed", tables="c"),
    "w4-across": across("64x128x32", GROUP=128, stages=4),
    "w4-alternating": across("128x64x64", type="bf16", GROUP=64, ALTERNATING=True),
    "w4-given-group": across("64x64x32", GROUP=96, GIVEN_GROUP=True, ALTERNATING=True, stages=2),
    "w4-split": across("32x128x32", out="fp32", GROUP=128, SPLITS=4),
}
CUDA = {
    "cuda-single": cuda("Buffered", "64x64x32", stages=1, SWIZZLED=False),
    "cuda-double": cuda("Buffered", "128x128x32", "alpha beta", layout="rcr", warps=8, stages=2,
                        RESIDUE_FIRST=True, STAGED=True),
    "cuda-multistage": cuda("Multistage", "128x128x32", "alpha beta source", layout="rcr",
                            stages=4, ORDER="shifts", RESIDUE_FIRST=True, STAGED=True),
    "cuda-residue-last": cuda("Multistage", "128x256x32", type="bf16", warps=8),
    "cuda-batched": cuda("Multistage", "64x64x64", "alpha", out="fp32", layout="crr", hints="mnk",
                         ORDER="shifts", BATCH="axis", RESIDUE_FIRST=True),
    "cuda-bias-relu": cuda("Multistage", "128x64x32", "bias", layout="ccr", hints="mnk", stages=5,
                           ORDER="shifts", ACT="relu", SWIZZLED=False, STAGED=True),
    "cuda-int8": cuda("Multistage", "128x128x64", "row_scale column_scale", type="int8",
                      out="fp16", layout="rcr", vector=16, ORDER="shifts", RESIDUE_FIRST=True,
                      STAGED=True),
    "cuda-wmma": cuda("Tiled", "128x64x32", "alpha beta", out="fp32", whole="mnk", stages=1,
                      ORDER="nm"),
    "cuda-wmma-stages": cuda("Tiled", "64x64x32", "alpha beta", out="fp32", whole="mnk",
                             ORDER="nm"),
    "cuda-wmma-direct": cuda("Tiled", "64x64x16", "alpha beta", out="fp32", whole="mnk", stages=0,
                             ORDER="nm"),
    "cuda-wmma-long": cuda("Tiled", "64x64x32", "alpha beta", out="fp32", whole="mnk", stages=0,
                           ORDER="nm", LONG_K=True),
}
# fmt: on
VARIANTS = DENSE | FUSED | QUANTIZED | CUDA


def complete(changes):
    settings = DEFAULTS | changes
    evens = {f"EVEN_{axis.upper()}": axis in settings["whole"] for axis in "mnk"}
    return {"out": settings["type"]} | settings | evens

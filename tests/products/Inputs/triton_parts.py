"""What several of the Triton products share: orders of tiles, and epilogues."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def place(pid, M, N, BM: tl.constexpr, BN: tl.constexpr, ORDER: tl.constexpr, BAND: tl.constexpr):
    """The tile that a linear index stands for. A grouped order takes BAND rows of tiles at once."""
    tiles_m, tiles_n = tl.cdiv(M, BM), tl.cdiv(N, BN)
    if ORDER == "rows":
        tile_m, tile_n = pid // tiles_n, pid % tiles_n
    elif ORDER == "columns":
        tile_m, tile_n = pid % tiles_m, pid // tiles_m
    elif ORDER == "swizzle2d":
        tile_m, tile_n = tl.swizzle2d(pid // tiles_n, pid % tiles_n, tiles_m, tiles_n, BAND)
    else:
        in_band = BAND * tiles_n
        first = pid // in_band * BAND
        height = tl.minimum(tiles_m - first, BAND)
        # The two spellings differ only in the last band, where one rotates the rows.
        tile_m = first + (pid % in_band if ORDER == "grouped" else pid) % height
        tile_n = pid % in_band // height
    return tile_m, tile_n


@triton.jit
def activate(x, ACT: tl.constexpr):
    if ACT == "relu":
        return tl.maximum(x, 0.0)
    elif ACT == "leaky":
        return tl.where(x >= 0, x, 0.01 * x)
    elif ACT == "silu":
        return x * tl.sigmoid(x)
    elif ACT == "gelu":
        return 0.5 * x * (1.0 + tl.erf(x * 0.7071067811865476))
    elif ACT == "gelu-tanh":
        return 0.5 * x * (1.0 + libdevice.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))
    else:
        return x


@triton.jit
def scale_and_shift(x, rows, columns, M, N, row_scale, column_scale, alpha, bias):
    """Any of the last four may be None."""
    if row_scale is not None:
        x = x.to(tl.float32) * tl.load(row_scale + rows, mask=rows < M, other=0.0)[:, None]
    if column_scale is not None:
        x = x.to(tl.float32) * tl.load(column_scale + columns, mask=columns < N, other=0.0)[None, :]
    if alpha is not None:
        x = x * alpha
    if bias is not None:
        x = x + tl.load(bias + columns, mask=columns < N, other=0.0).to(tl.float32)[None, :]
    return x

"""Layers of language models in Triton: gated products, and mixtures of experts."""

import triton
import triton.language as tl
from triton_parts import activate, place


@triton.jit
def gated(
    a, b, up, c, M, N, K, stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, ORDER: tl.constexpr, BAND: tl.constexpr,
    EVEN_K: tl.constexpr, ACT: tl.constexpr,
):  # fmt: skip
    """ACT(A B) * (A UP), for two matrices of weights with the same strides."""
    tile_m, tile_n = place(tl.program_id(0), M, N, BM, BN, ORDER, BAND)
    row = (tile_m * BM + tl.arange(0, BM))[:, None]
    column = (tile_n * BN + tl.arange(0, BN))[None, :]
    across, down = tl.arange(0, BK)[None, :], tl.arange(0, BK)[:, None]
    a += row * stride_am + across * stride_ak
    weights = down * stride_bk + column * stride_bn
    gate, value = tl.zeros([BM, BN], tl.float32), tl.zeros([BM, BN], tl.float32)
    for start in range(0, K, BK):
        in_a, in_b = row < M, column < N
        if not EVEN_K:
            in_a, in_b = in_a & (start + across < K), in_b & (start + down < K)
        left = tl.load(a, mask=in_a, other=0.0)
        gate = tl.dot(left, tl.load(b + weights, mask=in_b, other=0.0), gate)
        value = tl.dot(left, tl.load(up + weights, mask=in_b, other=0.0), value)
        a += BK * stride_ak
        b += BK * stride_bk
        up += BK * stride_bk
    c += row * stride_cm + column * stride_cn
    tl.store(c, activate(gate, ACT) * value, mask=(row < M) & (column < N))


@triton.jit
def routed(
    a, b, c, row_scale, slots, experts, used, N, K, capacity, M,
    stride_am, stride_ak, stride_be, stride_bk, stride_bn, stride_cm, stride_cn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, ORDER: tl.constexpr, BAND: tl.constexpr,
    TOP: tl.constexpr,
):  # fmt: skip
    """Each token has TOP rows of the output. `slots` lists those, sorted by their experts.

    An expert's part of the list is filled up to whole tiles with M. The first `used` entries count.
    """
    tile_m, tile_n = place(tl.program_id(0), capacity, N, BM, BN, ORDER, BAND)
    if tile_m * BM >= tl.load(used):
        return
    rows = tl.load(slots + tile_m * BM + tl.arange(0, BM)).to(tl.int64)
    real = rows < M
    columns, depth = tile_n * BN + tl.arange(0, BN), tl.arange(0, BK)
    a += rows[:, None] // TOP * stride_am + depth[None, :] * stride_ak
    b += tl.load(experts + tile_m).to(tl.int64) * stride_be
    b += depth[:, None] * stride_bk + (columns % N)[None, :] * stride_bn
    total = tl.zeros([BM, BN], tl.float32)
    for step in range(tl.cdiv(K, BK)):
        rest = K - step * BK
        left = tl.load(a, mask=real[:, None] & (depth[None, :] < rest), other=0.0)
        total += tl.dot(left, tl.load(b, mask=depth[:, None] < rest, other=0.0))
        a += BK * stride_ak
        b += BK * stride_bk
    if row_scale is not None:
        total *= tl.load(row_scale + rows, mask=real, other=0.0)[:, None]
    c += rows[:, None] * stride_cm + columns[None, :] * stride_cn
    tl.store(c, total, mask=real[:, None] & (columns[None, :] < N))


@triton.jit
def gathered(
    a, sources, b, experts, c, M, N, K,
    stride_am, stride_ak, stride_be, stride_bk, stride_bn, stride_cm, stride_cn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, ACT: tl.constexpr,
):  # fmt: skip
    """Row i of the output is row sources[i] of A, times the weights of its tile's expert."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    column = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    a += tl.load(sources + rows, mask=rows < M, other=0)[:, None] * stride_am
    b += tl.load(experts + tl.program_id(0)) * stride_be + column * stride_bn
    total = tl.zeros([BM, BN], tl.float32)
    for start in range(0, K, BK):
        depth = start + tl.arange(0, BK)
        right = tl.load(b + depth[:, None] * stride_bk, mask=column < N, other=0.0)
        total = tl.dot(tl.load(a + depth[None, :] * stride_ak), right, total)
    c += rows[:, None] * stride_cm + column * stride_cn
    tl.store(c, activate(total, ACT), mask=(rows[:, None] < M) & (column < N))

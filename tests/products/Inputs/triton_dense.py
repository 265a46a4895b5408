"""Products of two dense matrices in Triton, each in another author's habits."""

import triton
import triton.language as tl
from triton_parts import activate, place, scale_and_shift


@triton.jit
def wrapped(
    a, b, c, row_scale, column_scale, bias, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, ORDER: tl.constexpr, BAND: tl.constexpr,
    EVEN_K: tl.constexpr, SUM: tl.constexpr, ACT: tl.constexpr,
):  # fmt: skip
    """Rows and columns beyond the edge wrap around, so that only the store needs their masks."""
    tile_m, tile_n = place(tl.program_id(0), M, N, BM, BN, ORDER, BAND)
    rows, columns = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    a += (rows % M)[:, None] * stride_am + depth[None, :] * stride_ak
    b += depth[:, None] * stride_bk + (columns % N)[None, :] * stride_bn
    total = tl.zeros([BM, BN], SUM)
    for step in range(tl.cdiv(K, BK)):
        if EVEN_K:
            left, right = tl.load(a), tl.load(b)
        else:
            left = tl.load(a, mask=depth[None, :] < K - step * BK, other=0)
            right = tl.load(b, mask=depth[:, None] < K - step * BK, other=0)
        total = tl.dot(left, right, total, out_dtype=SUM)
        a += BK * stride_ak
        b += BK * stride_bk
    total = scale_and_shift(total, rows, columns, M, N, row_scale, column_scale, None, bias)
    result = activate(total, ACT).to(c.dtype.element_ty)
    c += stride_cm * rows[:, None] + stride_cn * columns[None, :]
    tl.store(c, result, mask=(rows[:, None] < M) & (columns[None, :] < N))


@triton.jit
def masked(
    a, stride_am, stride_ak, b, stride_bk, stride_bn, c, stride_cm, stride_cn,
    residual, stride_rm, stride_rn, row_scale, column_scale, bias, alpha, beta, M, N, K,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, ORDER: tl.constexpr,
    SUM: tl.constexpr, ACT: tl.constexpr,
):  # fmt: skip
    """A grid of two axes, masks on every load, and addresses made anew in each step."""
    rows = tl.program_id(0 if ORDER == "mn" else 1) * BM + tl.arange(0, BM)
    columns = tl.program_id(1 if ORDER == "mn" else 0) * BN + tl.arange(0, BN)
    row, column = rows[:, None], columns[None, :]
    total = tl.zeros([BM, BN], SUM)
    for start in range(0, K, BK):
        depth = start + tl.arange(0, BK)
        across, down = depth[None, :], depth[:, None]
        left = tl.load(a + row * stride_am + across * stride_ak, (row < M) & (across < K), 0)
        right = tl.load(b + down * stride_bk + column * stride_bn, (down < K) & (column < N), 0)
        total += tl.dot(left, right)
    inside = (row < M) & (column < N)
    c += row * stride_cm + column * stride_cn
    total = scale_and_shift(total, rows, columns, M, N, row_scale, column_scale, alpha, bias)
    if beta is not None:
        total += beta * tl.load(c, inside).to(tl.float32)
    total = activate(total, ACT)
    if residual is not None:
        total += tl.load(residual + row * stride_rm + column * stride_rn, inside).to(tl.float32)
    tl.store(c, total, inside)


@triton.jit
def switched(
    a, b, c, bias, beta, rectifies, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    """Its parameters choose the epilogue at launch, and its indices have 64 bits."""
    row = (tl.program_id(0) * BM + tl.arange(0, BM).to(tl.int64))[:, None]
    column = (tl.program_id(1) * BN + tl.arange(0, BN).to(tl.int64))[None, :]
    depth = tl.arange(0, BK)
    a += row * stride_am + depth[None, :] * stride_ak
    b += depth[:, None] * stride_bk + column * stride_bn
    total = tl.zeros([BM, BN], tl.float32)
    for _ in range(K // BK):
        total = tl.dot(tl.load(a, row < M, 0), tl.load(b, column < N, 0), total)
        a += BK * stride_ak
        b += BK * stride_bk
    inside = (row < M) & (column < N)
    c += row * stride_cm + column * stride_cn
    if bias:
        total += tl.load(bias + column, column < N).to(tl.float32)
    if beta != 0:
        total += beta * tl.load(c, inside).to(tl.float32)
    if rectifies:
        total = tl.maximum(total, 0.0)
    tl.store(c, total, inside)


@triton.jit
def whole(
    a, b, c, M, N, K, stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, ORDER: tl.constexpr, BAND: tl.constexpr,
):  # fmt: skip
    """Whole tiles only: no masks at all, and a loop that counts down."""
    tile_m, tile_n = place(tl.program_id(0), M, N, BM, BN, ORDER, BAND)
    row = (tile_m * BM + tl.arange(0, BM))[:, None]
    column = (tile_n * BN + tl.arange(0, BN))[None, :]
    a += row * stride_am + tl.arange(0, BK)[None, :] * stride_ak
    b += tl.arange(0, BK)[:, None] * stride_bk + column * stride_bn
    total = tl.zeros([BM, BN], tl.float32)
    for _ in range(K, 0, -BK):
        total += tl.dot(tl.load(a), tl.load(b))
        a += BK * stride_ak
        b += BK * stride_bk
    tl.store(c + row * stride_cm + column * stride_cn, total)


@triton.jit
def blocked(
    a, b, c, bias, M, N, K, stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, ORDER: tl.constexpr, BAND: tl.constexpr,
    TURNED: tl.constexpr,
):  # fmt: skip
    """Block pointers. With TURNED, B is read as a linear layer's weights, and then transposed."""
    tile_m, tile_n = place(tl.program_id(0), M, N, BM, BN, ORDER, BAND)
    top, first = tile_m * BM, tile_n * BN
    lefts = tl.make_block_ptr(a, (M, K), (stride_am, stride_ak), (top, 0), (BM, BK), (1, 0))
    if TURNED:
        rights = tl.make_block_ptr(b, (N, K), (stride_bn, stride_bk), (first, 0), (BN, BK), (1, 0))
    else:
        rights = tl.make_block_ptr(b, (K, N), (stride_bk, stride_bn), (0, first), (BK, BN), (1, 0))
    total = tl.zeros([BM, BN], tl.float32)
    for _ in range(0, K, BK):
        left = tl.load(lefts, boundary_check=(0, 1), padding_option="zero")
        right = tl.load(rights, boundary_check=(0, 1), padding_option="zero")
        total = tl.dot(left, tl.trans(right) if TURNED else right, total)
        lefts = tl.advance(lefts, (0, BK))
        rights = tl.advance(rights, (0, BK) if TURNED else (BK, 0))
    if bias is not None:
        shifts = tl.make_block_ptr(bias, (N,), (1,), (first,), (BN,), (0,))
        total += tl.load(shifts, boundary_check=(0,))[None, :]
    results = tl.make_block_ptr(c, (M, N), (stride_cm, stride_cn), (top, first), (BM, BN), (1, 0))
    tl.store(results, total.to(c.dtype.element_ty), boundary_check=(0, 1))


@triton.jit
def batched(
    a, b, c, alpha, M, N, K, stride_ab, stride_am, stride_ak, stride_bb, stride_bk, stride_bn,
    stride_cb, stride_cm, stride_cn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, ORDER: tl.constexpr, BAND: tl.constexpr,
    BATCH: tl.constexpr,
):  # fmt: skip
    """The batch has a grid axis of its own, or shares one with the tiles."""
    if BATCH == "folded":
        tiles = tl.cdiv(M, BM) * tl.cdiv(N, BN)
        pid, batch = tl.program_id(0) % tiles, tl.program_id(0) // tiles
    else:
        pid, batch = tl.program_id(0), tl.program_id(1).to(tl.int64)
    tile_m, tile_n = place(pid, M, N, BM, BN, ORDER, BAND)
    row = (tile_m * BM + tl.arange(0, BM))[:, None]
    column = (tile_n * BN + tl.arange(0, BN))[None, :]
    across, down = tl.arange(0, BK)[None, :], tl.arange(0, BK)[:, None]
    a += batch * stride_ab + row * stride_am + across * stride_ak
    b += batch * stride_bb + down * stride_bk + column * stride_bn
    total = tl.zeros([BM, BN], tl.float32)
    for rest in range(K, 0, -BK):
        left = tl.load(a, mask=(row < M) & (across < rest), other=0.0)
        right = tl.load(b, mask=(down < rest) & (column < N), other=0.0)
        total = tl.dot(left, right, total)
        a += BK * stride_ak
        b += BK * stride_bk
    if alpha is not None:
        total *= alpha
    c += batch * stride_cb + row * stride_cm + column * stride_cn
    tl.store(c, total, mask=(row < M) & (column < N))


@triton.jit
def split(
    a, b, c, M, N, K, stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, ORDER: tl.constexpr, BAND: tl.constexpr,
    SPLITS: tl.constexpr, INTERLEAVED: tl.constexpr, SUM: tl.constexpr,
):  # fmt: skip
    """Each of SPLITS blocks adds its part of K to the output: a run of steps, or every n-th."""
    tile_m, tile_n = place(tl.program_id(0), M, N, BM, BN, ORDER, BAND)
    part = tl.program_id(1)
    rows, columns = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN)
    read_rows = tl.max_contiguous(tl.multiple_of(rows % M, BM), BM)
    steps = tl.cdiv(K, BK * SPLITS)
    advance: tl.constexpr = BK * SPLITS if INTERLEAVED else BK
    depth = (part * BK if INTERLEAVED else part * steps * BK) + tl.arange(0, BK)
    a += read_rows[:, None] * stride_am + depth[None, :] * stride_ak
    b += depth[:, None] * stride_bk + (columns % N)[None, :] * stride_bn
    total = tl.zeros([BM, BN], SUM)
    for step in range(steps):
        rest = K - step * advance
        left = tl.load(a, mask=depth[None, :] < rest, other=0)
        right = tl.load(b, mask=depth[:, None] < rest, other=0)
        total += tl.dot(left, right)
        a += advance * stride_ak
        b += advance * stride_bk
    c += rows[:, None] * stride_cm + columns[None, :] * stride_cn
    inside = (rows < M)[:, None] & (columns < N)[None, :]
    if INTERLEAVED:
        tl.atomic_add(c, total.to(c.dtype.element_ty), mask=inside)
    else:
        tl.atomic_add(c, total.to(c.dtype.element_ty), mask=inside, sem="relaxed")

"""Triton products whose weights are unpacked and scaled from 8 or 4 bits.

A weight is (code - zero) * scale. Scales and zeros have a row for each GROUP along K, or one in
all. Unless a kernel says otherwise, codes are packed along K, the first in the lowest bits.
"""

import triton
import triton.language as tl
from triton_parts import place, scale_and_shift


@triton.jit
def octets(
    a, b, c, scales, zeros, column_scale, bias, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn, stride_sg, stride_zg,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, ORDER: tl.constexpr, BAND: tl.constexpr,
    GROUP: tl.constexpr,
):  # fmt: skip
    """A byte for each weight. `scales` apply before the product, and `column_scale` after it."""
    tile_m, tile_n = place(tl.program_id(0), M, N, BM, BN, ORDER, BAND)
    rows, columns = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN)
    depth, read = tl.arange(0, BK), columns % N
    a += (rows % M)[:, None] * stride_am + depth[None, :] * stride_ak
    b += depth[:, None] * stride_bk + read[None, :] * stride_bn
    if scales is not None and GROUP == 0:
        scale = tl.load(scales + read)
    total = tl.zeros([BM, BN], tl.float32)
    for start in range(0, K, BK):
        left = tl.load(a, mask=depth[None, :] < K - start, other=0.0)
        right = tl.load(b, mask=depth[:, None] < K - start, other=0).to(left.dtype)
        if GROUP:
            scale = tl.load(scales + start // GROUP * stride_sg + read)
            right -= tl.load(zeros + start // GROUP * stride_zg + read)[None, :]
        if scales is not None:
            right *= scale[None, :]
        total = tl.dot(left, right, total)
        a += BK * stride_ak
        b += BK * stride_bk
    total = scale_and_shift(total, rows, columns, M, N, None, column_scale, None, bias)
    c += rows[:, None] * stride_cm + columns[None, :] * stride_cn
    tl.store(c, total, mask=(rows[:, None] < M) & (columns[None, :] < N))


@triton.jit
def nibbles(
    a, b, c, scales, zeros, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn, stride_sg, stride_zg,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    """Two codes in a byte, which is read once. Without `zeros` the zero is 8."""
    row = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    column = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    a += row * stride_am + tl.arange(0, BK)[None, :] * stride_ak
    b += tl.arange(0, BK // 2)[:, None] * stride_bk + column * stride_bn
    total = tl.zeros([BM, BN], tl.float32)
    for step in range(K // BK):
        left, pairs = tl.load(a, mask=row < M, other=0.0), tl.load(b, mask=column < N, other=0)
        codes = tl.join(pairs & 15, pairs >> 4).permute(0, 2, 1).reshape(BK, BN).to(left.dtype)
        if GROUP:
            group = step * BK // GROUP
            zero = tl.load(zeros + group * stride_zg + column, mask=column < N, other=0.0)
            scale = tl.load(scales + group * stride_sg + column, mask=column < N, other=0.0)
            right = (codes - zero) * scale
        else:
            right = codes - 8
        total = tl.dot(left, right, total)
        a += BK * stride_ak
        b += BK // 2 * stride_bk
    if not GROUP:
        total *= tl.load(scales + column, mask=column < N, other=0.0).to(tl.float32)
    tl.store(c + row * stride_cm + column * stride_cn, total, mask=(row < M) & (column < N))


@triton.jit
def shifted(
    a, b, c, scales, zeros, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    stride_sg, stride_sn, stride_zg, stride_zn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, ORDER: tl.constexpr, BAND: tl.constexpr,
    GROUP: tl.constexpr, ZEROS: tl.constexpr,
):  # fmt: skip
    """Each weight reads the byte or word that holds its four bits, and shifts them down.

    Zeros that are "packed" lie eight to a word along N.
    """
    PACK: tl.constexpr = b.dtype.element_ty.primitive_bitwidth // 4
    tile_m, tile_n = place(tl.program_id(0), M, N, BM, BN, ORDER, BAND)
    rows, columns = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN)
    depth, read = tl.arange(0, BK), (columns % N)[None, :]
    a += rows[:, None] * stride_am + depth[None, :] * stride_ak
    b += depth[:, None] // PACK * stride_bk + read * stride_bn
    shifts = depth[:, None] % PACK * 4
    total = tl.zeros([BM, BN], tl.float32)
    for step in range(tl.cdiv(K, BK)):
        left = tl.load(a, mask=rows[:, None] < M, other=0.0)
        codes = (tl.load(b) >> shifts) & 15
        # A step may span several groups.
        group = (step * BK + depth[:, None]) // GROUP if GROUP < BK else step // (GROUP // BK)
        scale = tl.load(scales + group * stride_sg + read * stride_sn)
        if ZEROS == "packed":
            zero = (
                tl.load(zeros + group * stride_zg + read // 8 * stride_zn) >> (read % 8 * 4)
            ) & 15
            right = (codes - zero).to(left.dtype) * scale
        else:
            right = ((codes.to(tl.float32) - 8) * scale).to(left.dtype)
        total = tl.dot(left, right, total)
        a += BK * stride_ak
        b += BK // PACK * stride_bk
    c += rows[:, None] * stride_cm + columns[None, :] * stride_cn
    tl.store(c, total, mask=(rows[:, None] < M) & (columns[None, :] < N))


@triton.jit
def across(
    a, b, c, scales, zeros, M, N, K, group_size,
    stride_am, stride_ak, stride_bk, stride_cm, stride_cn, stride_sg, stride_zg,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SPLITS: tl.constexpr,
    GROUP: tl.constexpr, GIVEN_GROUP: tl.constexpr, ALTERNATING: tl.constexpr,
):  # fmt: skip
    """Weights and zeros lie eight to a word along N, and blocks take the steps in turn.

    Where the order is ALTERNATING, as in AWQ, even columns have the low half of the word.
    """
    row = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    column = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    word, place_in_word = column // 8, column % 8
    shift = place_in_word // 2 * 4 + place_in_word % 2 * 16 if ALTERNATING else place_in_word * 4
    total = tl.zeros([BM, BN], tl.float32)
    for start in range(tl.program_id(2) * BK, K, SPLITS * BK):
        depth = start + tl.arange(0, BK)
        left = tl.load(a + row * stride_am + depth[None, :] * stride_ak, mask=row < M, other=0.0)
        codes = tl.load(b + depth[:, None] * stride_bk + word, mask=column < N, other=0)
        group = start // (group_size if GIVEN_GROUP else GROUP)
        zero = tl.load(zeros + group * stride_zg + word, mask=column < N, other=0)
        scale = tl.load(scales + group * stride_sg + column, mask=column < N, other=0.0)
        right = ((codes >> shift & 15) - (zero >> shift & 15)).to(left.dtype) * scale
        total = tl.dot(left, right, total)
    c += row * stride_cm + column * stride_cn
    if SPLITS > 1:
        tl.atomic_add(c, total, mask=(row < M) & (column < N), sem="relaxed")
    else:
        tl.store(c, total, mask=(row < M) & (column < N))

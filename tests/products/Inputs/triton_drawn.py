"""One Triton product with a switch for each habit of its authors, set by a seed."""

import random

import triton
import triton.language as tl
from triton_parts import activate, place, scale_and_shift

CHOICES = {
    "type": ["fp16", "fp16", "bf16", "bf16", "int8"],
    "layout": ["rrr", "rrr", "rcr", "rcr", "rcr", "crr", "ccr", "rrc", "rcc", "ccc"],
    "hints": ["mnk", "mnk", "nk", "nk", "nk", "k", ""],
    "whole": ["", "", "k", "k", "nk", "mnk"],
    "stages": [1, 2, 3, 3, 4, 4, 5],
    "BK": [32, 32, 64, 64, 128],
    "ORDER": ["mn", "nm", "rows", "columns", "grouped", "grouped", "rotated", "swizzle2d"],
    "BAND": [2, 4, 6, 8, 8, 16],
    "BATCH": ["", "", "", "", "axis", "folded"],
    "SPLITS": [1, 1, 1, 1, 1, 1, 2, 3, 4],
    "INTERLEAVED": [False, True],
    "EDGE": ["wrap", "wrap", "mask", "mask", "clamp"],
    "LOOP": ["steps", "offsets", "down"],
    "ADVANCE": [False, True, True],
    "WIDE": [False, False, True],
    "ACT": ["", "", "", "relu", "leaky", "silu", "gelu", "gelu-tanh"],
}
TILES_AND_WARPS = [
    *[(32, 32, 2), (32, 64, 2), (64, 32, 2), (32, 128, 4), (64, 64, 4), (64, 128, 4)],
    *[(128, 64, 4), (128, 128, 4), (128, 128, 8), (64, 256, 8), (128, 256, 8), (256, 128, 8)],
]
EPILOGUE = {"row_scale": 0.2, "column_scale": 0.2, "alpha": 0.2, "bias": 0.4, "beta": 0.15}
EPILOGUE |= {"residual": 0.25}
WEIGHTS = [("i8", 8), ("u8", 8), ("u8", 4), ("i32", 4)]


def draw(seed):
    chooser = random.Random(seed)
    settings = {name: chooser.choice(values) for name, values in CHOICES.items()}
    settings["BM"], settings["BN"], settings["warps"] = chooser.choice(TILES_AND_WARPS)
    extras = [name for name, chance in EPILOGUE.items() if chooser.random() < chance]
    kind = chooser.choice(["dense"] * 5 + ["gated", "gathered", "quantized", "quantized"])
    settings["out"] = chooser.choice([settings["type"]] * 3 + ["fp32"])
    if settings["SPLITS"] > 1:
        # Only what is linear can be applied to each part.
        extras = [name for name in extras if name in ("row_scale", "column_scale", "alpha")]
        settings |= {"ACT": "", "out": "fp32"}
    if settings["type"] == "int8":
        if extras:
            extras = sorted({*extras, "column_scale"})
            settings["out"] = "fp16" if settings["out"] == "int8" else settings["out"]
        else:
            settings |= {"ACT": "", "out": "int32"}
    elif kind == "gated" and settings["SPLITS"] == 1:
        extras.append("up")
        settings |= {"ACT": settings["ACT"] or "silu", "BN": max(32, settings["BN"] // 2)}
    elif kind == "gathered":
        extras += ["sources", "experts"]
        settings |= {"BATCH": "", "layout": "r" + settings["layout"][1:]}
    elif kind == "quantized":
        extras.append("scales")
        settings["word"], settings["BITS"] = chooser.choice(WEIGHTS)
        settings |= {"GROUP": chooser.choice([0, 128]), "BATCH": ""}
        settings["ZEROS"] = "" if settings["word"] == "i8" else chooser.choice(["middle", "table"])
        extras += ["zeros"] * (settings["ZEROS"] == "table")
        settings["whole"] = settings["whole"] or "k"
    # What an author would see to: few spills, and stages that fit an A100's shared memory.
    area = settings["BM"] + settings["BN"] * (2 if "up" in extras else 1)
    if settings["hints"] in ("k", "") or area > 256:
        settings["BK"] = min(settings["BK"], 64 if settings["hints"] else 32)
    settings["stages"] = min(settings["stages"], 160 * 1024 // (2 * area * settings["BK"]))
    return settings | {"extras": extras}


@triton.jit
def confine(index, limit, EDGE: tl.constexpr, EVEN: tl.constexpr):
    if EVEN or EDGE == "mask":
        return index
    elif EDGE == "wrap":
        return index % limit
    else:
        return tl.where(index < limit, index, 0)


@triton.jit
def read(places, in_edge, in_depth, EDGE_MASK: tl.constexpr, DEPTH_MASK: tl.constexpr):
    if EDGE_MASK and DEPTH_MASK:
        return tl.load(places, mask=in_edge & in_depth, other=0)
    elif EDGE_MASK or DEPTH_MASK:
        return tl.load(places, mask=in_edge if EDGE_MASK else in_depth, other=0)
    else:
        return tl.load(places)


@triton.jit
def mixed(
    a, b, up, c, scales, zeros, sources, experts, row_scale, column_scale, bias, residual,
    M, N, K, stride_ab, stride_am, stride_ak, stride_bb, stride_be, stride_bk, stride_bn,
    stride_cb, stride_cm, stride_cn, stride_rb, stride_rm, stride_rn, stride_sg, stride_zg,
    alpha, beta,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, ORDER: tl.constexpr, BAND: tl.constexpr,
    BATCH: tl.constexpr, SPLITS: tl.constexpr, INTERLEAVED: tl.constexpr, EDGE: tl.constexpr,
    LOOP: tl.constexpr, ADVANCE: tl.constexpr, WIDE: tl.constexpr, ACT: tl.constexpr,
    EVEN_M: tl.constexpr, EVEN_N: tl.constexpr, EVEN_K: tl.constexpr, SUM: tl.constexpr,
    BITS: tl.constexpr, GROUP: tl.constexpr, ZEROS: tl.constexpr,
):  # fmt: skip
    # The grid has one or two axes of tiles, and then one for the batch and the parts of K.
    PLANE: tl.constexpr = ORDER == "mn" or ORDER == "nm"
    pid, outer = tl.program_id(0), tl.program_id(2 if PLANE else 1)
    part, batch = outer % SPLITS if BATCH == "axis" else outer, outer // SPLITS
    if BATCH == "folded":
        along_m: tl.constexpr = ORDER != "nm"
        along_n: tl.constexpr = ORDER != "mn"
        tiles = (tl.cdiv(M, BM) if along_m else 1) * (tl.cdiv(N, BN) if along_n else 1)
        pid, batch = pid % tiles, pid // tiles
    if ORDER == "mn":
        tile_m, tile_n = pid, tl.program_id(1)
    elif ORDER == "nm":
        tile_m, tile_n = tl.program_id(1), pid
    else:
        tile_m, tile_n = place(pid, M, N, BM, BN, ORDER, BAND)
    if WIDE:
        tile_m, tile_n, batch = tile_m.to(tl.int64), tile_n.to(tl.int64), batch.to(tl.int64)
    rows, columns = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN)
    in_m, in_n = rows[:, None] < M, columns[None, :] < N
    MASK_M: tl.constexpr = EDGE == "mask" and not EVEN_M
    MASK_N: tl.constexpr = EDGE == "mask" and not EVEN_N
    row, column = (
        confine(rows, M, EDGE, EVEN_M)[:, None],
        confine(columns, N, EDGE, EVEN_N)[None, :],
    )
    if sources is not None:
        row = read(sources + row, in_m, None, MASK_M, False)
        b += tl.load(experts + tile_m) * stride_be

    jump: tl.constexpr = BK * SPLITS if INTERLEAVED else BK
    begin, end = 0, K
    if SPLITS > 1 and INTERLEAVED:
        begin = part * BK
    elif SPLITS > 1:
        share = tl.cdiv(K, BK * SPLITS) * BK
        begin, end = part * share, tl.minimum(K, part * share + share)
    PACK: tl.constexpr = b.dtype.element_ty.primitive_bitwidth // BITS if BITS else 1
    across, down = tl.arange(0, BK)[None, :], tl.arange(0, BK)[:, None]
    weights = down // PACK * stride_bk + column * stride_bn
    if BATCH != "":
        a, weights, c = a + batch * stride_ab, weights + batch * stride_bb, c + batch * stride_cb
    a += row * stride_am + across * stride_ak
    lefts, rights = a + begin * stride_ak, b + weights + begin // PACK * stride_bk
    if up is not None:
        ups = up + weights

    total, value = tl.zeros([BM, BN], SUM), tl.zeros([BM, BN], SUM)
    for counter in range(
        0 if LOOP == "steps" else begin if LOOP == "offsets" else end - begin,
        tl.cdiv(end - begin, jump) if LOOP == "steps" else end if LOOP == "offsets" else 0,
        1 if LOOP == "steps" else jump if LOOP == "offsets" else -jump,
    ):
        if LOOP == "steps":
            start = begin + counter * jump
        else:
            start = counter if LOOP == "offsets" else end - counter
        # The compiler doesn't know that a counter which goes down keeps its divisor.
        start = tl.multiple_of(start, BK)
        here = lefts if ADVANCE else a + start * stride_ak
        left = read(here, in_m, across < K - start, MASK_M, not EVEN_K)
        there = rights if ADVANCE else b + weights + start // PACK * stride_bk
        right = read(there, in_n, down < K - start, MASK_N, not EVEN_K)
        if BITS:
            right = ((right >> (down % PACK * 4)) & 15 if BITS == 4 else right).to(left.dtype)
            group = start // GROUP if GROUP else 0
            if ZEROS == "table":
                right -= read(zeros + group * stride_zg + column, in_n, None, MASK_N, False)
            elif ZEROS == "middle":
                right -= 1 << (BITS - 1)
            right *= read(scales + group * stride_sg + column, in_n, None, MASK_N, False)
        total = tl.dot(left, right, total, out_dtype=SUM)
        if up is not None:
            second = read(ups + start * stride_bk, in_n, down < K - start, MASK_N, not EVEN_K)
            value = tl.dot(left, second, value)
        lefts += jump * stride_ak
        rights += jump // PACK * stride_bk

    row, column = rows[:, None], columns[None, :]
    inside = None if EVEN_M and EVEN_N else in_m if EVEN_N else in_m & in_n
    c += row * stride_cm + column * stride_cn
    total = scale_and_shift(total, rows, columns, M, N, row_scale, column_scale, alpha, bias)
    if beta is not None:
        total += beta * tl.load(c, inside).to(tl.float32)
    total = activate(total, ACT)
    if up is not None:
        total *= value
    if residual is not None:
        if BATCH != "":
            residual += batch * stride_rb
        total += tl.load(residual + row * stride_rm + column * stride_rn, inside).to(tl.float32)
    if SPLITS > 1:
        tl.atomic_add(c, total, inside, sem="relaxed")
    else:
        tl.store(c, total, inside)

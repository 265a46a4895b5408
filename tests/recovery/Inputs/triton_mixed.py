"""One Triton attention kernel with a switch for each habit of its authors, set by a seed."""

import random

import triton
import triton.language as tl
from triton.language.extra import libdevice

LOG2E = tl.constexpr(1.4426950408889634)
LOWEST = tl.constexpr(float("-inf"))

CHOICES = {
    "type": ["fp16", "bf16"],
    "stages": [1, 2, 2, 3, 3, 4],
    "D": [16, 32, 64, 64, 64, 128, 128],
    "KEYS": [16, 32, 32, 64, 64, 128],
    # The grid's axes: tile, head, batch, both of those in one, and tiles in falling order.
    "GRID": ["thb", "tbh", "htb", "bht", "tp", "pt", "tp", "fp"],
    "WIDE": [False, True],
    "EVEN": [False, False, True],
    "USED": [4, 4, 4, 4, 3],
    "TURNED": [False, True],
    "BASE": ["e", "2", "late"],
    "MASK": ["", "causal", "causal", "corner", "window", "prefix", "sinks", "blocks", "checker"],
    "FILL": [float("-inf"), float("-inf"), -1e4, -1e9, -3.4028234663852886e38],
    "ADD": [False, False, True],
    "SPLIT": [False, False, True],
    "BIAS": ["", "", "", "alibi", "log", "tanh", "wave", "keys", "clamp", "matrix"],
    "SINK": ["", "", "", "first", "last", "joined"],
    "GUARD": ["", "origin", "floor"],
    "FINISH": ["divide", "invert", "safe"],
    "LOGSUM": [False, True],
}
ROWS_AND_WARPS = [(16, 1), (16, 4), (32, 2), (32, 4), (64, 4), (64, 4), (64, 8), (128, 4), (128, 8)]


def draw(seed):
    chooser = random.Random(seed)
    settings = {name: chooser.choice(values) for name, values in CHOICES.items()}
    settings["ROWS"], settings["warps"] = chooser.choice(ROWS_AND_WARPS)
    if settings["MASK"] in ("window", "blocks", "checker") and not settings["GUARD"]:
        settings["GUARD"] = "origin"
    if settings["D"] < 64:
        settings["USED"] = 4
    if settings["KEYS"] > settings["ROWS"] or settings["MASK"] != "causal":
        settings["SPLIT"] = False
    return settings


@triton.jit
def sees(row, key, queries, keys, reach, MASK: tl.constexpr):
    if MASK == "causal":
        return row >= key
    elif MASK == "corner":
        return key <= row + (keys - queries)
    elif MASK == "window":
        return (key <= row + reach) & (key > row - 2 * reach)
    elif MASK == "prefix":
        return (key < reach) | (key <= row)
    elif MASK == "sinks":
        return ((key <= row) & (key + reach > row)) | (key < 8)
    elif MASK == "blocks":
        return (row // 48 == key // 48) | (key % 64 == 0)
    else:
        return ((row ^ key) & 16 == 0) | (tl.abs(row - key) < reach)


@triton.jit
def adjust(score, row, key, slope, table, keys, inside, BIAS: tl.constexpr):
    if BIAS == "alibi":
        return score + slope * (key - row)
    elif BIAS == "log":
        return score - 0.5 * tl.log(1.0 + tl.abs(row - key).to(tl.float32))
    elif BIAS == "tanh":
        return 20.0 * libdevice.tanh(score / 20.0)
    elif BIAS == "wave":
        return score + 0.25 * ((row * 3 + key * 5) % 7).to(tl.float32)
    elif BIAS == "keys":
        return score + tl.load(table + key, mask=key < keys, other=0.0)
    elif BIAS == "clamp":
        return score + 0.05 * tl.minimum(tl.maximum(key - row, -16), 16).to(tl.float32)
    elif BIAS == "matrix":
        return score + tl.load(table + row * keys + key, mask=inside, other=0.0)
    else:
        return score


@triton.jit
def read(places, position, limit, feature, EVEN: tl.constexpr, USED: tl.constexpr, D: tl.constexpr):
    if USED < 4:
        return tl.load(places, mask=(position < limit) & (feature < D * USED // 4), other=0.0)
    elif EVEN:
        return tl.load(places)
    else:
        return tl.load(places, mask=position < limit, other=0.0)


@triton.jit
def power(x, BASE: tl.constexpr):
    return tl.exp(x) if BASE == "e" else tl.exp2(x * LOG2E if BASE == "late" else x)


@triton.jit
def mixed(
    q, q_batch, q_head, q_row, k, v, k_batch, k_head, k_row, out, logsum, per_head, table,
    heads, group, queries, keys, reach, scale,
    ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr, GRID: tl.constexpr,
    WIDE: tl.constexpr, EVEN: tl.constexpr, USED: tl.constexpr, TURNED: tl.constexpr,
    BASE: tl.constexpr, MASK: tl.constexpr, FILL: tl.constexpr, ADD: tl.constexpr,
    SPLIT: tl.constexpr, BIAS: tl.constexpr, SINK: tl.constexpr, GUARD: tl.constexpr,
    FINISH: tl.constexpr, LOGSUM: tl.constexpr,
):  # fmt: skip
    x, y, z = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    if GRID == "thb":
        tile, head, batch = x, y, z
    elif GRID == "tbh":
        tile, head, batch = x, z, y
    elif GRID == "htb":
        tile, head, batch = y, x, z
    elif GRID == "bht":
        tile, head, batch = z, y, x
    elif GRID == "tp":
        tile, head, batch = x, y % heads, y // heads
    elif GRID == "pt":
        tile, head, batch = y, x % heads, x // heads
    else:
        tile, head, batch = tl.num_programs(0) - 1 - x, y % heads, y // heads
    plane, extra = batch * heads + head, tl.load(per_head + head)
    key_head = head // group
    if WIDE:
        batch, head, key_head = batch.to(tl.int64), head.to(tl.int64), key_head.to(tl.int64)
    rows, features = tile * ROWS + tl.arange(0, ROWS), tl.arange(0, D)
    row, feature = rows[:, None], features[None, :]
    own = batch * q_batch + head * q_head + row * q_row + feature
    k += batch * k_batch + key_head * k_head
    v += batch * k_batch + key_head * k_head
    query = read(q + own, row, queries, feature, EVEN, USED, D)

    unit: tl.constexpr = LOG2E if BASE == "2" else 1.0
    top = tl.full([ROWS], -1e30 if GUARD == "floor" else LOWEST, tl.float32)
    total = tl.zeros([ROWS], tl.float32)
    if SINK == "first":
        top, total = tl.full([ROWS], extra * unit, tl.float32), total + 1.0
    result = tl.zeros([ROWS, D], tl.float32)
    begin, end = 0, keys
    if MASK == "causal":
        end = tl.minimum(keys, tile * ROWS + ROWS)
    elif MASK == "corner":
        end = tl.minimum(keys, tile * ROWS + ROWS + keys - queries)
    elif MASK == "window":
        begin = tl.maximum(0, tile * ROWS - 2 * reach) // KEYS * KEYS
        end = tl.minimum(keys, tile * ROWS + ROWS + reach)
    middle = tl.minimum(tile * ROWS, keys // KEYS * KEYS) if SPLIT else begin
    for masked in tl.static_range(0 if SPLIT else 1, 2):
        for start in range(middle if masked else begin, end if masked else middle, KEYS):
            columns = start + tl.arange(0, KEYS)
            key, across = columns[None, :], columns[:, None]
            if TURNED:
                places = k + key * k_row + features[:, None]
                factor = read(places, key, keys, features[:, None], EVEN, USED, D)
            else:
                places = k + across * k_row + feature
                factor = tl.trans(read(places, across, keys, feature, EVEN, USED, D))
            score = tl.dot(query, factor) * scale
            inside = (row < queries) & (key < keys)
            score = adjust(score, row, key, extra, table, keys, inside, BIAS) * unit
            if masked and MASK != "":
                seen = sees(row, key, queries, keys, reach, MASK)
                score = score + tl.where(seen, 0.0, FILL) if ADD else tl.where(seen, score, FILL)
            if masked and not EVEN:
                score = tl.where(key < keys, score, LOWEST)
            higher = tl.maximum(top, tl.max(score, 1))
            origin = tl.where(higher > LOWEST, higher, 0.0) if GUARD == "origin" else higher
            weight, fade = power(score - origin[:, None], BASE), power(top - origin, BASE)
            top, total = higher, fade * total + tl.sum(weight, 1)
            value = read(v + across * k_row + feature, across, keys, feature, EVEN, USED, D)
            result = tl.dot(weight.to(value.dtype), value, result * fade[:, None])

    if SINK == "last":
        total += power(extra * unit - top, BASE)
    elif SINK == "joined":
        higher = tl.maximum(top, extra * unit)
        fade = power(top - higher, BASE)
        top, total = higher, total * fade + power(extra * unit - higher, BASE)
        result *= fade[:, None]
    if FINISH == "divide":
        result /= total[:, None]
    elif FINISH == "invert":
        result *= (1.0 / total)[:, None]
    else:
        result /= tl.maximum(total, 1e-20)[:, None]
    if USED < 4:
        tl.store(out + own, result, mask=(row < queries) & (feature < D * USED // 4))
    else:
        tl.store(out + own, result, mask=None if EVEN else row < queries)
    if LOGSUM:
        tl.store(logsum + plane * queries + rows, top / unit + tl.log(total), mask=rows < queries)

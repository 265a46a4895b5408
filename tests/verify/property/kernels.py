"""A Triton attention kernel with each way of hiding keys, compiled for sm_80 without a GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

LOG2E = tl.constexpr(1.4426950408889634)
NEVER = tl.constexpr(float("-inf"))
LOWEST_BF16 = -3.3895313892515355e38

CHOICES = {
    "type": ["fp16", "fp16", "bf16"],
    "D": [32, 64],
    "KEYS": [32, 64, 128],
    "MASK": ["padding", "causal", "keys", "matrix", "band"],
    # None takes it from a parameter.
    "FILL": [None, -1e30, None, LOWEST_BF16],
    "ADD": [False, True],
    "SLOPE": [False, True],
    "POWER": ["natural", "scaled", "fused"],
    "BACKWARD": [False, True],
}


@triton.jit
def masked(
    q, k, v, out, logsum, by_key, by_score, queries, keys, first, end, scale, fill, slope,
    D: tl.constexpr, KEYS: tl.constexpr, MASK: tl.constexpr, FILL: tl.constexpr, ADD: tl.constexpr,
    SLOPE: tl.constexpr, POWER: tl.constexpr, BACKWARD: tl.constexpr,
):  # fmt: skip
    """Dense tensors by head, row and feature. Grid: tiles of 64 rows, heads."""
    head, rows = tl.program_id(1), tl.program_id(0) * 64 + tl.arange(0, 64)
    row, feature = rows[:, None], tl.arange(0, D)[None, :]
    own = (head * queries + row) * D + feature
    query = tl.load(q + own, mask=row < queries, other=0.0)
    top, total = tl.full([64], NEVER, tl.float32), tl.zeros([64], tl.float32)
    result = tl.zeros([64, D], tl.float32)
    value_of_mask = fill if FILL is None else FILL
    last = (keys - 1) // KEYS * KEYS
    for start in range(0, keys, KEYS):
        columns = (last - start if BACKWARD else start) + tl.arange(0, KEYS)
        key, across = columns[None, :], columns[:, None]
        places = (head * keys + across) * D + feature
        score = tl.dot(query, tl.trans(tl.load(k + places, mask=across < keys, other=0.0))) * scale
        if SLOPE:
            score += slope * key
        if MASK == "keys":
            score += tl.load(by_key + key, mask=key < keys, other=0.0)
        elif MASK == "matrix":
            inside = (row < queries) & (key < keys)
            score += tl.load(by_score + row * keys + key, mask=inside, other=0.0).to(tl.float32)
        else:
            if MASK == "padding":
                seen = (key >= first) & (key < end)
            elif MASK == "causal":
                seen = key <= row + end
            else:
                seen = (key >= row + first) & (key < row + end)
            if ADD:
                score += tl.where(seen, 0.0, value_of_mask)
            else:
                score = tl.where(seen, score, value_of_mask)
        score = tl.where(key < keys, score * LOG2E if POWER == "scaled" else score, NEVER)
        higher = tl.maximum(top, tl.max(score, 1))
        origin = tl.where(higher == NEVER, 0.0, higher)
        if POWER == "natural":
            weight, fade = tl.exp(score - origin[:, None]), tl.exp(top - origin)
        elif POWER == "scaled":
            weight, fade = tl.exp2(score - origin[:, None]), tl.exp2(top - origin)
        else:
            weight = tl.exp2(score * LOG2E - (origin * LOG2E)[:, None])
            fade = tl.exp2((top - origin) * LOG2E)
        top, total = higher, total * fade + tl.sum(weight, 1)
        value = tl.load(v + places, mask=across < keys, other=0.0)
        result = tl.dot(weight.to(value.dtype), value, result * fade[:, None])
    tl.store(out + own, result / total[:, None], mask=row < queries)
    top = top / LOG2E if POWER == "scaled" else top
    tl.store(logsum + head * queries + rows, top + tl.log(total), mask=rows < queries)


ARGUMENTS = [name for name in masked.arg_names if name not in CHOICES]


def compile_kernel(settings, path):
    """Writes the cubin, and returns the dynamic shared memory that it needs."""
    types = dict.fromkeys(["q", "k", "v", "out", "by_score"], "*" + settings["type"])
    types |= dict.fromkeys(["logsum", "by_key"], "*fp32")
    types |= dict.fromkeys(["scale", "fill", "slope"], "fp32")
    types |= dict.fromkeys(settings, "constexpr")
    signature = {name: types.get(name, "i32") for name in masked.arg_names}
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(4)}
    constants = {name: value for name, value in settings.items() if name != "type"}
    compiled = triton.compile(
        triton.compiler.ASTSource(masked, signature, constants, aligned),
        target=GPUTarget("cuda", 80, 32),
        options={"num_warps": 4, "num_stages": 1},
    )
    path.write_bytes(compiled.asm["cubin"])
    return compiled.metadata.shared

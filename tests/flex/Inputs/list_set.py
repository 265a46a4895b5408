"""Writes attention that follows lists of blocks: list_set.py FOLDER NAME...

A block of rows has one list of blocks that need the mask, and one of blocks that don't.
"""

import os
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

ROWS, BLOCK, D, LISTED = map(tl.constexpr, (64, 64, 64, 16))

USUAL = {"KEYS": 64, "FORM": "causal", "MOVES": True, "RAGGED": False, "stages": 2}
KERNELS = {
    "causal": {},
    "halves": {"KEYS": 32, "FORM": "sloped", "stages": 3},
    "ragged": {"KEYS": 32, "RAGGED": True},
    "documents": {"FORM": "documents", "stages": 3},
    "plain": {"stages": 1},
    "direct": {"MOVES": False},
    "direct-halves": {"KEYS": 32, "FORM": "sloped", "MOVES": False, "RAGGED": True},
}


@triton.jit
def walk(
    state, query, k, v, blocks, count, ids, row, length,
    MASKED: tl.constexpr, KEYS: tl.constexpr, FORM: tl.constexpr, MOVES: tl.constexpr,
    RAGGED: tl.constexpr,
):  # fmt: skip
    top, total, result = state
    parts: tl.constexpr = BLOCK // KEYS
    start = tl.load(blocks) * BLOCK
    for step in range(tl.minimum(count, LISTED) * parts):
        own = tl.load(blocks + step // parts)
        if not MOVES:
            start = own * BLOCK + step % parts * KEYS
        key = start + tl.arange(0, KEYS)
        place = key[:, None] * D + tl.arange(0, D)[None, :]
        inside = key < length if RAGGED else tl.full([KEYS], True, tl.int1)
        score = tl.dot(query, tl.load(k + place, inside[:, None], 0.0).T) * 0.18
        if FORM == "sloped":
            score += 0.01 * (key[None, :] - row)
        seen = inside[None, :] & (key[None, :] <= row) if MASKED else inside[None, :]
        if MASKED and FORM == "documents":
            seen &= tl.load(ids + row) == tl.load(ids + key)[None, :]
        score = tl.where(seen, score, float("-inf"))
        new_top = tl.maximum(top, tl.max(score, 1))
        level = tl.where(new_top == float("-inf"), 0, new_top)
        weight, decay = tl.exp2(score - level[:, None]), tl.exp2(top - level)
        values = tl.load(v + place, inside[:, None], 0.0)
        result = tl.dot(weight.to(query.dtype), values, result * decay[:, None])
        top, total = new_top, total * decay + tl.sum(weight, 1)
        if MOVES:
            later = (step + 1) // parts
            start += KEYS + (tl.load(blocks + later, later < count, 0) - own) * BLOCK
            start -= BLOCK * (later - step // parts)
    return top, total, result


@triton.jit
def attend(
    q, k, v, out, cut_counts, cut_blocks, whole_counts, whole_blocks, ids, length,
    KEYS: tl.constexpr, FORM: tl.constexpr, MOVES: tl.constexpr, RAGGED: tl.constexpr,
):  # fmt: skip
    tile, head = tl.program_id(0), tl.program_id(1) * LISTED * BLOCK * D
    row = tile * ROWS + tl.arange(0, ROWS)[:, None]
    place = head + row * D + tl.arange(0, D)[None, :]
    query = tl.load(q + place)
    top, total = tl.full([ROWS], float("-inf"), tl.float32), tl.zeros([ROWS], tl.float32)
    state = top, total, tl.zeros([ROWS, D], tl.float32)
    state = walk(
        state, query, k + head, v + head, cut_blocks + tile * LISTED, tl.load(cut_counts + tile),
        ids, row, length, True, KEYS, FORM, MOVES, RAGGED,
    )  # fmt: skip
    top, total, result = walk(
        state, query, k + head, v + head, whole_blocks + tile * LISTED,
        tl.load(whole_counts + tile), ids, row, length, False, KEYS, FORM, MOVES, RAGGED,
    )  # fmt: skip
    tl.store(out + place, result / tl.where(total == 0, 1, total)[:, None])


if __name__ == "__main__":
    kinds = ["*fp16"] * 4 + ["*i32"] * 5 + ["i32"] + ["constexpr"] * 4
    types = dict(zip(attend.arg_names, kinds, strict=True))
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(9)}
    target = GPUTarget("cuda", int(os.environ.get("TRITON_SET_SM", 80)), 32)
    for name in sys.argv[2:] or KERNELS:
        constants = USUAL | KERNELS[name]
        options = {"num_stages": constants.pop("stages")}
        source = triton.compiler.ASTSource(attend, types, constants, aligned)
        compiled = triton.compile(source, target, options)
        Path(sys.argv[1], f"{name}.cubin").write_bytes(compiled.asm["cubin"])

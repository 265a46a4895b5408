"""Writes a kernel that reads its bounds and scale from memory, and cases with odd values there."""

import json
import math
import struct
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

ROWS, KEYS, ANCHORS, D = map(tl.constexpr, (64, 32, 96, 64))
QUERIES, CACHED, RECENT = 128, 448, 300
HIDDEN = tl.constexpr(float("-inf"))


@triton.jit
def cached(q, k, v, out, logsum, sizes, scales):
    """The first keys of a cache, and those from `recent` on. Rows look `ahead` so far."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    feature = tl.arange(0, D)[None, :]
    recent, length, ahead = tl.load(sizes), tl.load(sizes + 1), tl.load(sizes + 2)
    scale = tl.load(scales)
    query = tl.load(q + row[:, None] * D + feature)
    top, total = tl.full([ROWS], HIDDEN, tl.float32), tl.zeros([ROWS], tl.float32)
    result = tl.zeros([ROWS, D], tl.float32)
    for part in tl.static_range(2):
        begin = tl.maximum(recent, 2 * ANCHORS) if part else 0
        for start in range(begin, length if part else tl.minimum(ANCHORS, length), KEYS):
            key = start + tl.arange(0, KEYS)
            places, inside = key[:, None] * D + feature, key[:, None] < length
            score = tl.dot(query, tl.trans(tl.load(k + places, inside, 0.0)))
            if part:
                score = tl.where(key[None, :] - row[:, None] <= ahead, score, HIDDEN)
            higher = tl.maximum(top, tl.max(score, 1))
            weight = tl.exp2((score - higher[:, None]) * scale)
            fade = tl.where(top == HIDDEN, 0.0, tl.exp2((top - higher) * scale))
            top, total = higher, total * fade + tl.sum(weight, 1)
            value = tl.load(v + places, inside, 0.0)
            result = tl.dot(weight.to(value.dtype), value, result * fade[:, None])
    tl.store(out + row[:, None] * D + feature, result / total[:, None])
    tl.store(logsum + row, top * scale + tl.log2(total))


def save(name, kind, code, values):
    header = f"{{'descr': '<{kind}', 'fortran_order': False, 'shape': ({len(values)},)}}\n"
    body = struct.pack(
        f"<H{len(header)}s{len(values)}{code}", len(header), header.encode(), *values
    )
    Path(f"cases/{name}.npy").write_bytes(b"\x93NUMPY\x01\x00" + body)
    return {"file": f"{name}.npy"}


def write_case(name, shared, ahead, scale, gap):
    def normal(rows, seed):
        return {
            "type": "f16",
            "shape": rows * D.value,
            "generate": {"kind": "normal", "seed": seed},
        }

    values = [math.sin(i * i) for i in range((CACHED + KEYS.value) * D.value)]
    hole = slice(ANCHORS.value * D.value, RECENT * D.value)
    values[hole] = [gap] * len(values[hole])
    output = {"role": "output", "tolerance": {"absolute": 0.002}}
    buffers = {
        "q": normal(QUERIES, 1),
        "k": normal(CACHED + KEYS.value, 2),
        "v": save(f"{name}.v", "f2", "e", values),
        "out": {"type": "f16", "shape": QUERIES * D.value} | output,
        "logsum": {"type": "f32", "shape": QUERIES} | output,
        "sizes": save(f"{name}.sizes", "i4", "i", [RECENT, CACHED, ahead]),
        "scales": save(f"{name}.scales", "f4", "f", [scale]),
    }
    case = {"format": "resass-case", "version": 1, "grid": QUERIES // ROWS.value, "block": 128}
    case["dynamic_shared_bytes"] = shared
    # Triton adds two pointers to scratch memory.
    case["parameters"] = [{"pointer": each} for each in [*buffers, None, None]]
    case["buffers"] = [{"name": each} | buffer for each, buffer in buffers.items()]
    Path(f"cases/{name}.json").write_text(json.dumps(case))


if __name__ == "__main__":
    types = dict.fromkeys(["q", "k", "v", "out"], "*fp16")
    types |= {"logsum": "*fp32", "sizes": "*i32", "scales": "*fp32"}
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(len(types))}
    source = triton.compiler.ASTSource(cached, types, {}, aligned)
    compiled = triton.compile(source, GPUTarget("cuda", 80, 32), {"num_stages": 2})
    Path("cached.cubin").write_bytes(compiled.asm["cubin"])
    Path("cached.ptx").write_text(compiled.asm["ptx"])
    Path("cases").mkdir(exist_ok=True)
    for name, *odd in [
        ("gap-of-nans", 320, 0.2, math.nan),
        ("no-bound", 2**31 - 1, 0.2, 0.0),
        ("scale-negative", 2**30, -0.1, 0.0),
        ("scale-zero", 2**24 + 1, 0.0, 0.0),
    ]:
        write_case(name, compiled.metadata.shared, *odd)

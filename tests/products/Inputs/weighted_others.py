"""Writes weighted sums in styles that weighted_set.py lacks, each as NAME.cubin."""

from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

ROWS, KEYS, D = map(tl.constexpr, (128, 32, 64))


@triton.jit
def places_of(tensor, rows):
    return tensor + rows[:, None] * D + tl.arange(0, D)[None, :]


@triton.jit
def diagonal(q, k, v, do, logsum_f32, delta_f32, out):
    """The queries' gradient. Short steps along the diagonal come first."""
    first = tl.program_id(0) * ROWS
    row = first + tl.arange(0, ROWS)
    query, upstream = tl.load(places_of(q, row)), tl.load(places_of(do, row))
    total, mean = tl.load(logsum_f32 + row)[:, None], tl.load(delta_f32 + row)[:, None]
    result = tl.zeros([ROWS, D], tl.float32)
    for part in tl.static_range(2):
        for step in range(first // KEYS if part else 2 * ROWS // KEYS):
            if part:
                key = step * KEYS + tl.arange(0, KEYS)
            else:
                key = first + step * (KEYS // 2) + tl.arange(0, KEYS // 2)
            met = tl.load(places_of(k, key))
            weight = tl.exp2(tl.dot(query, met.T) - total)
            if not part:
                weight = tl.where(key[None, :] <= row[:, None], weight, 0.0)
            change = tl.dot(upstream, tl.load(places_of(v, key)).T) - mean
            result = tl.dot((weight * change).to(met.dtype), met, result)
    tl.store(places_of(out, row), result)


@triton.jit
def normalized(q, k, v, out, length):
    """A softmax that takes no maximum."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    query = tl.load(places_of(q, row), row[:, None] < length)
    result, total = tl.zeros([ROWS, D], tl.float32), tl.zeros([ROWS], tl.float32)
    for start in range(0, length, KEYS):
        key = start + tl.arange(0, KEYS)
        score = tl.dot(query, tl.load(places_of(k, key), key[:, None] < length, 0.0).T)
        weight = tl.exp2(tl.where(key[None, :] < length, score - 6.0, float("-inf")))
        total += tl.sum(weight, 1)
        value = tl.load(places_of(v, key), key[:, None] < length, 0.0)
        result = tl.dot(weight.to(value.dtype), value, result)
    tl.store(places_of(out, row), result / total[:, None], row[:, None] < length)


@triton.jit
def perceptron(x, up, bias, down, out, length, hidden):
    """Two layers and a residual. The hidden units are the keys."""
    row, feature = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, D)
    inputs = tl.load(places_of(x, row), row[:, None] < length)
    result = tl.zeros([ROWS, D], tl.float32)
    for start in range(0, hidden, KEYS):
        unit = start + tl.arange(0, KEYS)
        inner = tl.dot(inputs, tl.load(up + feature[:, None] * hidden + unit[None, :]))
        inner = tl.maximum(inner + tl.load(bias + unit)[None, :].to(tl.float32), 0.0)
        result = tl.dot(inner.to(inputs.dtype), tl.load(places_of(down, unit)), result)
    tl.store(places_of(out, row), result + inputs, row[:, None] < length)


@triton.jit
def fading(q, k, v, out, length):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    query, result = tl.load(places_of(q, row)), tl.zeros([ROWS, D], tl.float32)
    for start in tl.range(0, length, KEYS, num_stages=1):
        key = start + tl.arange(0, KEYS)
        score = tl.dot(query, tl.load(places_of(k, key)).T)
        result = tl.dot(score.to(query.dtype), tl.load(places_of(v, key)), result * 0.5)
    tl.store(places_of(out, row), result)


@triton.jit
def tiny(q, k, v, out, length):
    """The powers are subnormal, and a constant brings them back."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    query, result = tl.load(places_of(q, row)), tl.zeros([ROWS, D], tl.float32)
    for start in range(0, length, KEYS):
        key = start + tl.arange(0, KEYS)
        weight = tl.exp(tl.dot(query, tl.load(places_of(k, key)).T) / 8 - 90) * 1e38
        result = tl.dot(weight.to(query.dtype), tl.load(places_of(v, key)), result)
    tl.store(places_of(out, row), result)


@triton.jit
def rebounded(q, k, out, length, hidden):
    """The keys are the values too, but with another bound."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    query, result = tl.load(places_of(q, row)), tl.zeros([ROWS, D], tl.float32)
    for start in range(0, length, KEYS):
        key = start + tl.arange(0, KEYS)
        score = tl.dot(query, tl.load(places_of(k, key), key[:, None] < length, 0.0).T)
        value = tl.load(places_of(k, key), key[:, None] < hidden, 0.0)
        result = tl.dot(tl.sigmoid(score).to(query.dtype), value, result)
    tl.store(places_of(out, row), result)


def type_of(name):
    return "i32" if name in ("length", "hidden") else "*fp32" if name.endswith("_f32") else "*fp16"


if __name__ == "__main__":
    for kernel in diagonal, normalized, perceptron, fading, tiny, rebounded:
        names = kernel.arg_names
        aligned = {(i,): [["tt.divisibility", 16]] for i, x in enumerate(names) if x != "length"}
        source = triton.compiler.ASTSource(kernel, {x: type_of(x) for x in names}, {}, aligned)
        compiled = triton.compile(source, GPUTarget("cuda", 80, 32), {"num_stages": 3})
        Path(f"{kernel.__name__}.cubin").write_bytes(compiled.asm["cubin"])

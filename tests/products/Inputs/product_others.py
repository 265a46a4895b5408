"""Writes matrix products in styles that product_set.py lacks, each as NAME.cubin.

An argument's name gives its type. `persistent.json` launches fewer blocks than there are tiles.
"""

import json
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

TILE, STEP = map(tl.constexpr, (64, 32))


@triton.jit
def tile_at(down, across):
    return down * TILE + tl.arange(0, TILE)[:, None], across * TILE + tl.arange(0, TILE)[None, :]


@triton.jit
def own_tile():
    return tile_at(tl.program_id(0), tl.program_id(1))


@triton.jit
def rows_of(a, row, start, m, k):
    return tl.load(a + row * k + start + tl.arange(0, STEP)[None, :], row < m, 0)


@triton.jit
def step_at(start, a, b, row, column, m, n, k):
    right = tl.load(b + column * k + start + tl.arange(0, STEP)[:, None], column < n, 0)
    return tl.dot(rows_of(a, row, start, m, k), right)


@triton.jit
def add_product(total, a, b, row, column, m, n, k):
    for start in range(0, k, STEP):
        total += step_at(start, a, b, row, column, m, n, k)
    return total


@triton.jit
def zeros():
    return tl.zeros([TILE, TILE], tl.float32)


@triton.jit
def store(out, value, row, column, m, n):
    tl.store(out + row * n + column, value, (row < m) & (column < n))


@triton.jit
def constant(a, b, out):
    """Compiled for one size, with groups of eight rows of tiles and with wrapped rows."""
    m: tl.constexpr = 600
    n: tl.constexpr = 192
    k: tl.constexpr = 256
    block, group = tl.program_id(0), 8 * (n // TILE)
    height = min((m + TILE - 1) // TILE - block // group * 8, 8)
    row, column = tile_at(block // group * 8 + block % height, block % group // height)
    store(out, add_product(zeros(), a, b, row % m, column, m, n, k), row, column, m, n)


@triton.jit
def loopless(a, b, out, m, n):
    row, column = own_tile()
    key = tl.arange(0, 128)
    left = tl.load(a + row * 128 + key[None, :], row < m, 0)
    right = tl.load(b + column * 128 + key[:, None], column < n, 0)
    store(out, tl.dot(left, right), row, column, m, n)


@triton.jit
def persistent(a, b, out, m, n, k):
    across = tl.cdiv(n, TILE)
    for tile in range(tl.program_id(0), tl.cdiv(m, TILE) * across, tl.num_programs(0)):
        row, column = tile_at(tile // across, tile % across)
        store(out, add_product(zeros(), a, b, row, column, m, n, k), row, column, m, n)


@triton.jit
def scattering(a, b, out, places_i32, m, n, k):
    across = tl.cdiv(n, TILE)
    for tile in range(tl.program_id(0), tl.cdiv(m, TILE) * across, tl.num_programs(0)):
        row, column = tile_at(tile // across, tile % across)
        place = tl.load(places_i32 + row, row < m, 0)
        total = add_product(zeros(), a, b, row, column, m, n, k)
        tl.store(out + place * n + column, total, (row < m) & (column < n))


@triton.jit
def running(a, b, out, m, n, k):
    """As `persistent`, but a tile's sum goes on from that of the block's last tile."""
    across, total = tl.cdiv(n, TILE), zeros()
    for tile in range(tl.program_id(0), tl.cdiv(m, TILE) * across, tl.num_programs(0)):
        row, column = tile_at(tile // across, tile % across)
        total = add_product(total, a, b, row, column, m, n, k)
        store(out, total, row, column, m, n)


@triton.jit
def hastening(a, b, out, m, n, k):
    """As `persistent`, but the blocks skip ever more tiles."""
    across, tile = tl.cdiv(n, TILE), tl.program_id(0)
    while tile < tl.cdiv(m, TILE) * across:
        row, column = tile_at(tile // across, tile % across)
        store(out, add_product(zeros(), a, b, row, column, m, n, k), row, column, m, n)
        tile += tile + tl.num_programs(0)


@triton.jit
def nibbles(a, b_i8, out, m, n, k):
    """A byte holds the weights of two keys that are k apart. Both products go to one sum."""
    row, column = own_tile()
    total = zeros()
    for start in range(0, k, STEP):
        codes = tl.load(b_i8 + (start + tl.arange(0, STEP)[:, None]) * n + column)
        total += tl.dot(rows_of(a, row, start, m, 2 * k), (codes << 4 >> 4).to(tl.float16))
        total += tl.dot(rows_of(a + k, row, start, m, 2 * k), (codes >> 4).to(tl.float16))
    store(out, total, row, column, m, n)


@triton.jit
def ternary(a, b_i8, out, m, n, k):
    row, column = own_tile()
    total, key = zeros(), tl.arange(0, STEP)[:, None]
    for start in range(0, k, STEP):
        codes = tl.load(b_i8 + (start + key) // 4 * n + column) >> key % 4 * 2 & 3
        total += tl.dot(rows_of(a, row, start, m, k), (codes - 1).to(tl.float16))
    store(out, total, row, column, m, n)


@triton.jit
def requantized(a_i8, b_i8, out_i8, m, n, k):
    row, column = own_tile()
    total = add_product(tl.zeros([TILE, TILE], tl.int32), a_i8, b_i8, row, column, m, n, k)
    store(out_i8, tl.clamp(total * 0.001, -128.0, 127.0).to(tl.int8), row, column, m, n)


@triton.jit
def triangle(a, b, out, m, n, k):
    row, column = own_tile()
    total = add_product(zeros(), a, b, row, column, m, n, k)
    store(out, tl.where(row >= column, total, -1000.0), row, column, m, n)


@triton.jit
def shares(a, b, out, m, n, k):
    """The grid's z axis shares out the keys. Each share has a matrix of its own."""
    row, column = own_tile()
    total, share = zeros(), tl.program_id(2)
    each = tl.cdiv(tl.cdiv(k, STEP), tl.num_programs(2)) * STEP
    for start in range(share * each, min(k, share * each + each), STEP):
        total += step_at(start, a, b, row, column, m, n, k)
    store(out + share * m * n, total, row, column, m, n)


@triton.jit
def alternating(a, b, out, m, n, k):
    """Two sums take the steps in turn."""
    row, column = own_tile()
    even, odd = zeros(), zeros()
    for start in range(0, k, 2 * STEP):
        even += step_at(start, a, b, row, column, m, n, k)
        odd += step_at(start + STEP, a, b, row, column, m, n, k)
    store(out, even - odd, row, column, m, n)


@triton.jit
def opposed(a, b, out, m, n, k):
    """One factor's steps run backwards."""
    row, column = own_tile()
    total = zeros()
    for start in range(0, k, STEP):
        right = tl.load(b + (k - STEP - start + tl.arange(0, STEP)[:, None]) * n + column)
        total += tl.dot(rows_of(a, row, start, m, k), right)
    store(out, total, row, column, m, n)


@triton.jit
def doubled(a, b, c, d, bias, out, m, n, k):
    """Two products go to one sum, and four columns share a bias, which no proof covers."""
    row, column = own_tile()
    total = zeros()
    for start in range(0, k, STEP):
        total += step_at(start, a, b, row, column, m, n, k)
        total += step_at(start, c, d, row, column, m, n, k)
    store(out, total + tl.load(bias + column // 4), row, column, m, n)


@triton.jit
def blocks(a_i8, b_i8, rows_f32, tiles_f32, out, m, n, k):
    """Each step has a scale for each row, and one for each tile of columns."""
    row, column = own_tile()
    total, steps = zeros(), tl.cdiv(k, STEP)
    for step in range(steps):
        product = step_at(step * STEP, a_i8, b_i8, row, column, m, n, k).to(tl.float32)
        product *= tl.load(rows_f32 + row * steps + step, row < m, 0)
        total += product * tl.load(tiles_f32 + tl.program_id(1) * steps + step)
    store(out, total, row, column, m, n)


@triton.jit
def groups(a, b, scales, out, m, n, k):
    """Two steps share a scale for each column."""
    row, column = own_tile()
    total = zeros()
    for start in range(0, k, STEP):
        scale = tl.load(scales + start // (2 * STEP) * n + column, column < n, 0)
        total += step_at(start, a, b, row, column, m, n, k) * scale
    store(out, total, row, column, m, n)


def type_of(name):
    pointers = {"i8": "*i8", "i32": "*i32", "f32": "*fp32"}
    return "i32" if name in ("m", "n", "k") else pointers.get(name.split("_")[-1], "*fp16")


def write_case(path, shared, m=200, n=176, k=96):
    sizes = {"a": m * k, "b": n * k, "out": m * n}
    roles = [{"generate": {"kind": "normal", "deviation": 0.3, "seed": seed}} for seed in (0, 1)]
    roles.append({"role": "output", "tolerance": {"absolute": 0.002, "relative": 0.002}})
    case = {"format": "resass-case", "version": 1, "grid": [5, 1, 1], "block": 128}
    case["dynamic_shared_bytes"] = shared
    case["parameters"] = [{"pointer": name} for name in sizes] + [{"i32": x} for x in (m, n, k)]
    case["parameters"] += 2 * [{"pointer": None}]
    case["buffers"] = [
        {"name": name, "type": "f16", "shape": size} | role
        for (name, size), role in zip(sizes.items(), roles, strict=True)
    ]
    path.write_text(json.dumps(case))


if __name__ == "__main__":
    plain = constant, loopless, nibbles, ternary, requantized, triangle, shares, doubled
    looping = persistent, scattering, running, hastening
    for kernel in *plain, *looping, alternating, opposed, blocks, groups:
        names = kernel.arg_names
        aligned = {(i,): [["tt.divisibility", 16]] for i, x in enumerate(names) if x != "m"}
        source = triton.compiler.ASTSource(kernel, {x: type_of(x) for x in names}, {}, aligned)
        compiled = triton.compile(source, GPUTarget("cuda", 80, 32), {"num_stages": 3})
        Path(f"{kernel.__name__}.cubin").write_bytes(compiled.asm["cubin"])
        if kernel is persistent:
            write_case(Path("persistent.json"), compiled.metadata.shared)

"""write_cases.py FOLDER: cases for the kernel in layouts.py."""

import json
import struct
import sys
from pathlib import Path

from layouts import BLOCK, SHARED_BYTES, SIZE, Sizes, dense, launch_of

POINTERS = {0: "qkv", 8: "qkv", 16: "qkv", 112: "qkv", 160: "lse"}
OFFSETS, USED_KEYS = {224: "offsets", 232: "offsets"}, {248: "lse"}


def write_case(name, sizes, places, pointers=POINTERS, slices=3, **more):
    """Addresses count from the start of one buffer. Sequences that are packed are equally long."""
    grid, params = launch_of(sizes, *places, 0, **more)
    parameters = [
        {"offset": at, "pointer": pointers[at], "plus_bytes": word}
        if at in pointers
        else {"offset": at, "bytes": params[at : at + 8].hex()}
        for at, (word,) in zip(range(0, 472, 8), struct.iter_unpack("<Q", params), strict=True)
    ]
    rows = sizes.batch * sizes.queries * sizes.heads
    output = dict(role="output", tolerance=dict(absolute=2e-3))
    data, starts = dict(kind="normal", seed=1), dict(kind="sequence", step=sizes.queries)
    buffers = [
        dict(name="qkv", type="f16", shape=slices * rows * SIZE, generate=data, **output),
        dict(name="lse", type="f32", shape=rows, **output),
        dict(name="offsets", type="i32", shape=sizes.batch + 1, generate=starts),
    ]
    if "used_keys" in more:
        buffers[1] |= dict(type="i32", generate=dict(kind="constant", value=sizes.keys))
    case = dict(format="resass-case", version=1, grid=grid, block=BLOCK, parameters=parameters)
    case |= dict(dynamic_shared_bytes=SHARED_BYTES, buffers=buffers)
    Path(sys.argv[1], f"{name}.json").write_text(json.dumps(case))


q, k, v = dense(0, "bsnh", b=1, s=200, n=3, h=1)
write_case("in-place", Sizes(1, 1, 1, 200, 200), (q, k, v, q))
q, k, v = (p.moved(p.batch)._replace(batch=-p.batch) for p in dense(0, "bsnh", b=2, s=9, n=3, h=1))
write_case("backwards", Sizes(2, 1, 1, 9, 9), (q, k, v, q))
q, k, v = dense(0, "bsnh", b=1, s=100, n=3, h=1)
write_case("over-keys", Sizes(1, 1, 1, 100, 100), (q, k, v, k))

PACKED, TWO, ONE = POINTERS | OFFSETS, Sizes(2, 2, 2, 20, 20), Sizes(1, 1, 1, 100, 100)
q, k, o, v = dense(0, "nbsh", b=2, s=20, n=4, h=2)
write_case("packed-adjacent", TWO, (q, k, v, o), PACKED, slices=4)
q, k, v = dense(0, "bsnh", b=2, s=20, n=3, h=2)
write_case("packed-in-place", TWO, (q, k, v, q), PACKED)
q, k, v, o = dense(0, "bsnh", b=2, s=20, n=4, h=2)
write_case("packed-other-stride", TWO, (q, k, v, o._replace(row=2 * o.row)), PACKED, slices=8)

q, k, v = dense(0, "bsnh", b=1, s=100, n=3, h=1)
write_case("hidden-keys", ONE, (q, k, v, k.moved(99 * k.row)), PACKED, slices=6)
write_case("hidden-queries", ONE, (q.moved(q.row), k, v, q), PACKED, slices=4)
every_other = v.moved(3 * v.row)._replace(row=2 * v.row)
write_case("hidden-values", ONE, (q, k, v, every_other), PACKED, slices=7)
write_case("hidden-length", ONE, (q, k, v, q), PACKED | USED_KEYS, used_keys=4 * 99)

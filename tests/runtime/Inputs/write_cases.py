"""write_cases.py FOLDER: cases for the kernel in layouts.py."""

import json
import struct
import sys
from pathlib import Path

from layouts import BLOCK, SHARED_BYTES, SIZE, Sizes, dense, launch_of

POINTERS = {0: "qkv", 8: "qkv", 16: "qkv", 112: "qkv", 160: "lse"}


def write_case(name, sizes, places):
    """Addresses count from the start of one buffer."""
    grid, params = launch_of(sizes, *places, 0)
    parameters = [
        {"offset": at, "pointer": POINTERS[at], "plus_bytes": word}
        if at in POINTERS
        else {"offset": at, "bytes": params[at : at + 8].hex()}
        for at, (word,) in zip(range(0, 472, 8), struct.iter_unpack("<Q", params), strict=True)
    ]
    rows = sizes.batch * sizes.queries * sizes.heads
    output = dict(role="output", tolerance=dict(absolute=2e-3))
    buffers = [
        dict(name="qkv", type="f16", shape=3 * rows * SIZE, generate=dict(kind="normal", seed=1)),
        dict(name="lse", type="f32", shape=rows),
    ]
    case = dict(format="resass-case", version=1, grid=grid, block=BLOCK, parameters=parameters)
    case |= dict(dynamic_shared_bytes=SHARED_BYTES, buffers=[each | output for each in buffers])
    Path(sys.argv[1], f"{name}.json").write_text(json.dumps(case))


q, k, v = dense(0, "bsnh", b=1, s=200, n=3, h=1)
write_case("in-place", Sizes(1, 1, 1, 200, 200), (q, k, v, q))
q, k, v = (p.moved(p.batch)._replace(batch=-p.batch) for p in dense(0, "bsnh", b=2, s=9, n=3, h=1))
write_case("backwards", Sizes(2, 1, 1, 9, 9), (q, k, v, q))
q, k, v = dense(0, "bsnh", b=1, s=100, n=3, h=1)
write_case("over-keys", Sizes(1, 1, 1, 100, 100), (q, k, v, k))

"""Writes cases of one block whose output shares a buffer with what it finds through a table.

In KERNEL.beside.json the two only touch, and in KERNEL.over*.json they overlap.
"""

import json
from pathlib import Path


def write(name, source, changes, shared, replaced=None):
    """`changes` maps a parameter's position to its number, or to its bytes into buffer `shared`."""
    case = json.loads(Path(source).read_text()) | {"grid": 1}
    for position, value in changes.items():
        isnumber = "i32" in case["parameters"][position]
        own = {"i32": value} if isnumber else {"pointer": shared["name"], "plus_bytes": value}
        case["parameters"][position] = own
    buffers = {each["name"]: each for each in case["buffers"]} | (replaced or {})
    tolerance = {"absolute": 0.02, "relative": 0.02}
    buffers[shared["name"]] = shared | {"role": "output", "tolerance": tolerance}
    used = {each.get("pointer") for each in case["parameters"]}
    case["buffers"] = [each | {"name": name} for name, each in buffers.items() if name in used]
    Path(f"{name}.json").write_text(json.dumps(case))


def generated(element, shape, kind, **fields):
    return {"type": element, "shape": shape, "generate": {"kind": kind, **fields}}


OUT, QUERIES = 3, 6
biases = {"name": "per_head"} | generated("f16", 60000, "uniform", seed=1)
for kernel, size in {"table": 50 * 470 * 4, "relative": 32 * 4}.items():
    write(f"{kernel}.beside", f"{kernel}.json", {OUT: size, QUERIES: 50}, biases)
    write(f"{kernel}.over", f"{kernel}.json", {OUT: size - 16, QUERIES: 50}, biases)

A, SLOTS, CAPACITY, ROWS, ROW_BYTES = 0, 4, 9, 10, 32
tables = {
    "used": generated("i32", 1, "constant", value=64),
    "slots": generated("i32", 64, "sequence", start=19, step=1),
    "experts": generated("i32", 1, "constant"),
    "row_scale": generated("f32", 30, "constant", value=1),
    "a": generated("bf16", 15 * 16, "normal", seed=1),
}
# The block scatters to rows 19 to 29, and gathers from rows 9 to 14.
TINY, SIZES = "experts.cases/tiny.json", {CAPACITY: 64, ROWS: 30}
rows = {"name": "c"} | generated("bf16", 40 * 16, "normal", seed=1)
write("experts.beside", TINY, SIZES | {A: 21 * ROW_BYTES}, rows, tables)
write("experts.over", TINY, SIZES | {A: 20 * ROW_BYTES}, rows, tables)
slots = {"name": "c"} | generated("i32", 40 * 8, "sequence", start=19 - 17 * 8)
write("experts.over-slots", TINY, SIZES | {SLOTS: 17 * ROW_BYTES}, slots, tables)

"""Queries, keys and values that strain an online softmax, and case files that hold them."""

import json
import math
import struct

from kernels import LOWEST_BF16

PATTERNS = ["normal", "tiny", "large", "huge", "buried", "sink", "slope", "stairs", "outliers"]
MASK_VALUES = [-1e30, LOWEST_BF16, -math.inf, -1e4, -1e9, -65504.0]
SPELLINGS = {"fp16": "f16", "bf16": "bf16", "fp32": "f32"}


def draw_head(chance, pattern, queries, keys, width):
    """Three lists of rows, for a scale of 1 / sqrt(width). Feature 0 shapes the scores."""
    spread = {"tiny": 1e-3, "large": 4, "huge": chance.choice([30, 1000])}.get(pattern, 1)
    q, k, v = (
        [[chance.gauss(0, deviation) for _ in range(width)] for _ in range(rows)]
        for rows, deviation in ((queries, spread), (keys, spread), (keys, 1))
    )
    # From either end.
    order = range(keys)[:: chance.choice([1, -1])]

    def shape(query, score_at):
        for row in q:
            row[0] = query
        for place, key in enumerate(order):
            k[key][0] = score_at(place)

    if pattern == "buried":
        shape(60000, lambda place: -65504 * (place < keys // 2))
    elif pattern == "sink":
        lead = chance.choice([14, 18])
        shape(width**0.5, lambda place: lead * (place == 0))
        v = [[x * (1e-6 if key == order[0] else 64) for x in row] for key, row in enumerate(v)]
    elif pattern == "slope":
        slope = chance.choice([0.02, 0.1, 1])
        shape(width**0.5, lambda place: slope * place)
    elif pattern == "stairs":
        length, height = chance.choice([32, 100]), chance.choice([2.5, 11, 100])
        shape(width**0.5, lambda place: height * (place // length))
    elif pattern == "outliers":
        for row in q + k + v:
            row[chance.randrange(width)] *= 30 if chance.random() < 0.05 else 1
    return q, k, v


def encode(element, values):
    if element == "fp16":
        held = (x if math.isinf(x) else max(x, -65504) for x in values)
        return struct.pack(f"<{len(values)}e", *held)
    words = struct.pack(f"<{len(values)}f", *values)
    # A bf16 is the upper half of a float.
    return words if element == "fp32" else memoryview(words).cast("H")[1::2].tobytes()


class Case:
    def __init__(self, folder, name, note):
        self.path, self.note, self.buffers = folder / f"{name}.json", note, []

    def add_input(self, name, element, values):
        size = 4 if element == "fp32" else 2
        # A conversion reads the whole word that a table's element lies in.
        values = values + [0.0] * (len(values) % 2)
        header = repr({"descr": f"<u{size}", "fortran_order": False, "shape": (len(values),)})
        path = self.path.with_suffix(f".{name}.npy")
        start = b"\x93NUMPY\1\0" + struct.pack("<H", 118) + f"{header:117}\n".encode()
        path.write_bytes(start + encode(element, values))
        self.buffers.append({"name": name, "type": SPELLINGS[element], "file": path.name})

    def add_output(self, name, element, count):
        # No tolerance suits all this data, so the accuracy rule alone judges the values.
        tolerance = {"absolute": 1e300, "finite_only": True}
        buffer = {"name": name, "type": SPELLINGS[element], "shape": count}
        self.buffers.append(buffer | {"role": "output", "tolerance": tolerance})

    def write(self, grid, threads, shared, parameters):
        launch = {"grid": grid, "block": threads, "dynamic_shared_bytes": shared}
        about = {"format": "resass-case", "version": 1, "note": self.note}
        contents = {"parameters": parameters, "buffers": self.buffers}
        self.path.write_text(json.dumps(about | launch | contents))

"""Writes small launches of the set's kernels as cases for `resass verify`."""

import json
import math
import os
import random
import struct

from npy_file import write_array, write_integers
from paged_launch import OUTPUTS, Launch, Shape

SHAPES = {
    "tiny": Shape((1,), (3,), key_heads=1, group=1, parts=1),
    "decode": Shape((1, 1, 1), (333, 0, 130), parts=2),
    "speculative": Shape((3, 5, 2), (200, 3, 64), key_heads=1, group=4, reach=40, page=48),
    "mixed": Shape((1, 0, 139), (257, 40, 210), group=2, parts=2),
}
RANGES = {"q": (-1.7, 1.7), "sinks": (0, 4), "scales": (0.5, 1.5)}
ENCODINGS = {
    "f16": lambda value: struct.pack("<e", value),
    "bf16": lambda value: struct.pack("<f", value)[2:],
    "u8": lambda value: struct.pack("<e", value)[1:],  # e5m2 is the upper half of an fp16.
}


def cache_contents(launch, name):
    """Unused slots are NaNs, unless the kernel multiplies them by its zero weights.

    A patched kernel may do that too, and for those $PAGED_SET_FINITE is set.
    """
    (element, sizes), numbers, chooser = launch.buffer(name), launch.numbers, random.Random(name)
    values = [ENCODINGS[element](chooser.uniform(-1.7, 1.7)) for _ in range(1024)]
    size, width = len(values[0]), launch.settings["D"]
    if name == "v" and (launch.settings["WHOLE"] == "both" or "PAGED_SET_FINITE" in os.environ):
        return f"u{size}", b"".join(chooser.choices(values, k=math.prod(sizes)))
    body = bytearray(b"\xff" * (math.prod(sizes) * size))
    for row, length in zip(launch.tables[name], launch.shape.keys, strict=True):
        for key in range(length):
            index, slot = divmod(key, launch.shape.page)
            first = row[index] * numbers["page_step"] + slot * numbers["token_step"]
            for head in range(launch.shape.key_heads):
                place = (first + head * numbers["head_step"]) * size
                body[place : place + width * size] = b"".join(chooser.choices(values, k=width))
    return f"u{size}", body


def describe_buffer(path, launch, name):
    file, lists = path.with_suffix(f".{name}.npy"), launch.lists()
    if name in lists:
        write_integers(file, lists[name])
        return {"name": name, "file": file.name}
    element, sizes = launch.buffer(name)
    buffer = {"name": name, "type": element, "shape": math.prod(sizes)}
    if name in OUTPUTS:
        absolute = 0.002 if name == "logsums" else 0.03
        return buffer | {"role": "output", "tolerance": {"absolute": absolute, "relative": 0}}
    if name in RANGES:
        low, high = RANGES[name]
        return buffer | {"generate": {"kind": "uniform", "low": low, "high": high, "seed": 1}}
    write_array(file, *cache_contents(launch, name))
    return buffer | {"file": file.name}


def write_case(path, about, shape):
    launch, buffers, parameters = Launch(about["settings"], shape), [], []
    for name in about["arguments"]:
        if name in launch.numbers:
            parameters.append({"f32" if name == "scale" else "i32": launch.numbers[name]})
        else:
            parameters.append({"pointer": name})
            buffers.append(describe_buffer(path, launch, name))
    case = {"format": "resass-case", "version": 1, "grid": launch.grid}
    case |= {"block": 32 * about["settings"]["warps"], "dynamic_shared_bytes": about["shared"]}
    # Triton adds two pointers to scratch memory.
    case |= {"parameters": [*parameters, {"pointer": None}, {"pointer": None}], "buffers": buffers}
    path.write_text(json.dumps(case, indent=1))


def write_cases(folder, about):
    folder.mkdir(parents=True, exist_ok=True)
    for name, shape in SHAPES.items():
        write_case(folder / f"{name}.json", about, shape)

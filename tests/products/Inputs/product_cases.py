"""Small launches of the set's kernels, as cases for `resass verify`."""

import json
import struct

from product_launch import Launch, Shape, ceil_div

TOLERANCES = {"fp16": 0.002, "bf16": 0.016, "fp32": 0.0002}


def shapes_of(settings):
    """Each is rounded up to what the kernel allows."""
    # Where that isn't too much, a grouped order gets a whole band of tiles and a part of one.
    rows = min((settings["BAND"] + 2) * settings["BM"], 1280) - 27
    return {
        "tiny": Shape(1, 8, 8),
        "ragged": Shape(275, 299, 587, padding=1),
        "tall": Shape(rows, settings["BN"] + 7, 75, batch=2),
    }


def write_table(path, values):
    """As a .npy file."""
    header = f"{{'descr': '<i4', 'fortran_order': False, 'shape': ({len(values)},), }}"
    header = header.ljust(ceil_div(len(header) + 11, 64) * 64 - 11) + "\n"
    numbers = struct.pack(f"<{len(values)}i", *values)
    path.write_bytes(
        b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + numbers
    )


def describe_output(settings):
    if settings["out"] == "int32":
        return {"role": "output"}
    # Each part of K is rounded by itself, and so is each sum of them.
    error = TOLERANCES[settings["out"]] * (8 if settings["sums"] == "fp16" else settings["SPLITS"])
    return {"role": "output", "tolerance": {"absolute": error, "relative": error}}


def write_case(path, about, shape):
    launch, buffers = Launch(about["settings"], shape), []
    for seed, (name, tensor) in enumerate(launch.tensors.items()):
        buffer = {"name": name, "type": tensor.type, "shape": tensor.span()}
        if isinstance(tensor.contents, list):
            buffer["file"] = f"{path.stem}.{name}.npy"
            write_table(path.parent / buffer["file"], tensor.contents)
        elif tensor.contents:
            buffer["generate"] = tensor.contents | {"seed": seed}
        buffers.append(buffer | (describe_output(about["settings"]) if name == "c" else {}))
    case = {
        "format": "resass-case",
        "version": 1,
        "note": str(launch.shape),
        "grid": launch.grid,
        "block": launch.threads,
        "dynamic_shared_bytes": about["shared"],
        "parameters": [{kind: value} for kind, value in launch.values(about["arguments"])],
        "buffers": buffers,
    }
    path.write_text(json.dumps(case, indent=1))


def write_cases(folder, about):
    folder.mkdir(exist_ok=True)
    for name, shape in shapes_of(about["settings"]).items():
        write_case(folder / f"{name}.json", about, shape)

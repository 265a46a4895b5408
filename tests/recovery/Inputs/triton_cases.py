"""A launch of each kernel of triton_set.py, as a case for `resass verify`."""

import math

HEADS = 2


def make_case(about):
    kernel, settings = about["kernel"], about["settings"]
    # Long enough that a sparse mask hides whole steps, and uneven where the kernel allows it.
    whole = kernel in ("blocked", "recurrent", "dense") or settings.get("EVEN")
    queries, keys = (256, 256) if whole else (450, 470)
    length, width = settings["FIXED"] or queries, settings["D"]
    tiles = math.ceil(queries / settings["ROWS"])
    sizes = {"t": tiles, "f": tiles, "h": HEADS, "p": HEADS, "b": 2 if kernel == "ragged" else 1}
    sizes["o"] = tiles * HEADS
    numbers = {"queries": queries, "keys": keys, "length": length, "reach": 40}
    numbers |= {"heads": HEADS, "group": HEADS}
    numbers |= {"q_batch": 0, "q_head": width, "q_row": HEADS * width}
    numbers |= {"k_batch": 0, "k_head": 0, "k_row": width}
    numbers |= {"batch_step": 0, "head_step": length * width, "row_step": width}

    half = {"fp16": "f16", "bf16": "bf16"}[settings["type"]]
    error = 0.002 if half == "f16" else 0.016
    tensor = {"type": half, "shape": HEADS * length * width}
    output = {"role": "output", "tolerance": {"absolute": error, "relative": error}}
    buffers = {name: tensor | normal(seed) for seed, name in enumerate("qkv")}
    if kernel in ("strided", "mixed", "logged"):
        buffers["k"]["shape"] = buffers["v"]["shape"] = keys * width
    table = queries * keys if settings["BIAS"] in ("table", "relative") else HEADS
    buffers["per_head"] = {
        "type": "f32",
        "shape": table,
        "generate": {"kind": "uniform", "seed": 3},
    }
    buffers["table"] = buffers["per_head"] | {"shape": queries * keys}
    buffers["out"] = tensor | output
    buffers["logsum"] = {"type": "f32", "shape": HEADS * length} | output
    starts = {"kind": "sequence", "start": 4, "step": 211}
    buffers["starts"] = {"type": "i32", "shape": 3, "generate": starts}

    def argument(name):
        if name in buffers:
            return {"pointer": name}
        return {"f32": width**-0.5} if name == "scale" else {"i32": numbers[name]}

    names = about["arguments"]
    return {
        "format": "resass-case",
        "version": 1,
        "grid": [sizes[axis] for axis in about["grid"]],
        "block": 32 * settings["warps"],
        "dynamic_shared_bytes": about["shared"],
        # Triton adds two pointers to scratch memory.
        "parameters": [*map(argument, names), {"pointer": None}, {"pointer": None}],
        "buffers": [{"name": name} | buffers[name] for name in names if name in buffers],
    }


def normal(seed):
    return {"generate": {"kind": "normal", "seed": seed}}

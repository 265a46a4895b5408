"""Compiles Triton attention kernels, without a GPU: triton_set.py FOLDER [NAME...].

Each NAME.cubin comes with a case, NAME.json, and its settings, NAME.about.json. Besides
the variants here, `mixed-N` is the one that seed N draws. See also triton_compile.py.
"""

import json
import sys
from pathlib import Path

from triton_attention import anchored, blocked, dense, ragged, recurrent, strided
from triton_cases import make_case
from triton_compile import compile_to
from triton_logsum import logged
from triton_mixed import draw, mixed

DEFAULTS = {
    **{"ROWS": 64, "KEYS": 32, "D": 64, "type": "fp16", "warps": 4, "stages": 2},
    **{"MASK": "", "FILL": float("-inf"), "BIAS": "", "SINK": "", "GUARD": False},
    **{"FIXED": 0, "EARLY": False, "ADD": True, "IEEE": False, "APPLY": ""},
    **{"GRID": "", "ROUNDED": False, "NEGATED": False, "FORM": "", "LOG": "", "FLAW": ""},
}
VARIANTS = {
    "plain": (strided, {"ROWS": 128, "KEYS": 64, "stages": 3}),
    "causal": (strided, {"MASK": "causal", "D": 128, "type": "bf16", "stages": 1}),
    "finite": (strided, {"MASK": "causal", "FILL": -1e4}),
    "band": (strided, {"MASK": "band", "GUARD": True, "D": 32, "warps": 2}),
    "prefix": (strided, {"MASK": "prefix", "stages": 4}),
    "streaming": (strided, {"MASK": "streaming", "KEYS": 64}),
    "chunks": (strided, {"MASK": "chunks", "GUARD": True}),
    "dilated": (strided, {"MASK": "dilated", "GUARD": True}),
    "landmarks": (strided, {"MASK": "landmarks", "ROWS": 128, "KEYS": 64}),
    "neighbours": (strided, {"MASK": "neighbours", "GUARD": True}),
    "masked-first": (strided, {"MASK": "causal", "APPLY": "before"}),
    "zeroed": (strided, {"MASK": "band", "FILL": -1e9, "APPLY": "twice"}),
    "bitwise": (strided, {"BIAS": "bitwise"}),
    "product": (strided, {"BIAS": "product", "MASK": "causal"}),
    "distance": (strided, {"MASK": "causal", "BIAS": "distance", "ROWS": 128, "warps": 8}),
    "curved": (strided, {"BIAS": "curved", "stages": 3}),
    "table": (strided, {"BIAS": "table"}),
    "relative": (strided, {"BIAS": "relative", "MASK": "causal"}),
    "clamped": (strided, {"BIAS": "clamped", "KEYS": 64}),
    "rippled": (strided, {"BIAS": "rippled", "MASK": "causal", "type": "bf16"}),
    "capped": (strided, {"BIAS": "capped", "type": "bf16"}),
    "sink-first": (strided, {"MASK": "streaming", "SINK": "first", "stages": 3}),
    "sink-last": (strided, {"MASK": "causal", "SINK": "last"}),
    "ieee": (strided, {"MASK": "causal", "IEEE": True}),
    "held": (strided, {"MASK": "band", "FORM": "held"}),
    "replaced": (strided, {"MASK": "band", "FORM": "replaced", "stages": 3}),
    "divided": (strided, {"MASK": "causal", "FORM": "divided", "KEYS": 64}),
    "shifted-divided": (strided, {"FORM": "shifted-divided", "type": "bf16", "stages": 3}),
    "held-logsum": (recurrent, {"MASK": "causal", "FORM": "held"}),
    "divided-logsum": (recurrent, {"MASK": "causal", "FORM": "divided", "ROWS": 128}),
    "shifted-logsum": (recurrent, {"MASK": "causal", "FORM": "shifted", "stages": 3}),
    "shifted-divided-logsum": (recurrent, {"MASK": "causal", "FORM": "shifted-divided"}),
    "replaced-logsum": (recurrent, {"MASK": "causal", "FORM": "replaced"}),
    "replaced-empty": (logged, {"MASK": "delayed", "GUARD": True, "FORM": "summed"}),
    "logged": (logged, {"APPLY": "before", "ROWS": 128, "KEYS": 64, "stages": 1}),
    "logged-causal": (logged, {"MASK": "causal", "APPLY": "before", "stages": 3}),
    "logged-binary": (logged, {"MASK": "causal", "LOG": "binary", "type": "bf16"}),
    "logged-table": (logged, {"BIAS": "table", "LOG": "fast"}),
    "logged-finite": (logged, {"MASK": "band", "FILL": -1e9, "BIAS": "distance"}),
    "logged-sink": (logged, {"MASK": "causal", "SINK": "first"}),
    "logged-empty": (logged, {"MASK": "delayed", "GUARD": True}),
    "logged-replaced": (logged, {"MASK": "band", "GUARD": True, "FORM": "replaced"}),
    "logged-exact": (logged, {"MASK": "causal", "FORM": "exact", "LOG": "binary"}),
    "blocked": (blocked, {"FILL": None, "ROWS": 128, "D": 128, "warps": 8, "stages": 3}),
    "diagonal": (blocked, {"FILL": float("-inf"), "KEYS": 64}),
    "diagonal-chosen": (blocked, {"FILL": float("-inf"), "KEYS": 64, "ADD": False}),
    "diagonal-finite": (blocked, {"FILL": -1e6, "ROWS": 128, "stages": 3}),
    "dense": (dense, {"KEYS": 128, "type": "bf16"}),
    "fixed": (dense, {"FIXED": 4096, "stages": 4}),
    "early-scale": (dense, {"EARLY": True, "stages": 3}),
    "one-axis": (dense, {"GRID": "o"}),
    "rounded": (dense, {"ROUNDED": True}),
    "anchored": (anchored, {}),
    "ragged": (ragged, {"stages": 3}),
}
# Its scale must be negative, which in its case it isn't. It is compiled only by name.
NEGATED = {"negated": (dense, {"NEGATED": True})}
# These must be declined, and are compiled only by name.
DECLINED = {
    "zeroed-high": (strided, {"MASK": "band", "FILL": -10.0, "APPLY": "twice"}),
    "replaced-sum": (logged, {"FLAW": "sum", "FORM": "summed", "GUARD": True}),
    "logged-late-sink": (logged, {"SINK": "last"}),
    "logged-maximum": (logged, {"FLAW": "maximum"}),
    "logged-unscaled": (logged, {"FLAW": "unscaled"}),
    "logged-base": (logged, {"FLAW": "base"}),
    "logged-fade": (logged, {"FLAW": "fade"}),
    "logged-padded": (logged, {"FLAW": "padded"}),
    "logged-filled": (logged, {"FLAW": "filled", "MASK": "band", "GUARD": True}),
}
GRIDS = {"strided": "thb", "blocked": "tp", "dense": "ht", "ragged": "bht", "anchored": "th"}
GRIDS |= {"recurrent": GRIDS["blocked"], "logged": GRIDS["strided"]}
TYPES = {
    "table": "*fp32",
    "scale": "fp32",
    "per_head": "*fp32",
    "logsum": "*fp32",
    "starts": "*i32",
}


# The tiles among which an autotuner would choose on Hopper.
TUNED = {
    f"tuned-{size}-{rows}x{keys}x{warps}": (
        blocked,
        {"D": size, "ROWS": rows, "KEYS": keys, "warps": warps, "stages": 3, "FILL": None},
    )
    for size in (64, 128)
    for rows, keys, warps in ((64, 64, 4), (128, 64, 8), (128, 128, 8))
}


def compile_variant(kernel, settings, cubin):
    tensors = dict.fromkeys(["q", "k", "v", "out"], "*" + settings["type"])
    types = TYPES | tensors | dict.fromkeys(settings, "constexpr")
    signature = {name: types.get(name, "i32") for name in kernel.arg_names}
    # What Triton's launcher would find out about aligned pointers and strides.
    aligned = [
        i
        for i, name in enumerate(kernel.arg_names)
        if signature[name][0] == "*" or name.endswith(("_batch", "_head", "_row", "_step"))
    ]
    constants = {name: settings[name] for name in kernel.arg_names if name in settings}
    return compile_to(cubin, kernel, signature, constants, aligned, settings)


def write_variant(folder, name):
    seed = name.removeprefix("mixed-")
    kernel, changes = (
        (mixed, draw(int(seed))) if seed != name else (VARIANTS | NEGATED | DECLINED | TUNED)[name]
    )
    settings = DEFAULTS | changes
    shared = compile_variant(kernel, settings, folder / f"{name}.cubin")
    about = {"kernel": kernel.__name__, "symbol": kernel.__name__, "original": f"{name}.sm_90"}
    about |= {"settings": settings, "shared": shared}
    about["arguments"] = [name for name in kernel.arg_names if name not in settings]
    about["grid"] = settings.get("GRID") or GRIDS[kernel.__name__]
    (folder / f"{name}.about.json").write_text(json.dumps(about))
    (folder / f"{name}.json").write_text(json.dumps(make_case(about), indent=1))


if __name__ == "__main__":
    for name in sys.argv[2:] or VARIANTS:
        write_variant(Path(sys.argv[1]), name)

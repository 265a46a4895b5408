"""Compiles a CUDA kernel of the set. Its settings become the macros that cuda/Settings.h reads."""

import os
import subprocess
import tempfile
from pathlib import Path

SOURCES = Path(__file__).parent / "cuda"
TYPES = {"fp16": "__half", "bf16": "__nv_bfloat16", "fp32": "float", "int8": "int8_t"}
FLAGS = ("BM", "BN", "BK", "WARPS_M", "RESIDUE_FIRST", "SWIZZLED", "STAGED", "LONG_K")


def typed(**names):
    return [(name, kind) for kind, each in names.items() for name in each.split()]


SCALARS = typed(pointer="a b c", i32="M N K lda ldb ldc", f32="alpha beta")
# The fields of Params.
FIELDS = typed(
    i32="M N K tiles_m tiles_n shift",
    pointer="a b c source bias row_scale column_scale",
    i64="lda ldb ldc stride_ab stride_bb stride_cb",
    f32="alpha beta",
)


def macros(settings):
    values = {name: int(settings[name]) for name in FLAGS}
    values |= {"ELEMENT": TYPES[settings["type"]], "RESULT": TYPES[settings["out"]]}
    values |= {"WARPS": settings["warps"], "STAGES": settings["stages"]}
    flags = {"A_ROWS": settings["layout"][0] == "r", "B_ROWS": settings["layout"][1] == "r"}
    flags |= {"SHIFTS": settings["ORDER"] == "shifts", "BATCHED": bool(settings["BATCH"])}
    flags |= {"RELU": settings["ACT"] == "relu", "SCALES": "row_scale" in settings["extras"]}
    flags |= {name.upper(): name in settings["extras"] for name in ("alpha", "beta", "bias")}
    values |= {name: int(flag) for name, flag in flags.items()}
    return [f"-DSET_{name}={value}" for name, value in values.items()]


def shared_bytes(settings):
    """The dynamic shared memory of Multistage.cu, whose epilogue fits in the stages' place."""
    size, padding = 1 if settings["type"] == "int8" else 2, 0 if settings["SWIZZLED"] else 16
    depth, (a_order, b_order, _) = settings["BK"], settings["layout"]
    tiles = (settings["BM"], a_order == "r"), (settings["BN"], b_order == "c")
    return settings["stages"] * sum(
        extent * depth * size + padding * (extent if along_k else depth)
        for extent, along_k in tiles
    )


def compile_kernel(settings, cubin):
    name = settings["kernel"]
    with tempfile.TemporaryDirectory() as scratch:
        ptx, source = Path(scratch) / f"{name}.ptx", SOURCES / f"{name}.cu"
        nvcc = ["nvcc", "-std=c++17", "-arch=sm_80", "-ptx", *macros(settings)]
        subprocess.run([*nvcc, source, "-o", ptx], check=True)
        subprocess.run(["ptxas", "-arch=sm_80", ptx, "-o", cubin], check=True)
        if os.environ.get("TRITON_SET_HOPPER"):
            original = cubin.with_suffix(".sm_90")
            subprocess.run(["ptxas", "-arch=sm_90", ptx, "-o", original], check=True)
    if name == "Multistage":
        return {"symbol": "multistage", "shared": shared_bytes(settings), "arguments": FIELDS}
    wide = {"K": "i64"} if settings["LONG_K"] else {}
    arguments = [(each, wide.get(each, kind)) for each, kind in SCALARS]
    return {"symbol": name.lower(), "shared": 0, "arguments": arguments}

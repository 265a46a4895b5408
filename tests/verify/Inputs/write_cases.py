"""write_cases.py FOLDER: a case KERNEL/MODE.json for each mode of each kernel in hopper.cu."""

import json
import sys
from pathlib import Path

# The number of modes, blocks, threads and output words.
KERNELS = {
    "staged": (9, 1, 128, 128),
    "ring": (8, 1, 64, 192),
    "tracked": (2, 1, 128, 128),
    "paired": (2, 4, 128, 512),
    "product": (8, 1, 128, 64 * 128),
    "bytes": (2, 1, 128, 64 * 8),
    "lanes": (1, 1, 128, 129),
    "relay": (2, 4, 32, 4),
    "spaces": (1, 1, 128, 128),
}
BITS = {"kind": "bits", "seed": 1}

for kernel, (modes, grid, block, words) in KERNELS.items():
    folder = Path(sys.argv[1]) / kernel
    folder.mkdir(parents=True, exist_ok=True)
    for mode in range(modes):
        case = {
            "format": "resass-case",
            "version": 1,
            "kernel": kernel,
            "grid": grid,
            "block": block,
            "parameters": [{"pointer": "out"}, {"pointer": "in"}, {"i32": mode}],
            "buffers": [
                {"name": "in", "type": "u32", "shape": 4096, "generate": BITS},
                {"name": "out", "type": "u32", "shape": words, "role": "output"},
            ],
        }
        (folder / f"{mode}.json").write_text(json.dumps(case))

"""Compiles matrix products, without a GPU: product_set.py FOLDER [NAME...].

Each NAME.cubin comes with its settings, NAME.about.json, and a folder of cases, NAME.cases. Besides
the variants in product_variants.py, `mixed-N` is the one that seed N draws. It needs Triton, and
nvcc on the PATH. See also triton_compile.py.
"""

import json
import sys
from pathlib import Path

import product_cuda
import product_triton
from product_cases import write_cases
from product_variants import CUDA, VARIANTS, complete
from triton_drawn import draw


def write_variant(folder, name):
    seed = name.removeprefix("mixed-")
    settings = complete({"kernel": "mixed"} | draw(int(seed)) if seed != name else VARIANTS[name])
    about = {"original": f"{name}.sm_90", "settings": settings}
    compiler = product_cuda if name in CUDA else product_triton
    about |= compiler.compile_kernel(settings, folder / f"{name}.cubin")
    (folder / f"{name}.about.json").write_text(json.dumps(about))
    write_cases(folder / f"{name}.cases", about)


def main(folder, *names):
    for name in names:
        if name not in VARIANTS and not name.removeprefix("mixed-").isdecimal():
            sys.exit(f"there is no {name}; the kernels are mixed-N, {', '.join(VARIANTS)}")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in names or VARIANTS:
        write_variant(Path(folder), name)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])

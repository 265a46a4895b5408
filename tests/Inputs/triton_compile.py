"""How the generators of Triton kernels compile one. They need this folder on PYTHONPATH.

$TRITON_SET_SM names the GPU, and is usually 80. With $TRITON_SET_HOPPER, NAME.sm_90 is the same
PTX assembled for Hopper, where the GPU checks run it as the original.
"""

import os
import subprocess

import triton
from triton.backends.compiler import GPUTarget

SM = int(os.environ.get("TRITON_SET_SM", "80"))
ALIGNED = [["tt.divisibility", 16]]


def compile_to(cubin, kernel, signature, constants, aligned, settings):
    """Returns the bytes of shared memory. `aligned` numbers the arguments that 16 divides."""
    hints = {(index,): ALIGNED for index in aligned}
    compiled = triton.compile(
        triton.compiler.ASTSource(kernel, signature, constants, hints),
        target=GPUTarget("cuda", SM, 32),
        options={"num_warps": settings["warps"], "num_stages": settings["stages"]},
    )
    cubin.write_bytes(compiled.asm["cubin"])
    if os.environ.get("TRITON_SET_HOPPER"):
        original = cubin.with_suffix(".sm_90")
        if SM == 90:
            original.write_bytes(compiled.asm["cubin"])
        else:
            ptxas = [triton.knobs.nvidia.ptxas.path, "-arch=sm_90", "-o", original, "-"]
            subprocess.run(ptxas, input=compiled.asm["ptx"].encode(), check=True)
    return compiled.metadata.shared

"""Tests `resass-exec --check` on a product, a backward pass and paged attention, on a Hopper GPU.

It runs itself, with an argument.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

if len(sys.argv) == 1:
    with tempfile.TemporaryDirectory() as cache:
        for options in ([], ["--check"]):
            command = ["resass-exec", f"--cache={cache}", *options, sys.executable, __file__, "run"]
            done = subprocess.run(command, stderr=subprocess.PIPE, text=True)
            assert done.returncode == 0, done.stderr
    print(done.stderr)
    for kernel in ("product", "pytorch_flash::flash_bwd_dq_dk_dv", "decode"):
        assert f"checked, and both agree  [{kernel}" in done.stderr, kernel
    sys.exit()

sys.path.append(str(Path(__file__).parents[1] / "models"))

import torch  # noqa: E402
import triton  # noqa: E402
import triton.language as tl  # noqa: E402
from attentions import Dense, Paged  # noqa: E402


@triton.jit
def product(a, b, c, size):
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    columns = tl.program_id(1) * 128 + tl.arange(0, 128)[None, :]
    terms, total = tl.arange(0, 32), tl.zeros([128, 128], tl.float32)
    for start in range(0, size, 32):
        left = tl.load(a + rows * size + start + terms[None, :])
        total = tl.dot(left, tl.load(b + (start + terms[:, None]) * size + columns), total)
    tl.store(c + rows * size + columns, tl.maximum(total, 0))


def random(*shape):
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


with torch.device("cuda"):
    paged = Paged(16, 1)
inputs = [random(2, 2048, heads, 128).requires_grad_() for heads in (8, 2, 2)]
a, b, c = random(4096, 4096), random(4096, 4096), random(4096, 4096)
for _ in range(200):
    product[32, 32](a, b, c, 4096)
    out = Dense(2, 2048)(*inputs)
    torch.autograd.grad(out, inputs, torch.randn_like(out))
    paged(*(random(16, 1, heads, 128) for heads in (24, 8, 8)))

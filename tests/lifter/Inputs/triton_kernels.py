"""Compiles two Triton kernels without a GPU: triton_kernels.py FOLDER."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def softmax(source, result, columns):
    places = tl.arange(0, 1024)
    row = tl.program_id(0) * columns + places
    scores = tl.load(source + row, mask=places < columns, other=-float("inf"))
    weights = tl.exp(scores - tl.max(scores))
    tl.store(result + row, weights / tl.sum(weights), mask=places < columns)


@triton.jit
def product(source, result, columns):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for step in range(columns):
        block = tl.load(source + step * 4096 + tile).to(tl.float16)
        total = tl.dot(block, block, total)
    tl.store(result + tile, total)


for kernel, sm in [(softmax, 80), (product, 90)]:
    signature = {"source": "*fp32", "result": "*fp32", "columns": "i32"}
    source = triton.compiler.ASTSource(kernel, signature)
    compiled = triton.compile(source, target=GPUTarget("cuda", sm, 32))
    Path(sys.argv[1], f"{compiled.name}.cubin").write_bytes(compiled.asm["cubin"])

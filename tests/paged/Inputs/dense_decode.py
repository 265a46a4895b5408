"""Writes dense-decode.cubin, whose blocks' outputs are neighbouring rows of one matrix."""

from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def attend_to_pages(
    q, keys, values, out, table, lengths, scale, table_step,
    KEY_HEADS: tl.constexpr, GROUP: tl.constexpr, D: tl.constexpr, PAGE: tl.constexpr,
):  # fmt: skip
    """A block has one token's query heads for one key head. A page is [token, head, D]."""
    sequence, key_head = tl.program_id(0), tl.program_id(1)
    length = tl.load(lengths + sequence)
    heads, columns = tl.arange(0, 16)[:, None], tl.arange(0, D)[None, :]
    places = ((sequence * KEY_HEADS + key_head) * GROUP + heads) * D + columns
    queries = tl.load(q + places, heads < GROUP, 0.0)
    largest, total = tl.full([16], float("-inf"), tl.float32), tl.zeros([16], tl.float32)
    result = tl.zeros([16, D], tl.float32)
    for start in range(0, length, 64):
        token = start + tl.arange(0, 64)
        is_live = token < length
        page = tl.load(table + sequence * table_step + token // PAGE, is_live, 0).to(tl.int64)
        rows = ((page * PAGE + token % PAGE) * KEY_HEADS + key_head)[:, None] * D + columns
        k = tl.load(keys + rows, is_live[:, None], 0.0)
        scores = tl.where(is_live[None, :], scale * tl.dot(queries, tl.trans(k)), float("-inf"))
        new = tl.maximum(largest, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new[:, None]), tl.exp(largest - new)
        v = tl.load(values + rows, is_live[:, None], 0.0)
        result = result * decay[:, None] + tl.dot(weights.to(v.dtype), v)
        largest, total = new, total * decay + tl.sum(weights, 1)
    tl.store(out + places, result / total[:, None], heads < GROUP)


if __name__ == "__main__":
    kinds = ["*fp16"] * 4 + ["*i32"] * 2 + ["fp32", "i32"] + ["constexpr"] * 4
    types = dict(zip(attend_to_pages.arg_names, kinds, strict=True))
    constants = {"KEY_HEADS": 2, "GROUP": 3, "D": 64, "PAGE": 16}
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(6)}
    source = triton.compiler.ASTSource(attend_to_pages, types, constants, aligned)
    compiled = triton.compile(source, GPUTarget("cuda", 80, 32))
    Path("dense-decode.cubin").write_bytes(compiled.asm["cubin"])

"""Writes attention whose rows are a few heads of each token: packed_rows.py FORM...

Each FORM.cubin is causal, with a slope for each head and no pages. If it is "staggered", each head
sees one more key than the one before it. If it is "mirrored", the heads' results change places.
"""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

ROWS, GROUP, KEYS, D = map(tl.constexpr, (32, 4, 32, 64))


@triton.jit
def attend(
    q, k, v, out, logsums, slopes, queries, keys, token_step, head_step, logsum_step,
    FORM: tl.constexpr,
):  # fmt: skip
    index, feature = tl.arange(0, ROWS), tl.arange(0, D)[None, :]
    token = tl.program_id(0) * (ROWS // GROUP) + index // GROUP
    head, live = tl.program_id(1) * GROUP + index % GROUP, token < queries
    place = (token * token_step + head * head_step)[:, None] + feature
    query, result = tl.load(q + place, live[:, None], 0.0), tl.zeros([ROWS, D], tl.float32)
    top, total = tl.full([ROWS], float("-inf"), tl.float32), tl.zeros([ROWS], tl.float32)
    for start in range(0, keys, KEYS):
        key = start + tl.arange(0, KEYS)
        inside = key < keys
        score = tl.dot(query, tl.load(k + key[:, None] * D + feature, inside[:, None], 0.0).T) / 8
        score += tl.load(slopes + head)[:, None] * (key[None, :] - token[:, None])
        last = token + (index % GROUP if FORM == "staggered" else 0)
        score = tl.where(inside[None, :] & (key[None, :] <= last[:, None]), score, float("-inf"))
        new_top = tl.maximum(top, tl.max(score, 1))
        weight, decay = tl.exp2(score - new_top[:, None]), tl.exp2(top - new_top)
        values = tl.load(v + key[:, None] * D + feature, inside[:, None], 0.0)
        result = tl.dot(weight.to(query.dtype), values, result * decay[:, None])
        top, total = new_top, total * decay + tl.sum(weight, 1)
    if FORM == "mirrored":
        place = (token * token_step + (head ^ (GROUP - 1)) * head_step)[:, None] + feature
    tl.store(out + place, result / total[:, None], live[:, None])
    tl.store(logsums + head * logsum_step + token, top + tl.log2(total), live)


if __name__ == "__main__":
    names = attend.arg_names
    types = dict(
        zip(names, ["*fp16"] * 4 + ["*fp32"] * 2 + ["i32"] * 5 + ["constexpr"], strict=True)
    )
    aligned = {
        (i,): [["tt.divisibility", 16]] for i, x in enumerate(names) if i < 6 or "_step" in x
    }
    for form in sys.argv[1:]:
        source = triton.compiler.ASTSource(attend, types, {"FORM": form}, aligned)
        compiled = triton.compile(source, GPUTarget("cuda", 80, 32), {"num_stages": 2})
        Path(f"{form}.cubin").write_bytes(compiled.asm["cubin"])

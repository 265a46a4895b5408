"""Attention with masks and biases, as PyTorch runs it by default: masked.py VARIANT...

For each variant it prints a line of JSON: the errors of the result and the gradients against
float64, and the milliseconds of the forward and the backward pass. `bias-D` is the memory-efficient
kernel with a bias in memory, and the others are FlexAttention.
"""

import functools
import json
import sys

import torch
import torch._functorch.config
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

BATCH, HEADS, LENGTH, WIDTH = 2, 16, 8192, 128
CHECKED_HEADS = 4


def causal(_batch, _head, row, key):
    return row >= key


def flex_variants():
    """For each, its `mask_mod`, its `score_mod`, and the query heads of each key head."""
    prefixes = torch.tensor([1000, 3333], device="cuda")
    documents = torch.arange(LENGTH, device="cuda").mul(7).div(LENGTH).square().int()
    slopes = torch.exp2(-torch.arange(1, HEADS + 1, device="cuda") / 2)
    table = torch.randn(HEADS, 257, device="cuda")
    blocks = torch.rand(LENGTH // 128, LENGTH // 128, device="cuda") < 0.3
    blocks |= torch.eye(LENGTH // 128, device="cuda", dtype=torch.bool)

    def near(_batch, _head, row, key):
        return ((row // 64 - key // 64).abs() <= 6) & ((row % 64 - key % 64).abs() <= 6)

    return {
        "plain": (None, None, 1),
        "causal": (causal, None, 1),
        "window": (lambda b, h, row, key: (row >= key) & (row - key < 1024), None, 1),
        "prefix": (lambda b, h, row, key: (row >= key) | (key < prefixes[b]), None, 1),
        "documents": (
            lambda b, h, row, key: (row >= key) & (documents[row] == documents[key]),
            None,
            1,
        ),
        "alibi": (causal, lambda x, b, h, row, key: x + slopes[h] * (key - row), 1),
        "softcap": (causal, lambda x, b, h, row, key: 30 * torch.tanh(x / 30), 1),
        "relative": (
            None,
            lambda x, b, h, row, key: x + table[h, (key - row).clamp(-128, 128) + 128],
            1,
        ),
        "neighbourhood": (near, None, 1),
        "grouped": (causal, None, 4),
        "random": (lambda b, h, row, key: blocks[row // 128, key // 128], None, 1),
    }


def exactly(q, k, v, mask_mod, score_mod):
    """Of the last sequence's first heads."""
    group = len(q) // len(k)
    batch = torch.tensor(BATCH - 1, device="cuda")
    head = torch.arange(len(q), device="cuda")[:, None, None]
    key = torch.arange(q.shape[1], device="cuda")
    scores = q @ k.repeat_interleave(group, 0).mT / q.shape[-1] ** 0.5
    if score_mod:
        scores = score_mod(scores, batch, head, key[:, None], key)
    if mask_mod:
        scores = scores.masked_fill(~mask_mod(batch, head, key[:, None], key), -torch.inf)
    return scores.softmax(-1) @ v.repeat_interleave(group, 0)


def milliseconds(work):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times = []
    for _ in range(5):
        work()
        start.record()
        for _ in range(5):
            work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 5)
    return sorted(times)[2]


def measure(attend, shape, mask_mod, score_mod, group):
    q, pull = (torch.randn(shape, device="cuda").half() for _ in range(2))
    k, v = (torch.randn_like(q[:, ::group]).contiguous() for _ in range(2))
    inputs = [each.requires_grad_() for each in (q, k, v)]
    out = attend(*inputs)
    results = out, *torch.autograd.grad(out, inputs, pull, retain_graph=True)

    def part(tensor):
        return tensor[-1, : CHECKED_HEADS * tensor.shape[1] // shape[1]].detach().double()

    wide = [part(each).requires_grad_() for each in inputs]
    exact = exactly(*wide, mask_mod, score_mod)
    wanted = exact, *torch.autograd.grad(exact, wide, part(pull))
    errors = [
        ((part(own) - x).norm() / x.norm()).item() for own, x in zip(results, wanted, strict=True)
    ]
    backward = functools.partial(torch.autograd.grad, out, inputs, pull, retain_graph=True)
    forward = milliseconds(lambda: attend(*inputs))
    return {"errors": errors, "forward": forward, "backward": milliseconds(backward)}


def run(name):
    torch.manual_seed(0)
    if name.startswith("bias-"):
        width, length = int(name.removeprefix("bias-")), 4096
        bias = torch.randn(4, 1, length, length, device="cuda").half()
        attend = functools.partial(torch.nn.functional.scaled_dot_product_attention, attn_mask=bias)
        with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
            shape = 4, 2048 // width, length, width
            return measure(attend, shape, None, lambda x, *_: x + bias[-1], 1)
    name, _, width = name.partition("-")
    mask_mod, score_mod, group = flex_variants()[name]
    blocks = mask_mod and create_block_mask(mask_mod, BATCH, None, LENGTH, LENGTH)
    options = {"score_mod": score_mod, "block_mask": blocks, "enable_gqa": group > 1}
    attend = functools.partial(torch.compile(flex_attention, dynamic=False), **options)
    return measure(attend, (BATCH, HEADS, LENGTH, int(width or WIDTH)), mask_mod, score_mod, group)


if __name__ == "__main__":
    torch._functorch.config.donated_buffer = False  # The backward pass runs more than once.
    for variant in sys.argv[1:]:
        print(json.dumps({"variant": variant} | run(variant)), flush=True)

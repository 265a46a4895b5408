"""package.py CUBIN: calls a conversion through the Python package.

It is of FlashAttention-2's causal kernel for uneven lengths, in bf16 with head size 128.
"""

import itertools
import statistics
import sys
import threading
import time

import resass
import torch
from resass.runtime import BadArgument, output_limit
from sdpa import exact_attention, relative_error

attention = resass.load(sys.argv[1])


def tensors(batch, heads, key_heads, rows, keys):
    """With heads inside rows, as a projection leaves them."""
    return [
        torch.randn(batch, length, n, 128, device="cuda", dtype=torch.bfloat16).transpose(1, 2)
        for n, length in ((heads, rows), (key_heads, keys), (key_heads, keys))
    ]


def check(q, k, v, outputs, causal=True):
    out, lse = outputs
    for b in range(len(q)):
        for h in range(q.shape[1]):
            shared = h * k.shape[1] // q.shape[1]
            exact, exact_lse = exact_attention(q[b, h], k[b, shared], v[b, shared], causal)
            assert relative_error(out[b, h], exact) < 4e-3
            assert (lse[b, h] - exact_lse).abs().max() < 1e-3


# The first call is in a capture, so loading is too.
inputs = tensors(2, 6, 2, 512, 512)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    outputs = attention(*inputs)
inputs[0].normal_()
graph.replay()
check(*inputs, outputs)

for shape in ((1, 1, 1, 128, 128), (3, 4, 4, 256, 1024), (2, 8, 1, 1024, 1024)):
    for inputs in (tensors(*shape), [each.contiguous() for each in tensors(*shape)]):
        check(*inputs, attention(*inputs))
        check(*inputs, attention(*inputs, causal=False), causal=False)
q, k, v = inputs
check(2 * q, k, v, attention(q, k, v, scale=2 * 128**-0.5))

# On any other stream, the kernel would read the query before it is written.
with torch.cuda.stream(torch.cuda.Stream()):
    torch.cuda._sleep(50_000_000)
    check(q.normal_(), k, v, attention(q, k, v))
torch.cuda.synchronize()

results = []
thread = threading.Thread(target=lambda: results.append(attention(q, k, v)))
thread.start()
thread.join()
check(q, k, v, results[0])

for bad in (q.half(), q.cpu(), q[0], q[..., ::2], q[:1]):
    try:
        attention(bad, k, v)
    except BadArgument as error:
        print("refused:", error)
    else:
        raise AssertionError("a bad query was taken")


class Model(torch.nn.Module):
    def forward(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> list[torch.Tensor]:
        return [each + 1 for each in attention(2 * q, k, v, causal=True)]


# It is one operator to the compiler, which needs no new graph for new lengths.
compiled = torch.compile(Model(), fullgraph=True, dynamic=True)
exported = torch.export.export(Model(), (q, k, v))
assert "resass.attention" in str(exported.graph)
for model, inputs in (
    (exported.module(), (q, k, v)),
    (compiled, tensors(2, 8, 2, 256, 512)),
    (compiled, tensors(3, 8, 2, 640, 1024)),
):
    assert all(map(torch.equal, model(*inputs), Model()(*inputs)))
(call,) = (node for node in exported.graph.nodes if "resass" in str(node.target))
torch.library.opcheck(torch.ops.resass.attention.default, (q, k, v, call.args[3]))


def gradients(attend, inputs, dtype=torch.bfloat16):
    inputs = [each.detach().to(dtype).requires_grad_() for each in inputs]
    out = attend(*inputs)
    return out.detach(), *torch.autograd.grad(out, inputs, inputs[0].detach().flip(-1))


def pytorchs(q, k, v, causal=True):
    mask = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool, device="cuda")
    mask = mask.tril(k.shape[2] - q.shape[2]) if causal else mask
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)


def check_gradients(name, ours, theirs, inputs):
    exact = gradients(theirs, inputs, torch.float64)
    before, after = (
        list(map(relative_error, gradients(each, inputs), exact)) for each in (theirs, ours)
    )
    print(name, *(f"{b / a:.2f}" for a, b in zip(before, after, strict=True)))
    assert all(b <= output_limit(a) for a, b in zip(before, after, strict=True))


inputs = tensors(2, 8, 2, 300, 700)
check_gradients("causal", lambda *x: attention(*x)[0], pytorchs, inputs)
check_gradients(
    "no mask", lambda *x: attention(*x, causal=False)[0], lambda *x: pytorchs(*x, False), inputs
)
check_gradients(
    "compiled", torch.compile(lambda *x: attention(*x)[0], fullgraph=True), pytorchs, inputs
)
for rows, keys in (((300, 1, 77, 640), None), ((5, 200, 130), (900, 200, 131))):
    ends = [[0, *itertools.accumulate(each)] for each in (rows, keys or rows)]
    starts = [torch.tensor(each, dtype=torch.int32, device="cuda") for each in ends]
    packing = (
        dict(starts=tuple(starts), longest=(max(rows), max(keys)))
        if keys
        else dict(starts=starts[0], longest=max(rows))
    )

    def one_by_one(*inputs, lengths=(rows, keys or rows, keys or rows)):
        parts = (x.transpose(0, 1)[None].split(n, 2) for x, n in zip(inputs, lengths, strict=True))
        return torch.cat(list(map(pytorchs, *parts)), 2)[0].transpose(0, 1)

    inputs = [each[0].transpose(0, 1) for each in tensors(1, 8, 2, ends[0][-1], ends[1][-1])]
    check_gradients("packed", lambda *x, how=packing: attention(*x, **how)[0], one_by_one, inputs)
print("The package agrees with float64.")


def microseconds(function: object, calls: list[list[torch.Tensor]]) -> float:
    """The host's median. The GPU is idle before each batch, so no call waits for it."""
    times = []
    for index, inputs in enumerate(calls):
        if index % 50 == 0:
            torch.cuda.synchronize()
        start = time.perf_counter()
        function(*inputs)
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


q, k, v = tensors(1, 32, 8, 128, 128 * 256)
growing = [[q, k[:, :, : 128 * n], v[:, :, : 128 * n]] for n in range(1, 257)]
new_shape = microseconds(attention, growing)
check(*growing[6], attention(*growing[6]))
same = [tensors(1, 8, 8, 128, 128)] * 2000
call = microseconds(attention, same)
default = microseconds(torch.nn.functional.scaled_dot_product_attention, same)
print(f"A new shape takes {new_shape:.0f} us, and a call {call:.1f} us against {default:.1f}.")
assert new_shape < 1000

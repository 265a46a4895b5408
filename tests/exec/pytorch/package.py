"""package.py CUBIN: calls a causal bf16 conversion of head size 128 through the Python package."""

import statistics
import sys
import threading
import time

import resass
import torch
from resass.runtime import BadArgument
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

for bad in (q.half(), q.cpu(), q[0], q[..., ::2], q[:1], q.clone().requires_grad_()):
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

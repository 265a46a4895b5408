"""package.py CUBIN: calls a causal bf16 conversion of head size 128 through the Python package."""

import sys
import threading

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
print("The package agrees with float64.")

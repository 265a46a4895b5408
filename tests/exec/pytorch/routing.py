"""Tests the route from PyTorch's default attention to conversions, on a Hopper GPU.

It runs itself, with an argument: `enabled` calls resass.enable() and waits for a switch, `fill`
asks for the conversions, and `routed` expects every call that can go to one to do so.
"""

import functools
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import resass
from resass.runtime import output_limit


def run(mode, *options):
    command = [sys.executable, __file__, mode]
    command = ["resass-exec", *options, "--", *command] if options else command
    done = subprocess.run(command, capture_output=True, text=True)
    print(f"== {mode}", *options, "\n" + done.stdout + done.stderr, flush=True)
    assert done.returncode == 0
    return done.stderr


if len(sys.argv) == 1:
    with tempfile.TemporaryDirectory() as os.environ["RESASS_CACHE"], ThreadPoolExecutor() as pool:
        cache = os.environ["RESASS_CACHE"] + "/kernels"
        # These share one empty cache.
        first = [pool.submit(run, "enabled"), pool.submit(run, "fill", "--cache", cache)]
        assert "Switched to its conversion" in first[0].result()
        first[1].result()
        last = [
            pool.submit(run, "routed", "--require=conversions"),
            pool.submit(run, "fill", "--check"),
        ]
        report, checked = (each.result() for each in last)
    assert "in place of PyTorch's default  [pytorch_flash::flash_bwd" in report
    assert "checked, and both agree" in checked
    sys.exit()
if sys.argv[1] == "enabled":
    resass.enable()

import torch  # noqa: E402
from torch.nn.attention import SDPBackend, sdpa_kernel  # noqa: E402
from torch.nn.functional import scaled_dot_product_attention  # noqa: E402


def causal(q, k, v):
    return scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


def scaled(q, k, v):
    return scaled_dot_product_attention(q, k, v, scale=0.2)


def tensors(length=2048, size=128, heads=(8, 2, 2), dtype=torch.bfloat16):
    """Slices of one projection."""
    whole = torch.randn(2, length, sum(heads), size, device="cuda", dtype=dtype)
    return [each.requires_grad_() for each in whole.transpose(1, 2).split(heads, 1)]


def both_passes(attend, inputs):
    out = attend(*inputs)
    return out.detach(), *torch.autograd.grad(out, inputs, inputs[0].detach().flip(2).to(out.dtype))


def default(action, *arguments):
    torch.manual_seed(0)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return action(*arguments)


def check(name, attend, inputs, results):
    """Of both passes: the errors meet the rule, and the output isn't the default's."""
    exact = both_passes(attend, [each.detach().double().requires_grad_() for each in inputs])
    plain = default(both_passes, attend, inputs)
    errors = [
        [(x - y).norm().item() for x, y in zip(each, exact, strict=True)]
        for each in (plain, results)
    ]
    print(name, *(f"{after / before:.3f}" for before, after in zip(*errors, strict=True)))
    assert all(after <= output_limit(before) for before, after in zip(*errors, strict=True))
    assert not torch.equal(results[0], plain[0])
    assert [each.stride() for each in results] == [each.stride() for each in plain]


def wait_for_switch():
    inputs, deadline = [each.detach() for each in tensors()], time.monotonic() + 100
    plain = default(causal, *inputs)
    while torch.equal(causal(*inputs), plain):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def calls():
    yield "slices", causal, tensors()
    yield "contiguous", causal, [x.detach().contiguous().requires_grad_() for x in tensors()]
    yield "uneven", causal, tensors(2001)
    yield "scaled", scaled, tensors(size=64, heads=(8, 8, 8), dtype=torch.float16)


def check_features():
    def mixed(*inputs):
        with torch.autocast("cuda", torch.bfloat16):
            return causal(*inputs)

    inputs = [each.detach().float().requires_grad_() for each in tensors()]
    check("autocast", mixed, inputs, both_passes(mixed, inputs))
    inputs = tensors()
    with ThreadPoolExecutor() as pool:
        pool.submit(causal, *inputs).result()
        check("thread", causal, inputs, pool.submit(both_passes, causal, inputs).result())
    graph = torch.cuda.CUDAGraph()
    fresh = tensors()
    with torch.cuda.graph(graph):
        results = both_passes(causal, fresh)
    fresh[0].data.normal_()
    graph.replay()
    check("graph", causal, [x.detach().requires_grad_() for x in fresh], results)
    assert torch.equal(results[0], causal(*fresh))
    for mode in ("default", "reduce-overhead"):
        compiled = torch.compile(causal, fullgraph=True, mode=mode)
        for _ in range(4):
            results = [each.clone() for each in both_passes(compiled, inputs)]
        check(f"compiled, {mode}", causal, inputs, results)


def check_decoding():
    """For few queries, the flash backend takes heads for rows, or splits the keys."""
    for batch, rows, keys in ((64, 1, 8192), (2, 16, 32768)):
        q, k, v = (
            torch.randn(batch, heads, length, 128, device="cuda", dtype=torch.bfloat16)
            for heads, length in ((32, rows), (4, keys), (4, keys))
        )
        grouped = q.view(batch, 4, -1, 128).double()
        exact = scaled_dot_product_attention(grouped, k.double(), v.double()).view(q.shape)
        attend = functools.partial(scaled_dot_product_attention, q, k, v, enable_gqa=True)
        before, after = ((each - exact).norm().item() for each in (default(attend), attend()))
        print("decoding", f"{after / before:.3f}")
        assert after <= output_limit(before)


def check_left_alone():
    q, k, v = tensors(heads=(8, 8, 8))
    mask = torch.rand(2048, 2048, device="cuda") < 0.5
    for attend in (
        lambda: scaled_dot_product_attention(q, k, v, mask),
        lambda: scaled_dot_product_attention(q, k, v, dropout_p=0.1, is_causal=True),
        lambda: causal(q[:, :, :1024], k, v),
        lambda: causal(*(each[:, :, :128] for each in (q, k, v))),
    ):
        plain = default(attend)
        torch.manual_seed(0)
        assert torch.equal(attend(), plain)


if sys.argv[1] == "enabled":
    wait_for_switch()
elif sys.argv[1] == "fill":
    for _, attend, inputs in calls():
        both_passes(attend, inputs)
    check_decoding()
else:
    for name, attend, inputs in calls():
        check(name, attend, inputs, both_passes(attend, inputs))
    check_decoding()
    check_left_alone()
    check_features()

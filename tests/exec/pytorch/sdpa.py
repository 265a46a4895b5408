"""An ordinary PyTorch program: causal flash attention with grouped heads. It prints JSON."""

import json
import statistics

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

BATCH, HEADS, KEY_HEADS, LENGTH, HEAD_SIZE = 2, 32, 8, 8192, 128


def milliseconds(action, repeats=20):
    """The median, with the GPU kept busy so that the host's time doesn't count."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 4)]
    for event in events:
        action()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(
        a.elapsed_time(b) for a, b in zip(events[3:], events[4:], strict=False)
    )


def relative_error(value, exact):
    return ((value.double() - exact.double()).norm() / exact.double().norm()).item()


def exact_attention(q, k, v, causal=True):
    """One head in float64: the output and the log-sum-exp."""
    scores = q.double() @ k.double().T * q.shape[1] ** -0.5
    if causal:
        ahead = torch.ones_like(scores, dtype=torch.bool).triu(1 + len(k) - len(q))
        scores.masked_fill_(ahead, -torch.inf)
    return scores.softmax(1) @ v.double(), scores.logsumexp(1)


def main():
    torch.manual_seed(0)
    q, k, v = (
        torch.randn(BATCH, heads, LENGTH, HEAD_SIZE, device="cuda", dtype=torch.bfloat16)
        for heads in (HEADS, KEY_HEADS, KEY_HEADS)
    )

    def attend():
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            return scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)

    time, out = milliseconds(attend), attend()
    lse = torch.ops.aten._scaled_dot_product_flash_attention(q, k, v, is_causal=True)[1]
    exact, lse_error = torch.empty_like(out, dtype=torch.float64), 0.0
    for b in range(BATCH):
        for h in range(HEADS):
            shared = h * KEY_HEADS // HEADS
            exact[b, h], exact_lse = exact_attention(q[b, h], k[b, shared], v[b, shared])
            lse_error = max((lse[b, h] - exact_lse).abs().nan_to_num(1).max().item(), lse_error)
    result = dict(ms=time, error=relative_error(out, exact), lse_error=lse_error)
    print(json.dumps({**result, "gpu": torch.cuda.get_device_name(), "torch": torch.__version__}))


if __name__ == "__main__":
    main()

"""prefill.py CASE...: an ordinary PyTorch program that runs a small decoder. It prints JSON.

A case is `default:LENGTH`, `flash:LENGTH`, which forces that backend, or `once:LENGTH`, which isn't
timed. `repeat:SECONDS` repeats the last one and counts its different results, and
`until-changed:SECONDS` ends at the second. `deterministic` turns that mode on.
"""

import json
import statistics
import sys
import time

import torch
from torch import nn
from transformer import LAYERS, WIDTH, Layer


def seconds_of(model: nn.Module, x: torch.Tensor, steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        model(x)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    model = nn.Sequential(*(Layer() for _ in range(LAYERS))).to("cuda", torch.bfloat16)
    results: dict[str, float] = {}
    x = torch.empty(0)
    for case in sys.argv[1:]:
        name, _, number = case.partition(":")
        if name == "deterministic":
            torch.use_deterministic_algorithms(True)
        elif name in ("repeat", "until-changed"):
            end, sums = time.monotonic() + int(number), set()
            while time.monotonic() < end and (name == "repeat" or len(sums) < 2):
                sums.add(model(x).double().sum().item())
            results["different"] = len(sums)
        else:
            Layer.forces_flash = name == "flash"
            x = torch.randn(2, int(number), WIDTH, device="cuda", dtype=torch.bfloat16)
            seconds_of(model, x, 1)
            results.setdefault("first step ended", time.time())
            if name != "once":
                results[case] = 1e3 * statistics.median(seconds_of(model, x, 10) for _ in range(11))
    print(json.dumps(results))


main()

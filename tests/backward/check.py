"""Checks a folder of converted backward kernels of flash-attn on a Hopper GPU: check.py FOLDER.

`scripts/survey-family FOLDER --backward` makes it. PYTHONPATH needs python, tests/family and
tests/products. The exit code is 1 if a launch is wrong or refused, or a time misses its floor.
"""

import contextlib
import functools
import itertools
import json
import random
import statistics
import sys

import dropout
import flash_cases
import torch
from command_line import begin, parser_of
from flash_backward import Backward, instance_of, originals
from judge import Verdict, launcher, launchers
from resass import runtime
from timing import measure
from torch.nn.attention import SDPBackend, sdpa_kernel

KINDS = ("dense", "tiny", "few-keys", "ragged", "dense", "ragged", "peaked")
LENGTHS, FLOOR, DROPOUT_FLOOR = (1024, 4096, 16384), 1.65, 1.4


def load(folder, name):
    about = json.loads((folder / f"{name}.about.json").read_text())
    return runtime.Kernel(folder / f"{name}.cubin"), *originals(folder, about)


def draw_shape(instance, kind, chooser):
    shape = flash_cases.draw_shape(instance, kind, chooser)._replace(used_keys=False)
    # flash-attn launches nothing without keys.
    return shape if max(shape.keys) else shape._replace(keys=[instance.keys] * len(shape.keys))


def check(name, kernel, original, neighbours):
    instance, chooser, verdict = instance_of(name), random.Random(name), Verdict()
    for kind in KINDS:
        case = Backward(instance, draw_shape(instance, kind, chooser), kind, neighbours)
        exact, (theirs, written) = case.exact(), case.run(original.launch)
        for entry, symbol in enumerate(kernel.entries):
            ours, own = case.run(launcher(kernel, entry))
            if not all(map(torch.equal, written, own)):
                verdict.faults.append(f"{symbol}, {case}: only one kernel writes some elements")
            for label, wanted, *results in zip("QKV", exact, theirs, ours, strict=True):
                errors = [(each.double() - wanted).square().sum().item() for each in results]
                norm = wanted.norm().item()
                # With a single key, two gradients are zero but for rounding.
                if not errors[0] ** 0.5 <= 0.05 * norm + 1e-2 * wanted.numel() ** 0.5:
                    verdict.faults.append(f"{case}: the original's d{label} is far from float64")
                verdict.judge(f"{symbol}, {case}, d{label}", *errors, 1e-5 * wanted.numel() ** 0.5)
    if instance.dropout:
        case = Backward(instance, draw_shape(instance, "", chooser), "", neighbours)
        case.o.whole.zero_(), case.lse.zero_()
        runs = launchers(kernel, original)
        if dropout.masks_differ(case, case.do, lambda launch: case.run(launch)[0][2], runs):
            verdict.faults.append(f"{case}: other weights are dropped")
    case.params.deterministic = True
    with contextlib.suppress(runtime.Refused):
        launcher(kernel)(*case.launch[:-1], bytes(case.params))
        verdict.faults.append("a deterministic launch isn't refused")
    print("FAIL" if verdict.faults else "pass", name, *verdict.faults[:3], flush=True)
    return verdict


def time_cudnn(case):
    q, k, v, pull = (each.inner.transpose(1, 2) for each in (case.q, case.k, case.v, case.do))
    inputs = [each.detach().requires_grad_() for each in (q, k, v)]
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        out = torch.nn.functional.scaled_dot_product_attention(
            *inputs, dropout_p=0.1 * case.instance.dropout, is_causal=case.instance.causal
        )
    return functools.partial(torch.autograd.grad, out, inputs, pull, retain_graph=True)


def time_length(name, loaded, length, each_entry):
    """Prints microseconds. Returns the speed-ups of the whole call, ours and cuDNN's."""
    (kernel, original, neighbours), instance = loaded, instance_of(name)
    case = Backward(instance, flash_cases.Shape.usual(instance, length), "dense", neighbours, 0)
    case.o.whole.normal_(0, 0.05)
    case.lse.fill_(9)
    launches = {"original": original.launch, "converted": launcher(kernel)}
    for entry, symbol in enumerate(kernel.entries if each_entry else ()):
        launches[symbol] = launcher(kernel, entry)
    calls = {key: functools.partial(case.call, launch) for key, launch in launches.items()}
    calls["cuDNN"] = time_cudnn(case)
    for call in calls.values():
        call()
    times = measure(calls, 1e12)
    print(f"{name} {length:6}", *(f"{key} {time:.0f}" for key, time in times.items()), flush=True)
    return times["original"] / times["converted"], times["original"] / times["cuDNN"]


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--lengths", nargs="+", type=int, default=LENGTHS, help="with --speed")
    options, names = begin(parser)
    torch.manual_seed(0)
    if not options.speed:
        verdicts = [check(name, *load(options.folder, name)) for name in names]
        passed = sum(not verdict.faults for verdict in verdicts)
        print(f"{passed} of {len(names)} conversions pass.")
        print(f"Worst error {max(verdict.ratio for verdict in verdicts):.3f} x the original's.")
        return passed < len(names)
    with torch.cuda.stream(torch.cuda.Stream()):
        ratios = [
            time_length(name, load(options.folder, name), length, options.each_entry)
            for name, length in itertools.product(names, options.lengths)
        ]
    ours, cudnn = (statistics.geometric_mean(each) for each in zip(*ratios, strict=True))
    print(
        f"Over the original: converted {ours:.2f} (worst {min(ratios)[0]:.2f}), cuDNN {cudnn:.2f}"
    )
    return ours < (DROPOUT_FLOOR if instance_of(names[0]).dropout else FLOOR)


if __name__ == "__main__":
    sys.exit(main())

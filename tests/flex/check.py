"""Checks and times conversions of FlexAttention on a Hopper GPU.

With --compile, it writes each case's forward kernel to the folder. Otherwise the folder holds what
`resass convert --all` made of those, and each case runs with and without `resass-exec --use`.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from resass import runtime
from triton.testing import do_bench
from variants import CASES, Problem

FLOOR, LEAST = 1.25, 0.97


def measure(name, times):
    """Runs in a process of its own, which may be under resass-exec."""
    problem = Problem(CASES[name])
    out, logsums = problem.run()
    errors, worst = [], 0.0
    for batch, head in ((0, 0), (1, 5), (problem.case.batch - 1, problem.case.heads - 1)):
        exact, exact_logsums = problem.exact(batch, head)
        errors.append((out[batch, head] - exact).norm().item())
        own = logsums[batch, head]
        distances = torch.where(own == exact_logsums, 0, (own - exact_logsums).abs())
        worst = max(worst, distances.nan_to_num(torch.inf).max().item())
    result = {"errors": errors, "logsum": worst, "finite": out.isfinite().all().item()}
    print("ready", flush=True)
    # The others have ended their work by the time that this line comes.
    input()
    if times:
        result["ms"] = do_bench(problem.run, warmup=20, rep=100, return_mode="median")
    print(json.dumps(result), flush=True)


def start(name, cache, wrapper=(), times=False):
    environment = os.environ | {
        "TORCHINDUCTOR_CACHE_DIR": f"{cache}/{name}",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "PYTHONWARNINGS": "ignore",
    }
    command = [*wrapper, sys.executable, __file__, ".", "--worker", name, *["--speed"] * times]
    worker = subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    worker.stdout.readline()
    return worker


def finish(worker):
    output, _ = worker.communicate("\n")
    return None if worker.returncode else json.loads(output)


def judge(name, original, converted):
    """Prints a line, and returns whether the conversion passes."""
    if not original or not converted:
        print(f"FAIL {name}: it didn't run, or wasn't replaced")
        return False
    pairs = list(zip(converted["errors"], original["errors"], strict=True))
    passes = (
        converted["finite"]
        and converted["logsum"] <= runtime.logsum_limit("fp32", 0, original["logsum"])
        and all(own <= runtime.output_limit(usual, 0) for own, usual in pairs)
    )
    line = f"{'pass' if passes else 'FAIL'} {name:14} error {max(a / b for a, b in pairs):.2f} x"
    if "ms" in original:
        line += f", {original['ms']:.3f} ms to {converted['ms']:.3f}"
    print(line)
    return passes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", dest="names", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return measure(options.worker, options.speed)
    wrapper = ["resass-exec", f"--use={options.folder}", "--require=conversions", "--"]
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(len(options.names)) as pool:
        sides = [
            list(
                pool.map(
                    lambda name, own=own: start(name, cache, own, options.speed), options.names
                )
            )
            for own in ([()] if options.compile else [(), wrapper])
        ]
        results = [[finish(worker) for worker in pair] for pair in zip(*sides, strict=True)]
        if options.compile:
            options.folder.mkdir(parents=True, exist_ok=True)
            for name in options.names:
                (cubin,) = Path(cache, name).rglob("triton_tem_*.cubin")
                shutil.copy(cubin, options.folder / f"{name}.cubin")
            return 0
    print(torch.cuda.get_device_name())
    verdicts = [judge(name, *pair) for name, pair in zip(options.names, results, strict=True)]
    if options.speed:
        gains = [old["ms"] / new["ms"] for old, new in results if old and new]
        mean = statistics.geometric_mean(gains)
        print(f"Geometric mean {mean:.2f}, worst {min(gains):.2f}")
        verdicts.append(mean >= FLOOR and min(gains) >= LEAST)
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())

"""compare.py DIR: runs the two programs as they are and with DIR's conversions, and compares."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from sdpa import relative_error

failures = []


def run(program, *arguments, options=None):
    prefix = ["resass-exec", "--use", sys.argv[1], *options, "--"] if options else []
    command = [*prefix, sys.executable, Path(__file__).with_name(program), *arguments]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def judge(holds, text):
    print("ok    " if holds else "FAILED", text, flush=True)
    failures.extend([] if holds else [text])


def change(before, after):
    return f"{before:.3f} ms -> {after:.3f} ms, {before / after:.3f} x"


plain, fast = run("sdpa.py"), run("sdpa.py", options=["--require"])
print(f"{fast['gpu']}, PyTorch {fast['torch']}")
judge(plain["ms"] >= 1.6 * fast["ms"], f"attention: {change(plain['ms'], fast['ms'])}")
judge(fast["error"] <= 1.5 * plain["error"], f"error: {plain['error']:.3e} -> {fast['error']:.3e}")
judge(
    fast["lse_error"] <= 1e-3, f"log-sum-exp: {plain['lse_error']:.1e} -> {fast['lse_error']:.1e}"
)

with tempfile.TemporaryDirectory() as folder:
    plain = run("transformer.py", f"{folder}/plain")
    fast = run("transformer.py", f"{folder}/fast", options=["--require=conversions", "--check"])
    for name in plain:
        print(f"       transformer, {name}: {change(plain[name], fast[name])}")
    plain, fast = (torch.load(f"{folder}/{name}", "cuda") for name in ("plain", "fast"))
for mode in ("eager", "graph"):
    for name, exact in plain["float32"].items():
        before, after = (relative_error(each[mode][name], exact) for each in (plain, fast))
        apart = relative_error(fast[mode][name], plain[mode][name])
        text = f"{name}, {mode}: from float32 {before:.3e} -> {after:.3e}; {apart:.3e} apart"
        judge(after <= 1.5 * before, text)
sys.exit(1 if failures else 0)

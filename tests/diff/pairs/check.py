"""Compiles pairs of builds, and counts the verdicts of `resass diff` that are right.

A harmless pair differs in the order of its kernels, its file's path, unrelated code, or a register
limit that binds but causes no spill. It is right if no function that both builds have is changed,
in machine code or in PTX. A patch changes one place of one kernel. It is right if the kernel is
changed in machine code, and in PTX. Every other patched build has a harmless difference too.
"""

import argparse
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from generate import SOURCES, Kernel, source, templates_in

KINDS = ["order", "path", "unrelated", "registers"]
ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"]
KERNELS_PER_PAIR = 3
PATCHES_PER_BUILD = 10


class Pair:
    def __init__(self, folder, name, options):
        self.name, self.folder = name, folder / name
        self.templates, self.flags = templates_in(options.sources), options.flags
        self.rng = random.Random(f"{options.seed} {name}")
        self.arch = self.rng.choice(options.architectures)
        if self.arch == "sm_75":
            self.templates = [each for each in self.templates if "m16n8k16" not in each]

    def draw(self, count, prefix="own"):
        return [Kernel.draw(self.rng, self.templates, f"{prefix}{i}x") for i in range(count)]

    def build(self, side, kernels, file="kernels.cu", limit=None):
        """Returns false if the limit is too low for some instruction."""
        path = self.folder / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source(kernels))
        flags = self.flags + ([f"-maxrregcount={limit}"] if limit else [])
        output = self.folder / f"{side}.fatbin"
        command = ["nvcc", "-w", "-fatbin", f"-arch={self.arch}", *flags, path, "-o", output]
        run = subprocess.run(command, stderr=subprocess.PIPE, text=True)
        assert run.returncode == 0 or "Insufficient registers" in run.stderr, run.stderr
        return run.returncode == 0

    def compare(self, *options, second="b"):
        files = [self.folder / f"{side}.fatbin" for side in ("a", second)]
        run = subprocess.run(["resass", "diff", "--json", *files, *options], stdout=subprocess.PIPE)
        assert run.returncode in (0, 1), f"{self.name}: resass exited with {run.returncode}"
        functions = json.loads(run.stdout)["functions"]
        return [each for each in functions if "own" in (each["a"] or each["b"])["name"]]

    def build_second(self, kind, kernels):
        if kind == "order":
            self.build("b", kernels[:0:-1] + kernels[:1])
        elif kind == "path":
            self.build("b", kernels, self.rng.choice(["moved/kernels.cu", "other_name.cu"]))
        elif kind == "unrelated":
            self.build("b", self.draw(2, "extra") + kernels)
        else:
            self.build("b", kernels, limit=self.rng.choice([32, 48, 64]) if kind else None)

    def limit_registers(self):
        """Draws kernels until one has two limits that give other registers and no spills."""
        while True:
            kernels = self.draw(1)
            self.build("a", kernels, limit=self.rng.choice([None, 128, 255]))
            (first,) = self.compare("--arch", self.arch, second="a")
            before = first["a"]["resources"]
            if before["registers"] <= 26:
                continue
            limit = max(24, before["registers"] - self.rng.randint(2, 16))
            if not self.build("b", kernels, limit=limit):
                continue
            after = self.compare("--arch", self.arch)[0]["b"]["resources"]
            spills = after["stack_bytes"] != before["stack_bytes"]
            if after["registers"] != before["registers"] and not spills:
                return kernels

    def wrong(self, kernel):
        return f"{self.name}, {self.arch}: {kernel.title()}"


def verdicts(functions, kernel):
    own = [each for each in functions if kernel.namespace in (each["a"] or each["b"])["name"]]
    return [each["verdict"] for each in own]


def check_harmless(pair, kind):
    if kind == "registers":
        kernels = pair.limit_registers()
    else:
        kernels = pair.draw(KERNELS_PER_PAIR)
        pair.build("a", kernels)
        pair.build_second(kind, kernels)
    functions = pair.compare()
    assert len(functions) >= 2 * len(kernels), f"{pair.name}: functions are missing"
    harmless = {"identical", "rearranged"}
    return [pair.wrong(each) for each in kernels if not set(verdicts(functions, each)) <= harmless]


def check_patches(pair, count, kind):
    kernels = pair.draw(count)
    patched = [kernel.patched(pair.rng) for kernel in kernels]
    pair.build("a", kernels)
    pair.build_second(kind, patched)
    functions = pair.compare()
    return [pair.wrong(each) for each in patched if verdicts(functions, each) != ["changed"] * 2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pairs", type=int, default=100, help="the number of harmless pairs")
    parser.add_argument("--patches", type=int, default=300)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--architectures", nargs="+", default=ARCHITECTURES, metavar="ARCH")
    parser.add_argument("--sources", nargs="+", type=Path, default=SOURCES, help="their kernels")
    parser.add_argument("--flags", type=shlex.split, default=[], help="for nvcc: --flags=-lineinfo")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the builds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        folder, harmless, patches = options.keep or Path(scratch), [], []
        for index in range(options.pairs):
            kind = options.kinds[index % len(options.kinds)]
            pair = Pair(folder, f"{kind}-{index}", options)
            harmless.append((kind, pool.submit(check_harmless, pair, kind)))
        for index, first in enumerate(range(0, options.patches, PATCHES_PER_BUILD)):
            kind = None if index % 2 else KINDS[index // 2 % len(KINDS)]
            pair = Pair(folder, f"patches-{index}", options)
            count = min(PATCHES_PER_BUILD, options.patches - first)
            patches.append(pool.submit(check_patches, pair, count, kind))
        false = [line for _, job in harmless for line in job.result()]
        hidden = [line for job in patches for line in job.result()]
    for line in false:
        print("false change:", line)
    for line in hidden:
        print("hidden patch:", line)
    right = Counter(kind for kind, job in harmless if not job.result())
    for kind, count in Counter(kind for kind, _ in harmless).items():
        print(f"{kind}: {right[kind]} of {count}")
    print(f"harmless pairs without a change: {right.total()} of {options.pairs}")
    print(f"patches reported: {options.patches - len(hidden)} of {options.patches}")
    return bool(hidden) or right.total() < 0.95 * options.pairs


if __name__ == "__main__":
    sys.exit(main())

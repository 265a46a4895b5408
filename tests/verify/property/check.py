"""Converts seeded kernels, and has `resass verify` judge them on seeded masks, data and shapes.

It needs Triton's Python, `resass` on the PATH and this project's package. The exit code is 1 if a
conversion fails, and each failure is printed with the command that repeats it.
"""

import argparse
import random
import shlex
import subprocess
import sys
from pathlib import Path

from data import PATTERNS
from subjects import Decks, Flash, Triton

DECLINED = 3


def run(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def check(options, decks, index):
    folder = options.folder / f"{options.seed}-{index}"
    (folder / "cases").mkdir(parents=True, exist_ok=True)
    original, converted = folder / "original.cubin", folder / "converted.cubin"
    subject = Flash(decks, original, options.flash) if index % 3 == 2 else Triton(decks, original)
    for pattern in PATTERNS:
        subject.write_case(folder / "cases", pattern)
    print(f"{folder}: {subject.label}", flush=True)
    done = run(options.converter, "convert", original, *subject.choice, "-o", converted)
    if done.returncode:
        print(done.stdout)
        return "declined" if done.returncode == DECLINED else "failed"
    command = ["resass", "verify", original, converted, "--case", folder / "cases"]
    command += ["--schedules", "1", "--seed", str(options.seed)]
    done = run(*command)
    if done.returncode:
        print(f"{shlex.join(map(str, command))}\n{done.stdout}")
    return "failed" if done.returncode else "passed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flash", help="flash-attn's library")
    parser.add_argument("folder", type=Path, help="for the kernels and their cases")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=int, default=6, help="kernels; each third is flash-attn's")
    parser.add_argument("--converter", default="resass", help="another build, for `convert` only")
    options = parser.parse_args()
    decks = Decks(random.Random(options.seed))
    verdicts = [check(options, decks, index) for index in range(options.size)]
    print(", ".join(f"{verdicts.count(each)} {each}" for each in ("passed", "failed", "declined")))
    return "failed" in verdicts or "passed" not in verdicts


if __name__ == "__main__":
    sys.exit(main())

"""Checks a folder of converted matrix products on a Hopper GPU: check.py FOLDER.

Each NAME.cubin has the NAME.about.json and NAME.sm_90 that Inputs/product_set.py or
Inputs/weighted_set.py wrote for its original. PYTHONPATH needs python, tests/family and
tests/products. The exit code is 1 if a launch is wrong or refused, or a time misses its floor.
"""

import argparse
import fnmatch
import functools
import json
import random
import sys
from pathlib import Path

import results
import timing
import torch
from judge import Original
from problem import Product
from resass import runtime
from weighted import Weighted


def load(folder, name):
    about = json.loads((folder / f"{name}.about.json").read_text())
    original = Original(folder / about["original"], about["symbol"])
    kind = Weighted if "WEIGHT" in about["settings"] else Product
    return kind, about, runtime.Kernel(folder / f"{name}.cubin"), original


def check(options, name):
    torch.manual_seed(options.seed)
    chooser = random.Random(f"{name} {options.seed}")
    try:
        report = results.check_conversion(*load(options.folder, name), chooser)
    except (RuntimeError, OSError) as error:
        report = results.Report(faults=[str(error).split("\n")[0]])
    for word, lines in (("FAIL", report.faults), ("REFUSED", report.refusals)):
        more = [f"and {len(lines) - 4} more"] if len(lines) > 4 else []
        for line in lines[:4] + more:
            print(f"{word} {name}: {line}", flush=True)
    if not report.faults and not report.refusals:
        print(f"pass {name}: {report.runs} runs", flush=True)
    return report


def context_works():
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def check_all(options, names):
    reports = []
    for name in names:
        reports.append(check(options, name))
        if not context_works():
            print(f"{name} broke the context. Not checked:", *names[len(reports) :])
            break
    failed = sum(bool(report.faults) for report in reports)
    refused = sum(bool(report.refusals) and not report.faults for report in reports)
    passed, runs = len(reports) - failed - refused, sum(report.runs for report in reports)
    print(
        f"{passed} conversions pass, {failed} fail and {refused} refuse launches, in {runs} runs."
    )
    print(f"Worst error {max(report.ratio for report in reports):.3f} x the original's.")
    return passed == len(names)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of names")
    parser.add_argument("--speed", action="store_true", help="time the conversions instead")
    parser.add_argument("--each-entry", action="store_true", help="with --speed, time them all")
    parser.add_argument("--seed", type=int, default=0, help="of the shapes and the data")
    options = parser.parse_args()
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        print("skipped: no Hopper GPU was found")
        return 77

    names = sorted(path.name.split(".")[0] for path in options.folder.glob("*.cubin.launch.json"))
    names = [name for name in names if any(fnmatch.fnmatch(name, each) for each in options.only)]
    if not names:
        parser.error("no conversion matches")
    print(torch.cuda.get_device_name())
    torch.zeros(1, device="cuda")  # This makes the context.
    if options.speed:
        return not timing.check(names, functools.partial(load, options.folder), options.each_entry)
    return not check_all(options, names)


if __name__ == "__main__":
    sys.exit(main())

"""Checks a folder of converted matrix products on a Hopper GPU: check.py FOLDER.

Each NAME.cubin has the NAME.about.json and NAME.sm_90 that Inputs/product_set.py or
Inputs/weighted_set.py wrote for its original. PYTHONPATH needs python, tests/family and
tests/products. The exit code is 1 if a launch is wrong or refused, or a time misses its floor.
"""

import argparse
import functools
import json
import sys
from pathlib import Path

import results
import timing
import torch
from folder import check_each, names_in
from judge import Original
from problem import Product
from resass import runtime
from weighted import Weighted


def load(folder, name):
    about = json.loads((folder / f"{name}.about.json").read_text())
    original = Original(folder / about["original"], about["symbol"])
    kind = Weighted if "WEIGHT" in about["settings"] else Product
    return kind, about, runtime.Kernel(folder / f"{name}.cubin"), original


def check_all(options, names):
    def check(name, chooser):
        return results.check_conversion(*load(options.folder, name), chooser)

    reports, _ = check_each(names, options.seed, check)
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

    names = names_in(options.folder, options.only)
    if not names:
        parser.error("no conversion matches")
    print(torch.cuda.get_device_name())
    torch.zeros(1, device="cuda")  # This makes the context.
    if options.speed:
        return not timing.check(names, functools.partial(load, options.folder), options.each_entry)
    return not check_all(options, names)


if __name__ == "__main__":
    sys.exit(main())

"""Checks a folder of converted matrix products on a Hopper GPU: check.py FOLDER.

Each NAME.cubin has the NAME.about.json and NAME.sm_90 that Inputs/product_set.py or
Inputs/weighted_set.py wrote for its original. PYTHONPATH needs python, tests/family and
tests/products. The exit code is 1 if a launch is wrong or refused, or a time misses its floor.
"""

import functools
import json
import sys

import results
import timing
from command_line import begin, parser_of
from folder import check_each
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
    parser = parser_of(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the shapes and the data")
    options, names = begin(parser)
    if options.speed:
        return not timing.check(names, functools.partial(load, options.folder), options.each_entry)
    return not check_all(options, names)


if __name__ == "__main__":
    sys.exit(main())

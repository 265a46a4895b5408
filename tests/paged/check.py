"""Checks a folder of converted paged attention on a Hopper GPU: check.py FOLDER.

scripts/survey-paged and `scripts/survey-family --splitkv` write such folders. PYTHONPATH needs
python, tests/family and tests/products. The exit code is 1 if a launch is wrong or refused, or a
time misses its floor.
"""

import argparse
import fnmatch
import functools
import json
import random
import sys
from pathlib import Path

import flash_calls
import rule
import speedups
import torch
from flash_serving import FlashServing
from judge import Original
from resass import runtime
from results import Report
from triton_serving import TritonServing


def read_about(folder, name):
    return json.loads((folder / f"{name}.about.json").read_text())


def appends(about):
    return "settings" not in about and flash_calls.Instance.from_symbol(about["symbol"]).append


def load(folder, name):
    """The last of the four gives any kernel of the original's file, by its symbol."""
    about = read_about(folder, name)
    original = functools.cache(functools.partial(Original, folder / about["original"]))
    kind = TritonServing if "settings" in about else FlashServing
    return kind, about, runtime.Kernel(folder / f"{name}.cubin"), original


def check(options, name):
    torch.manual_seed(options.seed)
    chooser = random.Random(f"{name} {options.seed}")
    try:
        report = rule.check_conversion(load(options.folder, name), chooser)
    except (RuntimeError, OSError) as error:
        report = Report(faults=[str(error).split("\n")[0]])
    for word, lines in (("FAIL", report.faults), ("REFUSED", report.refusals)):
        more = [f"and {len(lines) - 4} more"] if len(lines) > 4 else []
        for line in lines[:4] + more:
            print(f"{word} {name}: {line}", flush=True)
    if not report.faults and not report.refusals:
        print(f"pass {name}: {report.runs} runs", flush=True)
    return report


def check_all(options, names):
    reports = []
    for name in names:
        reports.append(check(options, name))
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            print(f"{name} broke the context. Not checked:", *names[len(reports) :])
            return False
    passed = sum(not report.faults and not report.refusals for report in reports)
    runs = sum(report.runs for report in reports)
    ratio, logsum = max(each.ratio for each in reports), max(each.logsum for each in reports)
    print(f"{passed} of {len(names)} conversions pass, in {runs} runs.")
    print(f"Worst error {ratio:.3f} x the original's; log-sum-exp within {logsum:.1e}.")
    return passed == len(names)


def main():
    titles = list(speedups.FLOORS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of names")
    parser.add_argument("--speed", action="store_true", help="time the conversions instead")
    parser.add_argument("--work", nargs="+", default=titles, choices=titles, help="what to time")
    parser.add_argument("--each-entry", action="store_true", help="with --speed, time them all")
    parser.add_argument("--seed", type=int, default=0, help="of the batches and the data")
    options = parser.parse_args()
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        print("skipped: no Hopper GPU was found")
        return 77

    names = sorted(path.name.split(".")[0] for path in options.folder.glob("*.cubin.launch.json"))
    names = [name for name in names if any(fnmatch.fnmatch(name, each) for each in options.only)]
    if left_out := [name for name in names if appends(read_about(options.folder, name))]:
        print("Not checked, because they append keys:", *left_out)
    names = [name for name in names if name not in left_out]
    if not names:
        parser.error("no conversion matches")
    print(torch.cuda.get_device_name())
    torch.zeros(1, device="cuda")  # This makes the context.
    if options.speed:
        loader = functools.partial(load, options.folder)
        return not speedups.check(names, loader, options.each_entry, options.work)
    return not check_all(options, names)


if __name__ == "__main__":
    sys.exit(main())

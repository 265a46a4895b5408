"""Goes through a folder of conversions on the GPU."""

import argparse
import fnmatch
import random
import sys
from pathlib import Path

import torch
from results import Report


def parser_of(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of names")
    parser.add_argument("--speed", action="store_true", help="time the conversions instead")
    parser.add_argument("--each-entry", action="store_true", help="with --speed, time them all")
    return parser


def begin(parser):
    """The options, and the names that they choose. Exits with 77 without a Hopper GPU."""
    options = parser.parse_args()
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        print("skipped: no Hopper GPU was found")
        sys.exit(77)
    names = sorted(path.name.split(".")[0] for path in options.folder.glob("*.cubin.launch.json"))
    names = [name for name in names if any(fnmatch.fnmatch(name, each) for each in options.only)]
    if not names:
        parser.error("no conversion matches")
    print(torch.cuda.get_device_name())
    torch.zeros(1, device="cuda")  # This makes the context.
    return options, names


def check_one(name, seed, check):
    torch.manual_seed(seed)
    try:
        report = check(name, random.Random(f"{name} {seed}"))
    except (RuntimeError, OSError) as error:
        report = Report(faults=[str(error).split("\n")[0]])
    for word, lines in (("FAIL", report.faults), ("REFUSED", report.refusals)):
        more = [f"and {len(lines) - 4} more"] if len(lines) > 4 else []
        for line in lines[:4] + more:
            print(f"{word} {name}: {line}", flush=True)
    if not report.faults and not report.refusals:
        print(f"pass {name}: {report.runs} runs", flush=True)
    return report


def check_each(names, seed, check):
    """The reports of `check(name, chooser)`, and whether the context still works after them."""
    reports = []
    for name in names:
        reports.append(check_one(name, seed, check))
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            print(f"{name} broke the context. Not checked:", *names[len(reports) :])
            return reports, False
    return reports, True

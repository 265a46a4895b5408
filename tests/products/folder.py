"""Goes through a folder of conversions on the GPU."""

import random

import torch
from results import Report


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

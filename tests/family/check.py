"""Checks a folder of conversions on a Hopper GPU: check.py FOLDER. See docs/reference/family.md.

Each NAME.cubin has a NAME.about.json that names the sm_90 build of its original.
"""

import collections
import functools
import json
import multiprocessing
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import awkward
import dropout
import flash_cases
import grids
import speed
import stand_in
import torch
import triton_launches
from command_line import begin, parser_of
from judge import Original, check_entries, launchers
from resass import runtime


def read_about(folder, name):
    return json.loads((folder / f"{name}.about.json").read_text())


def load(folder, name):
    torch.zeros(1, device="cuda")  # This makes the context.
    about = read_about(folder, name)
    return runtime.Kernel(folder / f"{name}.cubin"), Original(
        folder / about["original"], about["symbol"]
    )


def check_conversion(options, name):
    torch.manual_seed(options.seed)
    about, chooser = read_about(options.folder, name), random.Random(f"{name} {options.seed}")
    kernels = load(options.folder, name)
    if "settings" in about:
        cases = triton_launches.draw_cases(name, about, len(options.kinds))
        found = stand_in.check(*kernels, lambda _: triton_launches.Case(about, chooser), chooser)
    else:
        cases = flash_cases.draw_cases(name, options.kinds)
        instance = flash_cases.Instance.from_label(name)
        draw = functools.partial(flash_cases.draw_hard_case, instance, chooser=chooser)
        found = stand_in.check(*kernels, draw, chooser, flash_cases.draw_parts(instance, chooser))
        if instance.dropout:
            case = flash_cases.Case(instance, flash_cases.draw_shape(instance, "", chooser), "")
            runs = launchers(*kernels)
            if dropout.masks_differ(case, case.v, lambda launch: case.run(launch).output, runs):
                found.faults.append(f"{case}: other weights are dropped")
    verdict = check_entries(*kernels, cases)
    verdict["faults"] += found.faults
    verdict["runs"] += found.runs
    return verdict | {"hard": found.ratio, "rows": found.rows}


def check(options, name):
    try:
        verdict = check_conversion(options, name)
    except RuntimeError as error:
        verdict = collections.defaultdict(int, faults=[str(error).split("\n")[0]])
    for fault in verdict["faults"][:4]:
        print(f"FAIL {name}: {fault}", flush=True)
    return verdict


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--kinds", nargs="+", default=flash_cases.KINDS, choices=flash_cases.KINDS)
    parser.add_argument("--jobs", type=int, default=1, help="each takes about 6 GB of the GPU")
    parser.add_argument("--awkward", action="store_true", help="time awkward shapes instead")
    parser.add_argument("--against", type=Path, help="time the grids beside this folder instead")
    parser.add_argument("--seed", type=int, default=0, help="of the data, and the hard cases")
    options, names = begin(parser)
    if options.speed and "settings" in read_about(options.folder, names[0]):
        abouts = {name: read_about(options.folder, name) for name in names}
        speed.print_triton(abouts, functools.partial(load, options.folder))
        return 0
    if options.speed and flash_cases.Instance.from_label(names[0]).dropout:
        return not speed.print_dropout(
            names, functools.partial(load, options.folder), options.each_entry
        )
    if options.speed:
        speed.print_table(functools.partial(load, options.folder))
        return 0
    if options.against:
        grids.compare(
            *(functools.partial(load, each) for each in (options.folder, options.against))
        )
        return 0
    if options.awkward:
        return not awkward.check(functools.partial(load, options.folder), options.each_entry)

    if options.jobs == 1:
        verdicts = [check(options, name) for name in names]
    else:
        with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
            verdicts = list(pool.map(functools.partial(check, options), names))
    failed = sum(bool(verdict["faults"]) for verdict in verdicts)
    runs, rows = (sum(verdict[key] for verdict in verdicts) for key in ("runs", "rows"))
    ratio, logsum, hard = (
        max(each[key] for each in verdicts) for key in ("ratio", "logsum", "hard")
    )
    print(f"{len(names) - failed} conversions pass and {failed} fail, in {runs} runs.")
    print(f"Worst error {ratio:.3f} x the original's; log-sum-exp within {logsum:.1e}.")
    print(f"On hard data {hard:.3f} x. {rows} rows were compared bit for bit between launches.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())

"""Checks `resass recompile` on a set of kernels. See docs/design/recompile-check.md."""

import argparse
import fnmatch
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import flash
import ours
import vllm
from library import check_library
from sample import LIBRARIES, check_sample
from workshop import BUILDS, HERE, Workshop, fail, run

SKIPPED = 77
# Of the native build's speed, as a geometric mean.
SPEED_FLOOR = 0.97
# What another order of a product's sums may change.
ROUNDING = {"f32": 2**-10, "f16": 2**-8, "bf16": 2**-5}


def chosen_launches(workshop, options, small):
    launches = [launch for group in (ours, vllm, flash) for launch in group.launches(small)]
    for pattern in options.only:
        if not any(fnmatch.fnmatchcase(launch.name, pattern) for launch in launches):
            fail(f"'{pattern}' matches none of: {' '.join(launch.name for launch in launches)}")
    patterns = options.only or ["*"]
    named = [each for each in launches if any(fnmatch.fnmatchcase(each.name, p) for p in patterns)]
    return [each for each in named if workshop.has(each)]


def write_case(workshop, launch, folder):
    path = workshop.path(folder, f"{launch.name}.json")
    case = launch.case(workshop.original(launch)[1])
    if workshop.reorders_products(launch):
        for buffer in case["buffers"]:
            if buffer.get("role") == "output" and buffer["type"] in ROUNDING:
                unit = ROUNDING[buffer["type"]]
                buffer["tolerance"] = {"absolute": unit, "relative": unit}
    path.write_text(json.dumps(case, indent=1))
    return path


def recompiled(workshop, launch):
    """Its cubin, made again if resass or the input has changed. None after a reported failure."""
    original, symbol = workshop.original(launch)
    cubin = workshop.path("recompiled", f"{launch.name}.cubin")
    stamp, inputs = (
        cubin.with_suffix(".stamp"),
        f"{workshop.version} {original} {original.stat().st_mtime} {symbol} {workshop.target}",
    )
    if not (cubin.exists() and stamp.exists() and stamp.read_text() == inputs):
        if failure := workshop.recompile(original, symbol, cubin):
            print(f"{launch.name:32} NOT RECOMPILED {failure[1][:600]}", flush=True)
            return None
        stamp.write_text(inputs)
    return cubin


def prepare(workshop, options):
    """Writes the lists `small` and `large` for resass-replay. True if every kernel recompiled."""
    lists, launches = {"small": "", "large": ""}, chosen_launches(workshop, options, small=False)
    count = 0
    for large, small in zip(launches, chosen_launches(workshop, options, small=True), strict=True):
        native, _ = workshop.locate(large, workshop.target)
        cubin = recompiled(workshop, large)
        count += bool(cubin)
        for size, launch in ("small", small), ("large", large):
            paths = [write_case(workshop, launch, size), native, cubin]
            if cubin:
                lists[size] += " ".join(str(p.relative_to(workshop.folder)) for p in paths) + "\n"
    for size, text in lists.items():
        workshop.path(f"{size}.list").write_text(text)
    print(f"{count} of {len(launches)} kernels recompiled, into {workshop.folder}", flush=True)
    return count == len(launches)


def replay(workshop, size, *arguments):
    command = ["resass-replay", "--list", workshop.path(f"{size}.list"), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        lines = [print(line, end="", flush=True) or line for line in process.stdout]
    return process.returncode, "".join(lines)


def check_on_gpu(workshop, options):
    complete = prepare(workshop, options)
    code, text = replay(workshop, "small")
    if code == SKIPPED:
        sys.exit(SKIPPED if complete else 1)
    printed = re.findall("^printed by .*", text, re.MULTILINE)
    prints = "printAndAssert" in text
    if misprinted := prints and (len(printed) != 2 or printed[0] != printed[1]):
        print("FAILED: the two builds of printAndAssert don't print the same line")
    large_code, text = replay(workshop, "large", "--time", "--csv", workshop.path("times.csv"))
    mean = re.search(r"geometric mean (\S+)", text)
    if slow := mean and not options.only and float(mean[1]) < SPEED_FLOOR:
        print(f"FAILED: the geometric mean is below {SPEED_FLOOR}")
    return complete and code == large_code == 0 and not misprinted and not slow


def check_on_cpu(workshop, options):
    launches, passed = chosen_launches(workshop, options, small=True), 0
    for launch in launches:
        case = write_case(workshop, launch, "small")
        second = (
            workshop.locate(launch, workshop.target)[0]
            if options.native
            else recompiled(workshop, launch)
        )
        if not second:
            continue
        original, _ = workshop.original(launch)
        command = [workshop.resass, "verify", original, second, "--case", case]
        code, text = run(*command, timeout=workshop.timeout)
        print(f"{launch.name:32} {'agrees' if code == 0 else 'FAILED ' + text}", flush=True)
        passed += code == 0
    print(f"{passed} of {len(launches)} kernels agree on the CPU")
    return passed == len(launches)


def parse_arguments():
    build = HERE.parents[2] / "build"
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--work", type=Path, default=build / "recompile", help="folder for files")
    common.add_argument("--inputs", type=Path, default=build / "inputs", help="the corpus's folder")
    common.add_argument("--resass", type=Path, default=shutil.which("resass"), help="the program")
    common.add_argument("--source", default="sm_80", help="the originals' architecture")
    common.add_argument("--target", default="sm_90", help="the architecture to recompile for")
    common.add_argument("--build", choices=BUILDS, default="plain", help="of our own kernels")
    common.add_argument("--timeout", type=float, default=600, help="seconds for one kernel")
    parser = argparse.ArgumentParser(prog="scripts/check-recompile", description=__doc__)
    modes = parser.add_subparsers(required=True)
    for name, action, summary in [
        ("gpu", check_on_gpu, "compare the set with its native builds, and time it (the default)"),
        ("prepare", prepare, "only write what `gpu` runs, to take it to a GPU host"),
        ("cpu", check_on_cpu, "compare the set with its originals under `resass verify`"),
        ("library", check_library, "port a whole library of the corpus, and measure that"),
        ("sample", check_sample, "recompile a sample of the corpus"),
    ]:
        mode = modes.add_parser(name, parents=[common], help=summary)
        mode.set_defaults(action=action)
        if name == "cpu":
            mode.add_argument("--native", action="store_true", help="check the native builds")
        if name == "library":
            mode.add_argument("library", choices=LIBRARIES)
        elif name != "sample":
            mode.add_argument("--only", nargs="+", default=[], metavar="GLOB", help="of the names")
    mode.add_argument("--count", type=int, default=300)
    mode.add_argument("--seed", type=int, default=1)
    mode.add_argument("--keep-passed", action="store_true", help="trust earlier builds' successes")
    words = sys.argv[1:]
    named = words and (not words[0].startswith("-") or words[0] in ("-h", "--help"))
    options = parser.parse_args(words if named else ["gpu", *words])
    if not options.resass or not options.resass.is_file():
        parser.error("resass was not found")
    if getattr(options, "count", 1) < 1:
        parser.error("--count must be at least 1")
    return options


if __name__ == "__main__":
    arguments = parse_arguments()
    sys.exit(0 if arguments.action(Workshop(arguments), arguments) else 1)

"""Runs resass on one kind of flash-attn's kernels, in a seeded order.

Each result is a file in the given folder. Successes are kept, and the rest are tried again.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

VERSION = 1
# The template's arguments: head size, tile, warps and element type. Its flags follow.
TRAITS = (
    r"I23Flash_[a-z]+_kernel_traitsILi(\d+)ELi(\d+)ELi(\d+)ELi(\d+)E"
    r".*cutlass\d+([a-z0-9]+)_t.*ES3_EE"
)
KINDS = {
    # The first flag is dropout.
    "forward": re.compile("flash_fwd_kernel" + TRAITS + "Lb0E((?:Lb[01]E){7})"),
    "dropout": re.compile("flash_fwd_kernel" + TRAITS + "(Lb1E(?:Lb[01]E){7})"),
    # Causal, local, ALiBi, even lengths, whole head, softcap, split and append.
    "splitkv": re.compile("flash_fwd_splitkv_kernel" + TRAITS + "((?:Lb[01]E){8})"),
    # Dropout, causal, local, ALiBi, even lengths, whole head and softcap.
    "backward": re.compile("loop_seqk_parallel_kernel" + TRAITS + "((?:Lb[01]E){7})"),
}


class Instance(NamedTuple):
    label: str
    image: int
    symbol: str


def list_instances(options: argparse.Namespace, archs: list[str]) -> list[Instance]:
    found = []
    for arch in archs:
        listing = [options.resass, "list", options.library, "--json", "--arch", arch]
        for kernel in json.loads(subprocess.check_output(listing))["kernels"]:
            if match := KINDS[options.kind].search(kernel["name"]):
                *sizes, element, flags = match.groups()
                # Backward instances also differ in how they use shared memory.
                if options.kind == "backward":
                    flags = "".join(re.findall("Lb[01]E", kernel["name"]))
                label = "-".join([arch, "x".join(sizes), element, re.sub(r"\D", "", flags)])
                found.append(Instance(label, kernel["image"], kernel["name"]))
    random.Random(0).shuffle(found)
    return found


def describe_original(options: argparse.Namespace, instance: Instance) -> None:
    """For the checks on a GPU: the image with the kernel's sm_90 build, which many share."""
    image = options.hopper_images[instance.symbol]
    original = options.folder / f"image-{image}.sm_90"
    if not original.exists():
        extract = [options.resass, "extract", options.library, "--image", str(image)]
        subprocess.check_call([*extract, "--kernel", instance.symbol, "-o", original])
    about: dict[str, Any] = {"original": original.name, "symbol": instance.symbol}
    if traits := re.search("23Flash_bwd_kernel_traits.*?cutlass", instance.symbol):
        listing = subprocess.check_output([options.resass, "list", original, "--json"])
        names = [kernel["name"] for kernel in json.loads(listing)["kernels"]]
        about["neighbours"] = [
            next(name for name in names if kernel + traits[0] in name)
            for kernel in ("dot_do_o_kernelILb1E", "convert_dq_kernelI")
        ]
    (options.folder / f"{instance.label}.about.json").write_text(json.dumps(about))


def attempt(options: argparse.Namespace, instance: Instance) -> dict[str, Any]:
    action = "explain" if options.recover_only else "convert"
    record = options.folder / f"{instance.label}.{action}.json"
    if record.exists():
        known: dict[str, Any] = json.loads(record.read_text())
        if known["version"] == VERSION and known["outcome"] == "done":
            return known
    command = [options.resass, action, options.library, "--image", str(instance.image)]
    command += ["--kernel", instance.symbol]
    if options.recover_only:
        command += ["--emit", "mlir"]
    else:
        command += ["-o", options.folder / f"{instance.label}.cubin"]
    printed = options.folder / f"{instance.label}.mlir" if options.recover_only else os.devnull
    with (
        open(printed, "wb") as output,
        subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE) as process,
    ):
        message = process.stderr.read().decode() if process.stderr else ""
        _, status, usage = os.wait4(process.pid, 0)
    cause = re.search(r"declined \[(.*?)\]", message)
    result = {
        "version": VERSION,
        "outcome": "done" if status == 0 else f"declined: {cause[1]}" if cause else "failed",
        "message": message,
        "seconds": round(usage.ru_utime + usage.ru_stime, 1),
    }
    if not options.recover_only:
        describe_original(options, instance)
    record.with_suffix(".new").write_text(json.dumps(result))
    record.with_suffix(".new").replace(record)
    print(instance.label, result["outcome"], f"{result['seconds']} s", flush=True)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("resass")
    parser.add_argument("library")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--arch", action="append", help="sm_90 by default; may be repeated")
    for kind in KINDS:
        parser.add_argument(f"--{kind}", action="store_const", dest="kind", const=kind)
    parser.set_defaults(kind="forward")
    parser.add_argument("--only", type=re.compile, default="", help="found in the labels to take")
    parser.add_argument("--sample", type=int, help="only this many instances")
    parser.add_argument("--recover-only", action="store_true")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    options.hopper_images = {one.symbol: one.image for one in list_instances(options, ["sm_90"])}
    instances = list_instances(options, options.arch or ["sm_90"])
    instances = [one for one in instances if options.only.search(one.label)][: options.sample]
    if not instances:
        parser.error("no instance matches")
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda one: attempt(options, one), instances))
    outcomes = Counter(result["outcome"] for result in results)
    for outcome, count in outcomes.most_common():
        print(f"{count:5}  {outcome}")
    if seconds := [result["seconds"] for result in results]:
        print(f"CPU seconds: median {statistics.median(seconds):.1f}, most {max(seconds)}")
    return 0 if set(outcomes) == {"done"} else 1


if __name__ == "__main__":
    sys.exit(main())

"""Ports all that a library of the corpus has for one architecture, and measures that."""

import resource
import subprocess
import time
from pathlib import Path

from sample import REQUIRED_SHARE
from workshop import require


def write_modules(workshop, library):
    """The library's images of the source architecture, each as a module with no other code."""
    modules = workshop.path(f"{library}.{workshop.source}.fatbin")
    cubin, fatbin = workshop.path("module.cubin"), workshop.path("module.fatbin")
    entry = f"--image3=kind=elf,sm={workshop.source.removeprefix('sm_')},file={cubin}"
    with modules.open("wb") as file:
        for image in sorted({each["image"] for each in workshop.kernels(library, workshop.source)}):
            require(
                workshop.resass, "extract", workshop.library(library), "--image", image, "-o", cubin
            )
            require("fatbinary", "--create", fatbin, entry)
            file.write(fatbin.read_bytes())
    return modules


def resident_bytes(process):
    """Of the process and all below it. Shared pages are counted once."""
    try:
        rollup = Path(f"/proc/{process}/smaps_rollup").read_text().split()
        lists = [each.read_text() for each in Path(f"/proc/{process}/task").glob("*/children")]
        own = 1024 * int(rollup[rollup.index("Pss:") + 1])
    except (OSError, ValueError):  # It has ended.
        return 0
    return own + sum(map(resident_bytes, " ".join(lists).split()))


def check_library(workshop, options):
    modules = write_modules(workshop, options.library)
    report = workshop.path(f"{options.library}.{workshop.target}.txt")
    command = [workshop.resass, "port", modules, "--target", workshop.target]
    command += ["-o", report.with_suffix(".fatbin")]
    start, peak = time.monotonic(), 0
    with report.open("w") as output, subprocess.Popen(command, stdout=output) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(1)
    usage, text = resource.getrusage(resource.RUSAGE_CHILDREN), report.read_text()
    minutes, processor = (time.monotonic() - start) / 60, (usage.ru_utime + usage.ru_stime) / 60
    print(text, f"{minutes:.1f} minutes, {processor:.1f} of processor time, {peak / 1e9:.1f} GB")
    ported = sum(int(line.split()[0]) for line in text.splitlines() if line.endswith("  ported"))
    return ported >= REQUIRED_SHARE * len(workshop.kernels(options.library, workshop.source))

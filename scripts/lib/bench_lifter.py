"""The measurements of scripts/bench-lifter: bench_lifter.py LIBRARY KERNEL."""

import os
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

RUNS = 3
INSTRUCTION_BYTES = 16


@dataclass
class Cost:
    """The least processor time of a few runs, which other load disturbs less than wall time."""

    seconds: float
    megabytes: float


def measure(label: str, *command: str | Path) -> Cost:
    costs = []
    for _ in range(RUNS):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command[0]} failed")
        costs.append(Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    best = min(costs, key=lambda cost: cost.seconds)
    print(f"{label:<52}{best.seconds:8.3f} s{best.megabytes:7.0f} MB", flush=True)
    return best


def repeat_kernel(image: Path, kernel: str, times: int, result: Path) -> None:
    """Branches are relative, so copies of the code up to its last EXIT make one long function."""
    listing = subprocess.check_output(["resass", "disasm", image, "-k", kernel], text=True)
    header, *lines = listing.splitlines()
    title = f".text.{header.split()[-1]}\0".encode()
    body = INSTRUCTION_BYTES * max(i for i, line in enumerate(lines) if "*/ EXIT" in line)
    data = bytearray(image.read_bytes())
    (table,) = struct.unpack_from("<Q", data, 40)
    count, names_index = struct.unpack_from("<HH", data, 60)
    (names,) = struct.unpack_from("<Q", data, table + 64 * names_index + 24)
    for entry in range(table, table + 64 * count, 64):
        name, offset, size = struct.unpack_from("<I20xQQ", data, entry)
        if data.startswith(title, names + name):
            code = data[offset : offset + body] * (times - 1) + data[offset : offset + size]
            struct.pack_into("<QQ", data, entry + 24, len(data), len(code))
            data += code
    result.write_bytes(data)


def measure_lengths(image: Path, kernel: str, folder: Path) -> dict[str, list[Cost]]:
    cubin, text = folder / "long.cubin", folder / "long.mlir"
    costs: dict[str, list[Cost]] = {"lift": [], "assemble": []}
    for times in (1, 10, 100):
        repeat_kernel(image, kernel, times, cubin)
        for name, arguments in (
            ("lift", (cubin, "-k", kernel, "-o", text)),
            ("assemble", (text, "-o", folder / "again.cubin")),
        ):
            label = f"resass {name}, the kernel {times} times as long"
            costs[name].append(measure(label, "resass", name, *arguments))
    return costs


def is_linear(costs: list[Cost]) -> bool:
    """Each tenfold length may cost 15 times as much: larger data fits the caches worse."""
    return all(
        large.seconds < 15 * small.seconds and large.megabytes < 15 * small.megabytes
        for small, large in zip(costs, costs[1:], strict=False)
    )


def main(library: str, kernel: str, folder: Path) -> bool:
    image, text = folder / "image.cubin", folder / "image.mlir"
    select = measure(
        "resass extract, one kernel of the library",
        *("resass", "extract", library, "-k", kernel, "-o", image),
    )
    vendor = measure("nvdisasm, its image", "nvdisasm", image)
    measure("cuobjdump -sass", "cuobjdump", "-sass", image)
    disasm = measure("resass disasm", "resass", "disasm", image)
    lift = measure("resass lift", "resass", "lift", image, "-o", text)
    measure("resass assemble", "resass", "assemble", text, "-o", folder / "again.cubin")
    lengths = measure_lengths(image, kernel, folder)

    speedup = vendor.seconds / disasm.seconds
    floors = {
        f"disasm is 25 times as fast as nvdisasm ({speedup:.1f})": speedup >= 25,
        "lift is no slower than nvdisasm": lift.seconds <= vendor.seconds,
        "selecting takes under 1 s and 300 MB": select.seconds < 1 and select.megabytes < 300,
        "time and memory are linear in a function's length": all(map(is_linear, lengths.values())),
    }
    for floor, met in floors.items():
        print(f"{'met' if met else 'MISSED':<8}{floor}")
    return all(floors.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(sys.argv[1], sys.argv[2], Path(scratch)) else 1)

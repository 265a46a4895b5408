"""Runs a command several times, prints its time and memory, and fails if they reach the limits."""

import argparse
import resource
import statistics
import subprocess
import sys
import time


def elapsed(command: list[str]) -> float:
    start = time.monotonic()
    if code := subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode:
        sys.exit(f"{command[0]} failed with exit code {code}")
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, required=True, help="limit on the median")
    parser.add_argument("--megabytes", type=float, required=True, help="limit on the peak")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()

    seconds = statistics.median(elapsed(arguments.command) for _ in range(arguments.runs))
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    processor = (usage.ru_utime + usage.ru_stime) / arguments.runs
    megabytes = usage.ru_maxrss * 1024 / 1e6
    print(
        f"{seconds:.1f} s (median of {arguments.runs}), {processor:.1f} s of processor time, "
        f"{megabytes:.0f} MB in the largest process"
    )
    if seconds >= arguments.seconds or megabytes >= arguments.megabytes:
        sys.exit(f"over the limit of {arguments.seconds:g} s and {arguments.megabytes:g} MB")


if __name__ == "__main__":
    main()

"""Writes the figures of examples/*/results between the markers in the README and the docs.

With --check it only says whether they are current.
"""

import csv
import json
import re
import statistics
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)
STUDIES = ("short-grid", "long-grid", "bf16", "strict", "uneven")
NAMES = {"original": "the original", "cudnn": "cuDNN", "fa3": "FlashAttention-3"}


def summary_of(study: str) -> Json:
    summary: Json = json.loads((ROOT / f"examples/{study}/results/summary.json").read_bytes())
    return summary


def paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False) + "\n"


def table(heading: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |\n" for row in (heading, *rows)]
    return "".join([lines[0], "|---" * len(heading) + "|\n", *lines[1:]])


def find(summary: Json, mode: str, against: str) -> Json:
    wanted = {"mode": mode, "contender": "converted", "against": against}
    found: Json = next(each for each in summary["comparisons"] if wanted.items() <= each.items())
    return found


def headline(short: Json, long: Json) -> str:
    figures = [
        f"{find(summary, 'graph', against)['geomean']:.2f}"
        for summary in (short, long)
        for against in ("original", "cudnn")
    ]
    return paragraph(
        f"On an {short['hosts'][0]['gpu']}, converted FlashAttention-2 kernels run {figures[0]} "
        f"times as fast as their originals and {figures[1]} times as fast as cuDNN on the short "
        f"grid, which is plotted below. On the long grid the figures are {figures[2]} and "
        f"{figures[3]}. These are geometric means of graph launches in fp16."
    )


def geometric_mean(each: Json) -> str:
    rest, count = each["geomean_without_host_bound"], each["cells"] - each["host_bound"]
    aside = f" ({rest:.2f} on {count})" if each["host_bound"] and rest else ""
    return f"{each['geomean']:.2f}{aside}"


def speedups(study: str) -> Iterator[list[str]]:
    pairs = {
        (each["grid"], each["mode"], each["against"]): each
        for each in summary_of(study)["comparisons"]
        if each["contender"] not in NAMES and each["mode"] != "both"
    }
    for grid, mode in dict.fromkeys(key[:2] for key in pairs):
        original, cudnn = pairs[grid, mode, "original"], pairs[grid, mode, "cudnn"]
        yield [
            *(f"[{study}](../examples/{study})", grid, mode),
            *(geometric_mean(original), f"{original['worst'][0]['speedup']:.2f}"),
            *(geometric_mean(cudnn), f"{cudnn['worst'][0]['speedup']:.2f}"),
            f"{cudnn['slower']} of {cudnn['cells']}",
        ]


def host_costs(study: str) -> str:
    """Of the cells with many launches in a sample, in which the first one's cost is lost."""
    with (ROOT / f"examples/{study}/results/timings.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["host_us"] and int(row["launches"]) > 9]
    costs = (
        statistics.median(float(row["host_us"]) for row in rows if row["contender"] == name)
        for name in ("original", "converted", "cudnn")
    )
    return paragraph(
        "Enqueueing a launch from Python takes the host {:.1f} microseconds for the original, "
        "{:.1f} for the conversion and {:.1f} for cuDNN (medians of the short grid's cells with "
        "at least ten launches in a sample).".format(*costs)
    )


def conditions(summary: Json) -> list[str]:
    host, ours = summary["hosts"][0], summary["contenders"]["converted"]
    gates = [f"{name} {gate['status']}" for name, gate in summary["gates"].items()]
    passed = all(gate["status"] == "passed" for gate in summary["gates"].values())
    return [
        f"{host['gpu']}, driver {host['driver']}",
        f"PyTorch {host['torch']}, cuDNN {host['peers']['cudnn']}",
        host["peers"]["fa3"] or "absent",
        "{min} to {max}".format_map(summary["clocks"]["sm_mhz"]),
        f"{ours['highest_tflops']:.0f}",
        f"{ours['median_spread']:.1%} and {ours['largest_spread']:.1%}",
        "all passed" if passed else ", ".join(gates),
    ]


def details(short: Json, long: Json) -> str:
    heading = ["study", "grid", "launches", "against the original", "worst"]
    heading += ["against cuDNN", "worst", "slower than cuDNN in"]
    rows = [row for study in STUDIES for row in speedups(study)]
    labels = ["GPU", "software", NAMES["fa3"], "SM clock, MHz", "highest TFLOP/s"]
    labels += ["median and largest spread", "gates"]
    facts = [list(row) for row in zip(labels, conditions(short), conditions(long), strict=True)]
    parts = (table(heading, rows), host_costs("short-grid"), table(["", *STUDIES[:2]], facts))
    return "\n".join(["", *parts, ""])


def main() -> int:
    short, long = map(summary_of, STUDIES[:2])
    for name, write in (("README.md", headline), ("docs/results.md", details)):
        old = (ROOT / name).read_text()
        before, after = BLOCK.split(old)
        new = before + write(short, long) + after
        if "--check" not in sys.argv:
            (ROOT / name).write_text(new)
        elif new != old:
            print(f"{name} doesn't have the examples' figures. Run scripts/lib/figures.py.")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

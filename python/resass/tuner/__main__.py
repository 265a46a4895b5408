"""Finds the entry points that `resass convert` builds. See docs/reference/tuning.md."""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from resass import runtime
from resass.study.errors import Declined, StudyError
from resass.study.files import json_text, write_whole
from resass.study.flash import Traits
from resass.tuner.candidates import CANDIDATES, candidates_for
from resass.tuner.fit import best_step, choose, fit_costs
from resass.tuner.shapes import draw_shapes

VERSION = 1


def prepare(options: argparse.Namespace) -> None:
    options.folder.mkdir(parents=True, exist_ok=True)
    for size in options.head_size or CANDIDATES:
        for mask in ("plain", "causal"):
            symbol = Traits.dispatched("fp16", size, mask == "causal", 128, 128).symbol()
            command = [options.resass, "convert", options.library, "--kernel", symbol]
            command += ["--entries", ",".join(candidates_for(size))]
            if subprocess.call([*command, "-o", options.folder / f"d{size}-{mask}.cubin"]):
                raise StudyError(f"the candidates for head size {size} could not be built")
    # With these the folder is all that the GPU host needs, besides PyTorch and OpenSSL.
    package = Path(runtime.__file__).parent
    leftovers = shutil.ignore_patterns("__pycache__")
    shutil.copytree(package, options.folder / package.name, ignore=leftovers, dirs_exist_ok=True)
    shutil.copy(runtime.library_path(), options.folder)


def time(options: argparse.Namespace) -> None:
    try:
        import torch

        from resass.tuner.timing import time_entries
    except ImportError as error:
        raise Declined(f"timing needs PyTorch: {error}") from None
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        raise Declined("timing needs a Hopper GPU")
    gpu = torch.cuda.get_device_properties()
    for cubin in sorted(options.folder.glob("d*-*.cubin")):
        size, uneven = int(cubin.stem[1:].split("-")[0]), cubin.stem.endswith("causal")
        shapes = draw_shapes(size, uneven)
        record = {"format": "resass-tuning-times", "version": VERSION, "gpu": gpu.name}
        record |= {"blocks": gpu.multi_processor_count, "head_size": size, "uneven": uneven}
        record |= {"shapes": shapes, "microseconds": time_entries(cubin, shapes)}
        write_whole(cubin.with_suffix(".times.json"), json.dumps(record))
        print(f"timed {cubin.stem}", flush=True)


def fit(options: argparse.Namespace) -> None:
    records = {path: json.loads(path.read_text()) for path in options.folder.glob("*.times.json")}
    if not records or any(record.get("version") != VERSION for record in records.values()):
        raise StudyError(f"{options.folder} holds no times of version {VERSION}; run `time` first")
    fitted, choices = {}, {}
    for path, record in records.items():
        own_costs = fit_costs(options.resass, path)
        fitted[record["head_size"], record["uneven"]] = own_costs
        choices[record["head_size"], record["uneven"]] = choose(record["microseconds"], own_costs)
    classes = []
    for size, uneven in sorted(choices):
        keys = best_step([own for (other, _), own in choices.items() if other == size])
        choice = choices[size, uneven][keys]
        entries = [fitted[size, uneven][name].entry for name in choice.schedules]
        classes.append({"head_size": size, "uneven": uneven, "entries": entries})
        kind = f"{size:3} {'uneven' if uneven else 'even  '}"
        print(f"{kind} {choice.loss:.3f} x the best of all:", *choice.schedules)
    gpus = ", ".join(sorted({record["gpu"] for record in records.values()}))
    tuning = {"format": "resass-tuning", "version": VERSION, "gpu": gpus, "classes": classes}
    write_whole(options.output, json_text(tuning))


def main() -> int:
    parser = argparse.ArgumentParser(prog="tune", description=__doc__)
    commands = parser.add_subparsers(required=True)
    parsers = {}
    for action, summary in (
        (prepare, "compile the candidates, on any machine"),
        (time, "time them, on the GPU host"),
        (fit, "pick the winners"),
    ):
        parsers[action] = commands.add_parser(action.__name__, help=summary)
        parsers[action].add_argument("folder", type=Path)
        parsers[action].set_defaults(action=action)
    for action in (prepare, fit):
        parsers[action].add_argument("--resass", default="resass")
    parsers[prepare].add_argument("--library", required=True, help="flash-attn's")
    parsers[prepare].add_argument("--head-size", type=int, action="append", choices=CANDIDATES)
    parsers[fit].add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    try:
        options.action(options)
    except (StudyError, OSError, runtime.Error, json.JSONDecodeError) as error:
        print(f"tune: error: {error}", file=sys.stderr)
        return getattr(error, "exit_code", 2)
    return 0


if __name__ == "__main__":
    sys.exit(main())

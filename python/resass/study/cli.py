"""The command line of resass-study."""

import argparse
import contextlib
import io
import json
import os
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from resass.study import check, derived, hosts, listings, merge, prepare, probe, run
from resass.study.errors import StudyError
from resass.study.files import Json
from resass.study.gates import FAILED
from resass.study.journal import lock
from resass.study.plan import GATES
from resass.study.results import Results
from resass.study.summary import by_grid_and_type
from resass.study.tables import suggest

Arguments = argparse.Namespace


def _conclude(summary: Json, folder: Path) -> int:
    print(f"{listings.summary_text(summary)}\n\nThe report is {folder / derived.REPORT}")
    return int(any(gate["status"] == FAILED for gate in summary["gates"].values()))


def _prepare(arguments: Arguments) -> int:
    if "RESASS_PREFIX" not in os.environ:
        raise StudyError("this copy can't prepare. Use the resass-study that came with resass.")
    prefix = Path(os.environ["RESASS_PREFIX"])
    resass = (arguments.resass or prefix / "bin/resass").absolute()
    tools = prepare.Tools(resass, prefix / "lib/resass/portable")
    plan = prepare.prepare(arguments.study, arguments.output, tools, arguments.jobs, arguments.ir)
    cells = len(plan.shapes) * len(plan.modes)
    print(f"{arguments.output}: prepared for {cells} cells. On the GPU host:")
    print(f"  python3 {arguments.output / 'resass-study'} run {arguments.output}")
    return 0


def _run(arguments: Arguments) -> int:
    index, count = arguments.shard
    suffix = "-results" + (f"-{index}of{count}" if count > 1 else "")
    output = arguments.output or Path(f"{arguments.prepared.resolve()}{suffix}")
    python = arguments.python or hosts.default_python()
    options = run.Options(python, arguments.shard, arguments.gates, arguments.timeout)
    return _conclude(run.run(arguments.prepared, output, options), output)


def _merge(arguments: Arguments) -> int:
    return _conclude(merge.merge(arguments.results, arguments.output), arguments.output)


def _report(arguments: Arguments) -> int:
    results = Results.read_intact(arguments.results)
    with lock(arguments.results):
        summary = derived.write(arguments.results)
    if arguments.cells:
        for key, group in by_grid_and_type(results.plan, derived.derive(results).cells).items():
            print(f"{', '.join(key)}\n{listings.cells(results.plan, group).text()}\n")
    return _conclude(summary, arguments.results)


def _check(arguments: Arguments) -> int:
    print(check.check(arguments.folder, arguments.against))
    return 0


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("write I/N with I from 1 to N, such as 1/4")
    return int(match[1]), int(match[2])


def _gates(text: str) -> list[str]:
    for name in text.split(","):
        if name not in GATES:
            raise argparse.ArgumentTypeError(f"there is no gate {name}. {suggest(name, GATES)}")
    return text.split(",")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number from 1 on")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="resass-study", description="Hash-pinned studies.")
    parser.epilog = "Example: resass-study prepare study.toml -o short"
    version = os.environ.get("RESASS_VERSION", "of a prepared study")
    parser.add_argument("--version", action="version", version=f"resass-study {version}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        action: Callable[[Arguments], int], example: str, text: str
    ) -> Callable[..., argparse.Action]:
        epilog = f"Example: resass-study {example}"
        inner = commands.add_parser(example.split()[0], help=text, description=text, epilog=epilog)
        inner.set_defaults(action=action)
        return inner.add_argument

    add = command(_prepare, "prepare study.toml -o short", "Convert a study's kernels; no GPU")
    add("study", type=Path, help="the study file")
    add("-o", "--output", type=Path, required=True, help="the folder to write")
    add("-j", "--jobs", type=_positive, default=min(4, len(os.sched_getaffinity(0))),
        help="conversions at a time")  # fmt: skip
    add("--no-ir", dest="ir", action="store_false", help="leave out the stage IR")
    add("--resass", type=Path, metavar="PROGRAM", help="convert with this build of resass")

    add = command(_run, "run short -o results", "Check, time and gate; run again to resume")
    add("prepared", type=Path, help="the folder that prepare wrote")
    add("-o", "--output", type=Path, help="the results; by default PREPARED-results")
    add("--shard", type=_shard, default=(1, 1), metavar="I/N", help="do the Ith of N parts")
    add("--gates", type=_gates, default=GATES, metavar="A,B", help="only these, and accuracy")
    add("--python", metavar="PROGRAM", help="a Python that has PyTorch")
    add("--timeout", type=_positive, default=300, metavar="SECONDS", help="for one step (300)")

    add = command(_merge, "merge short-results-* -o results", "Join the results of shards")
    add("results", type=Path, nargs="+", help="their folders")
    add("-o", "--output", type=Path, required=True, help="a new folder")

    add = command(_report, "report results --cells", "Write and print the summaries again")
    add("results", type=Path, help="also of a run that was interrupted")
    add("--cells", action="store_true", help="print every cell")

    add = command(_check, "check results --against short", "Verify hashes and figures; no GPU")
    add("folder", type=Path, help="results, or a prepared folder")
    add("--against", type=Path, metavar="FOLDER", help="name the prepared files that differ")
    return parser


def _child(words: list[str]) -> int | None:
    """The processes that `run` starts."""
    match words:
        case ["describe-host"]:
            print(json.dumps(hosts.describe_host()))
        case ["probe", folder, *kernels]:
            return 0 if probe.probe(Path(folder), kernels) else 1
        case ["serve", folder]:
            from resass.study.worker import serve  # Nothing else may need PyTorch.

            serve(Path(folder))
        case _:
            return None
    return 0


def _parse() -> Arguments:
    """argparse says nothing if it can't print the help, so that is printed here."""
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            return _parser().parse_args()
    finally:
        print(printed.getvalue(), end="", flush=True)


def _drop_unwritable_output() -> None:
    """Python would try again as it exits, and print a traceback."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> int:
    if (code := _child(sys.argv[1:])) is not None:
        return code
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments = Arguments(action=None)
    try:
        arguments = _parse()
        code = int(arguments.action(arguments))
        print(end="", flush=True)
        return code
    except StudyError as error:
        message, code = f"error: {error}", error.exit_code
    except BrokenPipeError:
        _drop_unwritable_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        _drop_unwritable_output()
        where = f"{error.filename}: " if error.filename else ""
        message, code = f"error: {where}{error.strerror}", StudyError.exit_code
    except KeyboardInterrupt:
        advice = ". Run the same command to resume." if arguments.action is _run else ""
        message, code = f"interrupted{advice}", 128 + signal.SIGINT
    print(f"resass-study: {message}", file=sys.stderr)
    return code

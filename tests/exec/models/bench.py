"""Times each model as it is and under `resass-exec`, in turns. See docs/results.md.

The table goes to standard output, and the reports of resass-exec to standard error. It exits with 1
if a floor is missed.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import CASES
from resass.runtime import output_limit

ROUNDS, ROUND_SECONDS = 21, 0.04
PARTS = ("step", "attention")


class Program:
    """With a cache, it runs under resass-exec."""

    def __init__(self, case, cache=None):
        prefix = ["resass-exec", f"--cache={cache}", "--"] if cache else []
        command = [*prefix, sys.executable, Path(__file__).with_name("model.py"), case]
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(command, stdin=-1, stdout=-1, stderr=self.log, text=True)

    def ask(self, *request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise RuntimeError(self.end())
        return json.loads(answer)

    def end(self):
        self.process.stdin.close()
        self.process.wait()
        self.log.seek(0)
        return self.log.read()


def fill_cache(case, cache):
    """A user's first run. It is over before its conversions are, so it times none of them."""
    program = Program(case, cache)
    program.ask("build")
    for part in PARTS:
        program.ask("seconds", part, 2)
    program.end()


def measure(pair, part):
    """The median times in milliseconds, and the median of the rounds' speed-ups."""
    for program in pair:
        program.ask("seconds", part, 1)
        program.ask("pin")
        seconds = program.ask("seconds", part, 8)
    count = math.ceil(ROUND_SECONDS / seconds)
    rounds = []
    for index in range(ROUNDS):
        order = -1 if index % 2 else 1
        rounds.append([each.ask("seconds", part, count) for each in pair[::order]][::order])
    before, after = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
    return before, after, statistics.median(a / b for a, b in rounds)


def compare(case, pair):
    """Prints a row. Returns the two speed-ups, and whether the results meet the accuracy rule."""
    step, attention = (measure(pair, part) for part in PARTS)
    before, after = (program.ask("errors") for program in pair)
    if isinstance(before, str):
        is_right, error = before == after, "same bits" if before == after else "OTHER BITS"
    else:
        is_right = all(b <= output_limit(a) for a, b in zip(before, after, strict=True))
        error = ", ".join(f"{b / a:.2f}" for a, b in zip(before, after, strict=True))
    cells = (f"{old:.3f} | {new:.3f} | {gain:.3f}" for old, new, gain in (step, attention))
    print("", case, *cells, error, "", sep=" | ", flush=True)
    return step[2], attention[2], is_right


def judge(results):
    steps, attentions, are_right = zip(*results, strict=True)
    mean, fast = statistics.geometric_mean(attentions), sum(each >= 1.15 for each in steps)
    floors = {
        f"no step below 0.99: the least is {min(steps):.3f}": min(steps) >= 0.99,
        f"attention 1.1 in the geometric mean: {mean:.3f}": mean >= 1.1,
        f"three steps at 1.15: there are {fast}": fast >= 3,
        "the accuracy rule": all(are_right),
    }
    for text, holds in floors.items():
        print("ok    " if holds else "MISSED", text)
    return all(floors.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    cases = parser.parse_args().cases or list(CASES)
    if unknown := set(cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(cases)) as pool:
        fillings = [pool.submit(fill_cache, case, f"{folder}/{case}") for case in cases]
        # They only load PyTorch until they are asked for more.
        pairs = [[Program(case), Program(case, f"{folder}/{case}")] for case in cases]
        failures = [filling.exception() for filling in fillings]
        print(
            "",
            "model",
            *(f"{each}, ms | with resass | speed-up" for each in PARTS),
            "error",
            "",
            sep=" | ",
        )
        results = []
        for case, pair, failure in zip(cases, pairs, failures, strict=True):
            try:
                if failure:
                    raise failure
                machine, _ = pool.map(lambda program: program.ask("build"), pair)
                results.append(compare(case, pair))
            except RuntimeError as error:
                print(f"FAILED {case}: {str(error)[-2000:]}", flush=True)
            print(f"== {case}", list(pool.map(Program.end, pair))[1], sep="\n", file=sys.stderr)
    if results:
        print(machine)
    return 0 if results and judge(results) and len(results) == len(cases) else 1


sys.exit(main())

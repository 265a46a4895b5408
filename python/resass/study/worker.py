"""One measuring process. It answers each line of JSON on standard input with one line."""

import contextlib
import json
import os
import platform
import random
import secrets
import statistics
import sys
import warnings
from pathlib import Path

import torch

from resass import runtime
from resass.study import driver, timer
from resass.study.accuracy import violation
from resass.study.contenders import Bound, Contenders, Unavailable
from resass.study.files import Json
from resass.study.monitor import Monitor
from resass.study.plan import ORIGINAL, Plan
from resass.study.reference import HARD_DATA, Problem, Reference


class Worker:
    def __init__(self, folder: Path) -> None:
        self.plan = Plan.read(folder)
        self.device = driver.Device()
        self.monitor = Monitor(self.device.bus_id)
        torch.cuda.set_stream(torch.cuda.Stream())
        torch.set_grad_enabled(False)
        self.device.make_current()
        self.contenders = Contenders(folder, self.plan)

    def start(self, shapes: list[int]) -> Json:
        """Does what is slow the first time, such as building cuDNN's plans. Nothing is timed."""
        seen = set()
        for shape in (self.plan.shapes[index] for index in shapes):
            problem = Problem.draw(self.plan.traits(shape), shape.sizes)
            for name in self.plan.contenders:
                with contextlib.suppress(Unavailable):
                    self.contenders.bind(name, shape.kernel, problem)
            if shape.kernel not in seen:
                seen.add(shape.kernel)
                Reference(problem)
        torch.cuda.synchronize()
        return {
            "gpu": self.device.name,
            "multiprocessors": self.device.multiprocessors,
            **self.monitor.settings(),
            "python": platform.python_version(),
            "torch": str(torch.__version__),
            "peers": self.contenders.versions,
        }

    def measure(self, index: int, process: int) -> Json:
        shape, seed = self.plan.shapes[index], _reseed()
        problem = Problem.draw(self.plan.traits(shape), shape.sizes)
        reference = Reference(problem)
        outcomes: dict[str, Json] = {}
        bound: dict[str, Bound] = {}
        for name in self.plan.contenders:
            try:
                bound[name] = self.contenders.bind(name, shape.kernel, problem)
            except Unavailable as reason:
                outcomes[name] = {"status": reason.status, "reason": str(reason)}
                continue
            bound[name].enqueue()
            ran = timer.kernels_of(bound[name].enqueue)
            outcomes[name] = {"status": "timed", "ran": ran}
            if not bound[name].is_expected(ran):
                outcomes[name] |= {"status": "wrong kernel", "reason": f"{ran} ran"}

        def judge() -> list[str]:
            for name in (each for each in bound if outcomes[each]["status"] == "timed"):
                errors = reference.errors(bound[name].result(), bound[ORIGINAL].result())
                outcomes[name]["errors"] = errors
                theirs = outcomes[ORIGINAL].get("errors", {"finite": False})
                if reason := violation(problem.traits.type, errors, theirs):
                    outcomes[name] |= {"status": "inaccurate", "reason": reason}
            return [name for name in bound if outcomes[name]["status"] == "timed"]

        launches = {name: bound[name].enqueue for name in judge()}
        modes = {
            mode: self._time(launches, mode, self.plan.operations(shape), process)
            for mode in (self.plan.modes if launches else ())
        }
        # Launches that follow each other closely can race where a single one doesn't.
        judge()
        if torch.cuda.memory_reserved() > torch.cuda.get_device_properties(0).total_memory / 4:
            torch.cuda.empty_cache()
        users = self.monitor.processes()
        return {"seed": seed, "gpu_processes": users, "contenders": outcomes, "modes": modes}

    def _time(
        self, launches: dict[str, timer.Enqueue], mode: str, operations: float, process: int
    ) -> Json:
        clocks: Json = {}
        turns = range(process - 1, process - 1 + self.plan.rounds)
        samples = timer.time_launches(
            launches, mode, operations, turns, lambda: clocks.update(self.monitor.clocks())
        )
        hosts = {name: each.host for name, each in samples.items() if each.host}
        return {
            "launches": timer.launches_per_sample(operations),
            "clocks": clocks,
            "us": {name: [round(us, 3) for us in each.device] for name, each in samples.items()},
            "host_us": {name: round(statistics.median(host), 2) for name, host in hosts.items()},
        }

    def stress(self) -> Json:
        """The errors of every entry point on data that ordinary cells don't have."""
        seed, trials = _reseed(), []
        for name, kernel in self.plan.kernels.items():
            for data in HARD_DATA:
                problem = Problem.draw(kernel.traits, kernel.gate_sizes(), data)
                trials += [{"data": data, **each} for each in self._each_entry(name, problem)]
        return {"seed": seed, "trials": trials}

    def _each_entry(self, kernel: str, problem: Problem) -> list[Json]:
        reference, original = Reference(problem), self.contenders.bind(ORIGINAL, kernel, problem)
        original.enqueue()
        theirs = reference.errors(original.result(), original.result())
        trials = []
        for conversion in self.plan.conversions:
            for entry, symbol in enumerate(self.contenders.converted(conversion, kernel).entries):
                trial: Json = {"kernel": kernel, "conversion": conversion, "entry": symbol}
                bound = self.contenders.bind(conversion, kernel, problem, entry)
                try:
                    bound.enqueue()
                except runtime.Refused as refusal:
                    trials.append(trial | {"refused": str(refusal)})
                    continue
                errors = reference.errors(bound.result(), original.result())
                trials.append(trial | {"errors": errors, "original": theirs})
        return trials


def _reseed() -> int:
    seed = secrets.randbits(32)
    random.seed(seed)
    torch.manual_seed(seed)
    return seed


def serve(folder: Path) -> None:
    # Libraries print to standard output, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    worker = Worker(folder)
    for line in sys.stdin:
        action, arguments = json.loads(line)
        print(json.dumps(getattr(worker, action)(*arguments), allow_nan=False), file=answers)

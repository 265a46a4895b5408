"""Has the converter fit each schedule's costs, and picks the few that are fastest together."""

import itertools
import json
import math
import statistics
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from resass.study.errors import StudyError
from resass.tuner.candidates import tile_of

MOST_ENTRIES = 4
LEAST_GAIN = 1.001
"""What one more entry must bring, as it lengthens each conversion."""


class Fitted(NamedTuple):
    entry: dict[str, Any]
    """The schedule and its costs, as a tuning file has them."""
    estimates: list[int]
    """What a sidecar's rule would then compare, for each shape."""


class Choice(NamedTuple):
    schedules: Sequence[str]
    loss: float
    """The geometric mean of the picked entry's time over the best candidate's."""


def fit_costs(resass: str, times: Path) -> dict[str, Fitted]:
    """By schedule, for a file that `time` wrote."""
    done = subprocess.run(
        [resass, "fit-costs", times.absolute()], stdout=subprocess.PIPE, check=False
    )
    if done.returncode:
        raise StudyError(f"no costs could be fitted to {times}")
    fitted = {}
    for entry in json.loads(done.stdout)["entries"]:
        estimates = entry.pop("estimates_ns")
        fitted[entry["schedule"]] = Fitted(entry, estimates)
    return fitted


def choose(times: Mapping[str, Sequence[float]], fitted: Mapping[str, Fitted]) -> dict[int, Choice]:
    """The best set for each number of keys in a step, which all entries of a cubin must share.

    A set is judged by the entries that its rule would pick.
    """
    least = [min(own) for own in zip(*times.values(), strict=True)]

    def loss(names: Sequence[str]) -> float:
        def picked(shape: int) -> float:
            return times[min(names, key=lambda name: fitted[name].estimates[shape])][shape]

        return statistics.geometric_mean(picked(i) / best for i, best in enumerate(least))

    choices = {}
    for keys in {tile_of(name)[1] for name in times}:
        by_size = sorted((name for name in times if tile_of(name)[1] == keys), key=tile_of)
        chosen: Sequence[str] = ()
        for count in range(1, min(MOST_ENTRIES, len(by_size)) + 1):
            best = min(itertools.combinations(by_size, count), key=loss)
            if not chosen or loss(best) * LEAST_GAIN < loss(chosen):
                chosen = best
        choices[keys] = Choice(chosen, loss(chosen))
    return choices


def best_step(classes: Sequence[Mapping[int, Choice]]) -> int:
    """One for all classes of a head size, so a causal kernel gives its plain sibling's bits."""
    steps = sorted(set.intersection(*map(set, classes)))
    return min(steps, key=lambda keys: math.prod(each[keys].loss for each in classes))

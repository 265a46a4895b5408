"""Fits each schedule's costs to its times, and picks the few that are fastest together."""

import itertools
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from resass.tuner.model import Costs, Shape, counts, estimate, tile_of

MOST_ENTRIES = 4
LEAST_GAIN = 1.001
"""What one more entry must bring, as it lengthens each conversion."""


class Choice(NamedTuple):
    entries: dict[str, Costs]
    loss: float
    """The geometric mean of the picked entry's time over the best candidate's."""


def fit_costs(work: Sequence[list[tuple[float, float]]], nanoseconds: Sequence[float]) -> Costs:
    """Least squares in the logarithm, by a search along each cost with ever shorter strides."""

    def misfit(costs: Costs) -> float:
        pairs = zip(work, nanoseconds, strict=True)
        return sum(math.log(estimate(costs, each) / time) ** 2 for each, time in pairs)

    best, stride = Costs(2000, 1000, 1000), 2.0
    while stride > 1.001:
        tries = [
            Costs(*(max(1, cost * stride**power) for cost, power in zip(best, move, strict=True)))
            for move in itertools.product((0, -1, 1), repeat=3)
        ]
        better = min(tries, key=misfit)
        best, stride = better, stride if better != best else math.sqrt(stride)
    return Costs(*map(round, best))


def choose(
    times: Mapping[str, Sequence[float]], shapes: Sequence[Shape], uneven: bool, blocks: int
) -> dict[int, Choice]:
    """The best set for each number of keys in a step, which all entries of a cubin must share.

    `times` are in microseconds. A set is judged by the entries that its rule would pick.
    """
    costs, estimates = {}, {}
    for name, own in times.items():
        work = [counts(name, shape, uneven, blocks) for shape in shapes]
        costs[name] = fit_costs(work, [1000 * time for time in own])
        estimates[name] = [estimate(costs[name], each) for each in work]
    least = [min(own) for own in zip(*times.values(), strict=True)]

    def loss(names: Sequence[str]) -> float:
        def picked(shape: int) -> float:
            return times[min(names, key=lambda name: estimates[name][shape])][shape]

        return statistics.geometric_mean(picked(i) / best for i, best in enumerate(least))

    choices = {}
    for keys in {tile_of(name)[1] for name in times}:
        by_size = sorted((name for name in times if tile_of(name)[1] == keys), key=tile_of)
        chosen: Sequence[str] = ()
        for count in range(1, min(MOST_ENTRIES, len(by_size)) + 1):
            best = min(itertools.combinations(by_size, count), key=loss)
            if not chosen or loss(best) * LEAST_GAIN < loss(chosen):
                chosen = best
        choices[keys] = Choice({name: costs[name] for name in chosen}, loss(chosen))
    return choices


def best_step(classes: Sequence[Mapping[int, Choice]]) -> int:
    """One for all classes of a head size, so a causal kernel gives its plain sibling's bits."""
    steps = sorted(set.intersection(*map(set, classes)))
    return min(steps, key=lambda keys: math.prod(each[keys].loss for each in classes))

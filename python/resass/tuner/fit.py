"""Fits each schedule's costs to its times, and picks the few that are fastest together."""

import itertools
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from resass.tuner.model import Costs, Shape, counts, estimate

MOST_ENTRIES = 4
LEAST_GAIN = 1.005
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
) -> Choice:
    """`times` are in microseconds. A set is judged by the entries that its rule would pick."""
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

    by_size = sorted(times, key=lambda name: (int(name.split("x")[0]), name))
    chosen: Sequence[str] = ()
    for count in range(1, min(MOST_ENTRIES, len(times)) + 1):
        best = min(itertools.combinations(by_size, count), key=loss)
        if not chosen or loss(best) * LEAST_GAIN < loss(chosen):
            chosen = best
    return Choice({name: costs[name] for name in chosen}, loss(chosen))

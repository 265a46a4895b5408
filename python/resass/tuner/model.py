"""The shapes on which candidates are timed, and the model of lowering/choose/Choice.cpp."""

import math
import random
from typing import NamedTuple

_SHAPES, _MOST_OPERATIONS = 24, 8e11
_ALONE = 0.75
"""The time of a block that could share its multiprocessor and doesn't."""


class Shape(NamedTuple):
    planes: int
    """Batches times heads."""
    length: int

    def operations(self, head_size: int, uneven: bool) -> float:
        return (2 if uneven else 4) * self.planes * self.length**2 * head_size


class Costs(NamedTuple):
    """Nanoseconds: once, for each tile, and for each step."""

    launch: float
    tile: float
    step: float


def draw_shapes(head_size: int, uneven: bool) -> list[Shape]:
    """Seeded, with any number of planes and any multiple of 128 keys, so they favour no grid."""
    chooser, shapes = random.Random(head_size + uneven), list[Shape]()
    while len(shapes) < _SHAPES:
        planes, tiles = (round(2 ** chooser.uniform(*span)) for span in ((2.5, 9), (0, 7)))
        shape = Shape(planes, 128 * tiles)
        if shape.operations(head_size, uneven) <= _MOST_OPERATIONS and shape not in shapes:
            shapes.append(shape)
    return shapes


def tile_of(schedule: str) -> tuple[int, int]:
    rows, keys = map(int, schedule.split("_")[0].split("x"))
    return rows, keys


def counts(schedule: str, shape: Shape, uneven: bool, blocks: int) -> list[tuple[float, float]]:
    """The tiles and steps of the block that ends last. It is one of these."""
    rows, keys = tile_of(schedule)
    if "paired" in schedule:
        rows, blocks = 2 * rows, blocks // 2
    items, longest = shape.planes * math.ceil(shape.length / rows), math.ceil(shape.length / keys)
    share = 1.0
    if "blocks2" in schedule:
        share, blocks = _ALONE if items <= blocks else 1, 2 * blocks
    if not uneven:
        rounds = share * math.ceil(items / blocks)
        return [(rounds, rounds * longest)]
    usual = math.ceil((shape.length // 2 + 1 + rows // 2) / keys)
    return [(share, share * longest), (share * items / blocks, share * items / blocks * usual)]


def estimate(costs: Costs, work: list[tuple[float, float]]) -> float:
    return costs.launch + max(tiles * costs.tile + steps * costs.step for tiles, steps in work)

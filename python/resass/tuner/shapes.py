"""The shapes on which candidates are timed."""

import random
from typing import NamedTuple

_SHAPES, _MOST_OPERATIONS = 24, 8e11


class Shape(NamedTuple):
    planes: int
    """Batches times heads."""
    length: int

    def operations(self, head_size: int, uneven: bool) -> float:
        return (2 if uneven else 4) * self.planes * self.length**2 * head_size


def draw_shapes(head_size: int, uneven: bool) -> list[Shape]:
    """Seeded, with any number of planes and any multiple of 128 keys, so they favour no grid."""
    chooser, shapes = random.Random(head_size + uneven), list[Shape]()
    while len(shapes) < _SHAPES:
        planes, tiles = (round(2 ** chooser.uniform(*span)) for span in ((2.5, 9), (0, 7)))
        shape = Shape(planes, 128 * tiles)
        if shape.operations(head_size, uneven) <= _MOST_OPERATIONS and shape not in shapes:
            shapes.append(shape)
    return shapes

"""Prints times for the tuner in which equal tiles run in whole rounds."""

import json
from math import ceil

from resass.tuner.candidates import tile_of
from resass.tuner.shapes import draw_shapes

COSTS = {
    "64x32_lazy": (1500, 600, 200),
    "64x64_lazy": (1400, 600, 400),
    "128x32": (4000, 3000, 600),
    "192x32_lazy": (2000, 1500, 400),
}


def microseconds(name: str, planes: int, length: int) -> float:
    (launch, tile, step), (rows, keys) = COSTS[name], tile_of(name)
    rounds = ceil(planes * ceil(length / rows) / 132)
    return (launch + rounds * (tile + length // keys * step)) / 1000


shapes = draw_shapes(64, False)
times = {name: [microseconds(name, *shape) for shape in shapes] for name in COSTS}
about = {"format": "resass-tuning-times", "version": 1, "gpu": "none", "blocks": 132}
print(
    json.dumps(about | {"head_size": 64, "uneven": False, "shapes": shapes, "microseconds": times})
)

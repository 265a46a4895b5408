"""Prints times for the tuner that follow its model exactly."""

import json

from resass.tuner.model import Costs, counts, draw_shapes, estimate

COSTS = {
    "64x32_lazy": Costs(1500, 600, 200),
    "64x64_lazy": Costs(1400, 600, 400),
    "128x32": Costs(4000, 3000, 600),
    "192x32_lazy": Costs(2000, 1500, 400),
}
shapes = draw_shapes(64, False)
times = {
    name: [estimate(costs, counts(name, shape, False, 132)) / 1000 for shape in shapes]
    for name, costs in COSTS.items()
}
about = {"version": 1, "gpu": "none", "blocks": 132, "head_size": 64, "uneven": False}
print(json.dumps(about | {"shapes": shapes, "microseconds": times}))

"""Launches of flash-attn's kernel with a window, head size 64, on tensors that lie anywhere."""

import math
from typing import NamedTuple

from resass.study.flash import Addresses, Sizes, Traits, build_params

SIZE, BLOCK, SHARED_BYTES = 64, (128, 1, 1), 49152
TRAITS = Traits("fp16", SIZE, 128, 128, 4, causal=False, even=False)


class Place(NamedTuple):
    """An address, and strides in elements."""

    address: int
    batch: int
    row: int
    head: int

    def moved(self, elements):
        return self._replace(address=self.address + 2 * elements)


def dense(address, order, **sizes):
    """A tensor whose axes lie in `order`, such as "bsh". Its slices along a further axis `n`."""
    strides = {
        axis: SIZE * math.prod(sizes[inner] for inner in order[i + 1 :])
        for i, axis in enumerate(order)
    }
    first = Place(address, strides["b"], strides["s"], strides["h"])
    return [first.moved(n * strides.get("n", 0)) for n in range(sizes.get("n", 1))]


def launch_of(sizes: Sizes, q, k, v, o, lse, **more):
    """The grid and the parameters."""
    places = dict(q=q, k=k, v=v, o=o)
    params = build_params(TRAITS, sizes, Addresses(*(p.address for p in places.values()), lse))
    params.window_left, params.window_right = 150, 20
    for name, place in places.items():
        for axis in ("batch", "row", "head"):
            setattr(params, f"{name}_{axis}_stride", getattr(place, axis))
    for name, value in more.items():
        setattr(params, name, value)
    return (-(-sizes.queries // 128), sizes.batch, sizes.heads), bytes(params)

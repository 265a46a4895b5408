"""A launch of a kernel of Inputs/paged_set.py, with its tensors on the GPU."""

import struct

import torch
from Inputs.paged_launch import OUTPUTS, Launch, ceil_div
from problem import DEVICE, TYPES
from serving import FAR_BYTES, Cache, Serving, banded, far_spread
from weighted import guarded

FULL_GRID = 264
"""Two blocks for each multiprocessor of an H100."""


class TritonServing(Serving):
    @staticmethod
    def checked(_about, batch, _chooser):
        return (batch,)

    @staticmethod
    def timed(about, title, batch):
        """The arguments for each launch of this batch, if a server would give it to the kernel."""
        settings, shape = about["settings"], batch.shape
        blocks = len(shape.keys) * shape.key_heads
        blocks *= shape.group if settings["kernel"] == "one_head" else 1
        shape = shape._replace(parts=min(ceil_div(FULL_GRID, blocks), max(shape.keys) // 256))
        launch = Launch(settings, shape)
        takes = launch.shape.queries == shape.queries
        takes &= settings["WIDE"] or launch.pages * launch.numbers["page_step"] <= 2**31
        takes &= not settings["SPLIT"] or title in ("decode", "speculative")
        return [(batch._replace(shape=shape),)] if takes else []

    def __init__(self, about, batch):
        settings = self.settings = about["settings"]
        launch = self.launch = Launch(settings, batch.shape)
        self.batch, self.shape, self.element = batch, launch.shape, settings["type"]
        self.k, self.v = self._cache("k"), self._cache("v")
        views = self.views = {"k": self.k.view, "v": self.v.view}
        for name, numbers in ("lengths", self.shape.keys), ("starts", launch.starts):
            views[name] = torch.tensor(numbers, dtype=torch.int32, device=DEVICE)
        views |= {"k_table": self.k.table, "v_table": self.v.table}
        self.lists = [views[name] for name in ("lengths", "starts", "k_table", "v_table")]
        self.buffers = []
        for name in "q", "sinks", "scales", *OUTPUTS:
            buffer, views[name] = (guarded if name in ("q", "out") else banded)(
                *launch.buffer(name)
            )
            self.buffers += [buffer] * (name in OUTPUTS)
        views["q"].normal_(0, batch.deviation)
        views["sinks"].uniform_(0, 5)
        views["scales"].uniform_(0.5, 1.5)
        self.sinks = views["sinks"] if settings["SINK"] else None

        parameters = b""
        # Triton adds two pointers to scratch memory.
        for name in [*about["arguments"], None, None]:
            if name in launch.numbers:
                field = struct.pack("f" if name == "scale" else "i", launch.numbers[name])
            else:
                field = struct.pack("Q", views[name].data_ptr() if name else 0)
            parameters += bytes(-len(parameters) % len(field)) + field
        self.arguments = launch.grid, 32 * settings["warps"], about["shared"], parameters
        reach = self.shape.reach * (settings["MASK"] == "window")
        self.bytes, self.operations = self.work(settings["D"], reach, self.k.view.element_size())

    def _cache(self, name):
        launch, shape, settings = self.launch, self.shape, self.settings
        dtype = TYPES[launch.buffer(name)[0]]
        strides = [launch.numbers[f"{axis}_step"] for axis in ("page", "token", "head")] + [1]
        limit = FAR_BYTES if settings["WIDE"] else 2**31 * dtype.itemsize
        spread = far_spread(launch.pages, strides[0] * dtype.itemsize, limit)
        sizes = launch.pages, shape.page, shape.key_heads, settings["D"]
        cache = Cache(dtype, sizes, strides, launch.tables[name], spread if self.batch.far else 1)
        # Such a kernel multiplies the unused slots' values by its zero weights.
        if self.batch.timed or (name == "v" and settings["WHOLE"] == "both"):
            cache.fill_all()
        else:
            cache.fill([0] * len(shape.keys), shape.keys)
        return cache

    def operands(self, sequence):
        q = self.views["q"][slice(*self.launch.starts[sequence : sequence + 2])]
        k, v = (each.rows(sequence, 0, self.shape.keys[sequence]) for each in (self.k, self.v))
        scales = self.views["scales"].double() if self.settings["FP8"] else (1, 1)
        return q, k * scales[0], v * scales[1]

    def chunk(self, sequence):
        return self.launch.chunk(sequence)

    def sees(self, ahead):
        if self.settings["MASK"] == "window":
            return (ahead <= 0) & (ahead > -self.shape.reach)
        return ahead <= 0 if self.settings["MASK"] else torch.ones_like(ahead, dtype=torch.bool)

    def scores(self, _sequence, products, _row, _key):
        return products * self.launch.numbers["scale"]

    def results(self):
        logsum = self.views["logsums"].clone() if self.settings["LOGSUM"] else None
        return self.views["out"].clone(), logsum

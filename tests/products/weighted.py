"""A launch of a weighted sum with its tensors on the GPU, and its result in float64."""

import math
import struct

import torch
from Inputs.weighted_launch import OUTPUTS, Launch, Shape
from problem import DEVICE, GUARD_LINES, TYPES, Runnable
from torch.nn import functional

WEIGHTS = {
    "": lambda x: x,
    "decay": lambda x: x,
    "sigmoid": lambda x: torch.sigmoid(x - 3),
    "silu": lambda x: functional.silu(x) / 8,
    "relu2": lambda x: functional.relu(x) ** 2,
}


def guarded(element, shape):
    """A poisoned buffer, and a tensor in its middle."""
    guard = GUARD_LINES * 16 * (math.prod(shape[-2:]) // 16 + 1 if len(shape) > 2 else 16)
    buffer = torch.empty(math.prod(shape) + 2 * guard, dtype=TYPES[element], device=DEVICE)
    buffer.view(torch.uint8).fill_(255)
    return buffer, buffer[guard:-guard].view(shape)


class Weighted(Runnable):
    @staticmethod
    def checked(chooser):
        size = chooser.randint
        yield Shape(1, 1, 1)
        yield Shape(3, size(2, 70), size(2, 70), size(1, 40))
        yield Shape(2, 512, 512, 128)
        yield Shape(3, size(257, 700), size(700, 1200), size(100, 400))
        yield Shape(2, size(1100, 2000), size(65, 600), size(1, 90))
        yield Shape(70, size(300, 500), size(300, 500))

    @staticmethod
    def timed(settings):
        heads = 2048 // settings["D"]
        for shape in Shape(heads, 4096, 4096, 1024), Shape(4 * heads, 1024, 1024, 256):
            yield "large, weighted", shape
        for shape in Shape(8, 200, 200), Shape(512, 64, 64), Shape(16, 4096, 77):
            yield "awkward", shape

    @classmethod
    def judged(cls, about, shape):
        for name in "out", *Launch(about["settings"], shape).of_steps():
            yield cls(about, shape, name)

    def __init__(self, about, shape, judged="out"):
        """It is judged by one output of the loop, or by those after it."""
        self.settings, self.launch = about["settings"], Launch(about["settings"], shape)
        launch, names = self.launch, about["arguments"]
        self.outputs = [name for name in OUTPUTS if name in names] if judged == "out" else [judged]
        element, sizes = launch.buffer(judged)
        self.buffer, self.output = guarded(element, (len(self.outputs), *sizes))
        self.adds = launch.of_steps().get(judged, False)
        if self.adds:
            self.output.zero_()
        self.views, parameters = dict(zip(self.outputs, self.output, strict=True)), b""
        # Triton adds two pointers to scratch memory.
        for name in [*names, None, None]:
            if name in launch.numbers:
                field = struct.pack("f" if name == "scale" else "i", launch.numbers[name])
            else:
                field = struct.pack("Q", self._tensor(name).data_ptr() if name else 0)
            parameters += bytes(-len(parameters) % len(field)) + field
        self.arguments = launch.grid, 32 * self.settings["warps"], about["shared"], parameters
        self.operations = 6 * math.prod(launch.shape[:3]) * self.settings["D"]

    def __str__(self):
        return "{} of {}x{}".format(*self.launch.shape) + f" {self.outputs[0]}".removesuffix(" out")

    def _tensor(self, name):
        if name not in self.views:
            view = self.views[name] = guarded(*self.launch.buffer(name))[1]
            if name in ("logsum", "slopes"):
                view.uniform_(*((2, 4) if name == "logsum" else (0.001, 0.02)))
            elif name != "starts":
                view.normal_()
            elif self.settings["PACKED"]:
                view.copy_(torch.tensor(self.launch.starts))
        return self.views[name]

    def exact(self):
        result = torch.zeros_like(self.output, dtype=torch.float64)
        for first, queries, keys in self.launch.sequences:
            parts = self._of_sequence(slice(first, first + queries), slice(first, first + keys))
            for whole, name in zip(result, self.outputs, strict=True):
                if name == "dbias":
                    whole[..., :keys] = parts[name].sum(0) if self.adds else parts[name]
                else:
                    whole[first : first + parts[name].shape[1]] = parts[name].transpose(0, 1)
        return result

    def _of_sequence(self, queries, keys):
        """The outputs by name, and then by head and row."""
        views, settings, scale = self.views, self.settings, self.launch.numbers["scale"]

        def rows(name, span):
            return views[name][span].double().transpose(0, 1)

        q, k, v = rows("q", queries), rows("k", keys), rows("v", keys)
        row, key = (torch.arange(each.shape[1], device=DEVICE) for each in (q, k))
        behind, scores = row[:, None] - key, q @ k.mT * scale
        seen = {
            "": torch.ones_like(behind, dtype=torch.bool),
            "causal": behind >= 0,
            "band": (behind >= 0) & (behind < self.launch.shape.reach),
            "chunks": (behind >= 0) & (row[:, None] // 96 == key // 96),
        }[settings["MASK"]]
        if settings["kernel"] == "unnormalized":
            bias = views["bias"][queries, keys] if settings["BIAS"] else 0
            weights = WEIGHTS[settings["WEIGHT"]](scores + bias)
            if settings["WEIGHT"] == "decay":
                weights *= torch.exp2(-behind * views["slopes"].double()[:, None, None])
            return {"out": weights.where(seen, 0) @ v}
        upstream = rows("do", queries)
        weights = (scores - views["logsum"][:, queries, None]).exp().where(seen, 0)
        change = weights * (upstream @ v.mT - views["delta"][:, queries, None])
        parts = {"dq": change @ k * scale, "dv": weights.mT @ upstream, "dbias": change}
        return parts | {"out": change.mT @ q * scale if "dv" in views else parts["dq"]}

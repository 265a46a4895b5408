"""A launch of a product with its tensors on the GPU, and its result in float64."""

import math

import torch
from Inputs.product_launch import EXPERTS, Launch, Shape, round_up
from torch.nn import functional

DEVICE = "cuda"
GUARD_LINES = 260
LARGE = [(2048, 4096, 4096), (8192, 4096, 4096)]
AWKWARD = [(16, 4096, 4096), (128, 128, 8192), (4096, 4096, 64), (333, 1000, 520)]
TYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}
TYPES |= {"i8": torch.int8, "u8": torch.uint8, "i32": torch.int32}
ACTIVATIONS = {
    "": lambda x: x,
    "relu": functional.relu,
    "leaky": functional.leaky_relu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu-tanh": lambda x: functional.gelu(x, approximate="tanh"),
}


def fill(view, contents):
    if isinstance(contents, list):
        view.copy_(torch.tensor(contents))
    elif contents["kind"] == "normal":
        view.normal_(0, contents["deviation"])
    elif contents["kind"] == "bits":
        view.random_(torch.iinfo(view.dtype).min, torch.iinfo(view.dtype).max + 1)
    elif view.is_floating_point():
        view.uniform_(contents["low"], contents["high"])
    else:
        view.random_(contents["low"], contents["high"])


def allocate(tensor):
    """A buffer, and the tensor's view of it. Its guard bands and padding are poison."""
    guard = round_up(GUARD_LINES * max(tensor.strides[-2:]), 256)
    buffer = torch.empty(tensor.span() + 2 * guard, dtype=TYPES[tensor.type], device=DEVICE)
    buffer.view(torch.uint8).fill_(255)
    view = buffer.as_strided(tensor.shape, tensor.strides, guard)
    if tensor.contents:
        fill(view, tensor.contents)
    return buffer, view


def unpack(words, alternating=False):
    """The 4-bit codes along the last axis, the first from the lowest bits."""
    shifts = torch.arange(0, 8 * words.element_size(), 4, device=words.device)
    if alternating:
        shifts = shifts.view(2, -1).T.flatten()
    return ((words.long()[..., None] >> shifts) & 15).flatten(-2)


class Runnable:
    """`arguments` are those of `Original.launch`. It writes to `output`, a part of `buffer`."""

    @classmethod
    def judged(cls, about, shape):
        """A problem for each kind of output."""
        yield cls(about, shape)

    def run(self, launch):
        """Copies of `buffer` and `output` after the launch, which leaves them as they were."""
        before = self.buffer.clone()
        launch(*self.arguments)
        after = self.buffer.clone(), self.output.clone()
        self.buffer.copy_(before)
        return after


class Product(Runnable):
    @staticmethod
    def checked(chooser):
        """Each is rounded up to what the kernel allows."""
        size = chooser.randint
        yield Shape(1, 8, 8)
        yield Shape(size(2, 70), size(9, 70), size(9, 70), batch=3, padding=1)
        yield Shape(256, 512, 640, batch=2)
        yield Shape(size(257, 700), size(257, 700), size(577, 1200), batch=3)
        yield Shape(size(1100, 2400), size(257, 700), size(65, 600), batch=2, padding=size(1, 5))
        yield Shape(size(1, 130), size(65, 300), size(4000, 5000), padding=2)
        # More than four tiles of 128 x 256 for each of 132 multiprocessors.
        yield Shape(size(4100, 4400), size(4100, 4400), size(130, 330))

    @staticmethod
    def timed(settings):
        """Each with the title of its floor."""
        large = "large, fused" if settings["extras"] or settings["ACT"] else "large, plain"
        for title, shapes in ((large, LARGE), ("awkward", AWKWARD)):
            yield from ((title, Shape(*sizes, batch=2)) for sizes in shapes)

    def __init__(self, about, shape):
        self.settings, self.launch = about["settings"], Launch(about["settings"], shape)
        allocated = {name: allocate(each) for name, each in self.launch.tensors.items()}
        self.views = {name: view for name, (_, view) in allocated.items()}
        self.buffer, self.output = allocated["c"]
        self.adds = self.settings.get("SPLITS", 1) > 1
        addresses = {name: view.data_ptr() for name, view in self.views.items()}
        parameters = self.launch.parameters(about["arguments"], addresses)
        self.arguments = self.launch.grid, self.launch.threads, about["shared"], parameters
        self.operations = 2 * math.prod(self.launch.shape[:4])

    def __str__(self):
        return str(self.launch.shape)

    def exact(self):
        views, numbers = self.views, self.launch.numbers
        left = views["a"].double()
        if self.launch.routes:
            left = left[:, torch.tensor(self.launch.routes[0], device=DEVICE)]
        result = self._multiply(left, self._weights()) * numbers.get("alpha", 1)
        if "row_scale" in views:
            result *= views["row_scale"][:, None]
        if "column_scale" in views:
            result *= views["column_scale"]
        if "bias" in views:
            result += views["bias"]
        if "beta" in numbers:
            result += numbers["beta"] * views.get("source", self.output).double()
        result = ACTIVATIONS[self.settings["ACT"]](result)
        if "up" in views:
            result *= left @ views["up"].double()
        if "residual" in views:
            result += views["residual"]
        return result + self.output if self.settings["SPLITS"] > 1 else result

    def _multiply(self, left, weights):
        if not self.launch.routes:
            return left @ weights
        owners = torch.tensor(self.launch.routes[1], device=DEVICE)[:, None]
        return sum((left * (owners == expert)) @ weights[expert] for expert in range(EXPERTS))

    def _weights(self):
        views, bits, zeros = self.views, self.settings["BITS"], self.settings["ZEROS"]
        alternating = self.settings["ALTERNATING"]
        if self.settings["kernel"] == "across":
            weights = unpack(views["b"], alternating).double()
        else:
            weights = (unpack(views["b"].mT).mT if bits == 4 else views["b"]).double()
        group = self.settings["GROUP"] or self.launch.shape.k
        if zeros == "middle":
            weights -= 2 ** (bits - 1)
        elif zeros:
            table = unpack(views["zeros"], alternating) if zeros == "packed" else views["zeros"]
            weights -= table.repeat_interleave(group, 1)
        if "scales" in views:
            weights *= views["scales"].repeat_interleave(group, 1)
        return weights

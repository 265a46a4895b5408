"""A launch of any kernel of the set: its tensors, numbers and grid. It needs no PyTorch.

The kernels compute this, without the terms whose arguments they lack:

    C = ACT(A B * row_scale * column_scale * alpha + bias + beta * source) * (A up) + residual

`source` is C itself unless it is given. A kernel that splits K adds its result to C.
"""

import math
import random
import struct
from typing import NamedTuple

ELEMENTS = {"fp16": "f16", "bf16": "bf16", "fp32": "f32", "int8": "i8", "int32": "i32"}
FORMATS = {"pointer": "Q", "i32": "i", "i64": "q", "f32": "f"}
EXPERTS = 4
# The deviation of a uniform code of so many bits. Scales undo it, so that results are near 1.
SPREADS = {4: 4.6, 8: 74.0}


class Shape(NamedTuple):
    m: int
    n: int
    k: int
    batch: int = 1
    padding: int = 0
    """Of leading dimensions, in units of 16 elements."""

    def __str__(self):
        batch = f"{self.batch} of " * (self.batch > 1)
        return f"{batch}{self.m}x{self.n}x{self.k}" + " padded" * bool(self.padding)


class Tensor(NamedTuple):
    type: str
    shape: tuple
    strides: tuple
    contents: dict | list | None
    """A generator as in docs/reference/cases.md, the values themselves, or None for poison."""

    def span(self):
        return 1 + sum((size - 1) * by for size, by in zip(self.shape, self.strides, strict=True))


def ceil_div(value, divisor):
    return -(-value // divisor)


def round_up(value, multiple):
    return ceil_div(value, multiple) * multiple


def normal(deviation=1.0):
    return {"kind": "normal", "deviation": deviation}


def uniform(low, high):
    return {"kind": "uniform", "low": low, "high": high}


def near(value):
    return uniform(0.5 * value, 1.5 * value)


def fit(settings, shape):
    """The least shape that the kernel allows, from this one up."""

    def multiple(axis):
        tile = settings[f"B{axis.upper()}"] if axis in settings["whole"] else 1
        hint = settings["vector"] if axis in settings["hints"] else 1
        return math.lcm(tile, hint, (axis == "k" and settings["GROUP"]) or 1)

    sizes = {axis: round_up(getattr(shape, axis), multiple(axis)) for axis in "mnk"}
    return shape._replace(**sizes, batch=shape.batch if settings["BATCH"] else 1)


class Launch:
    """`tensors` and `numbers` have the names of the kernels' arguments."""

    def __init__(self, settings, shape):
        self.settings, self.shape = settings, fit(settings, shape)
        self.threads = 32 * settings["warps"]
        self.tensors, self.numbers = {}, dict(zip("MNK", self.shape, strict=False))
        self.routes = None
        """With experts: for each row of C its row of A, and then for each its expert."""
        self._add_routes()
        self._add_operands()
        self._add_results()
        self.grid = self._grid()

    def values(self, arguments):
        """For each argument its type, and a number, a tensor's name, or None for a null pointer."""
        for name, kind in arguments:
            if kind == "pointer":
                yield kind, name if name in self.tensors else None
            else:
                yield kind, self.numbers.get(name, 0)

    def parameters(self, arguments, addresses):
        packed = b""
        for kind, value in self.values(arguments):
            number = addresses.get(value, 0) if kind == "pointer" else value
            field = struct.pack("<" + FORMATS[kind], number)
            packed += bytes(-len(packed) % len(field)) + field
        return packed

    def _has(self, name):
        return name in self.settings["extras"]

    def _matrix(self, name, element, shape, order, contents, strides=""):
        """`strides` has a letter for the tensor, and then one for each axis."""
        _, rows, columns = shape
        inner, outer = (columns, rows) if order == "r" else (rows, columns)
        leading = round_up(inner, 16) + 16 * self.shape.padding
        steps = (leading, 1) if order == "r" else (1, leading)
        steps = (leading * (outer + self.shape.padding), *steps)
        self.tensors[name] = Tensor(element, shape, steps, contents)
        if strides:
            named = zip(strides[1:], steps, strict=True)
            self.numbers |= {f"stride_{strides[0]}{axis}": step for axis, step in named}
            self.numbers[f"ld{strides[0]}"] = leading

    def _vector(self, name, element, length, contents):
        self.tensors[name] = Tensor(element, (length,), (1,), contents)

    def _table(self, name, values):
        self._vector(name, "i32", len(values), values)

    def _add_routes(self):
        m, tile, top = self.shape.m, self.settings["BM"], self.settings["TOP"]
        chooser = random.Random(m)
        if self._has("slots"):
            owners = chooser.choices(range(EXPERTS), range(1, EXPERTS + 1), k=m)
            slots, experts = [], []
            for expert in range(EXPERTS):
                slots += [row for row in range(m) if owners[row] == expert]
                slots += [m] * (-len(slots) % tile)
                experts += [expert] * (len(slots) // tile - len(experts))
            capacity = self.numbers["capacity"] = m + EXPERTS * (tile - 1)
            self._table("used", [len(slots)])
            self._table("slots", slots + [m] * (capacity - len(slots)))
            self._table("experts", experts + [-1] * (ceil_div(capacity, tile) - len(experts)))
            self.routes = [row // top for row in range(m)], owners
        elif self._has("sources"):
            sources = chooser.choices(range(m), k=m)
            experts = sorted(chooser.choices(range(EXPERTS), k=ceil_div(m, tile)))
            self._table("sources", sources)
            self._table("experts", experts)
            self.routes = sources, [experts[row // tile] for row in range(m)]

    def _add_operands(self):
        settings, (m, n, k, batch, _) = self.settings, self.shape
        element, (a_order, b_order, _) = ELEMENTS[settings["type"]], settings["layout"]
        left, right = (uniform(-128, 128),) * 2 if element == "i8" else (normal(), normal(k**-0.5))
        tokens = ceil_div(m, settings["TOP"])
        self._matrix("a", element, (batch, tokens, k), a_order, left, "abmk")
        if settings["BITS"]:
            self._add_codes(element, b_order)
        elif self.routes:
            self._matrix("b", element, (EXPERTS, k, n), b_order, right, "bekn")
        else:
            self._matrix("b", element, (batch, k, n), b_order, right, "bbkn")
        if self._has("up"):
            self.tensors["up"] = self.tensors["b"]

    def _add_codes(self, element, order):
        settings, n, k = self.settings, self.shape.n, self.shape.k
        word, bits, groups = settings["word"], settings["BITS"], k // (settings["GROUP"] or k)
        packed = int(word[1:]) // bits
        shape = (1, k, n // packed) if settings["kernel"] == "across" else (1, k // packed, n)
        self._matrix("b", word, shape, order, {"kind": "bits"}, "bbkn")
        self.numbers["group_size"] = settings["GROUP"]
        order = settings["tables"]
        if self._has("scales"):
            self._matrix("scales", element, (1, groups, n), order, near(self._unit()), "sbgn")
        if settings["ZEROS"] == "table":
            middle = near(2 ** (bits - 1))
            self._matrix("zeros", element, (1, groups, n), order, middle, "zbgn")
        elif settings["ZEROS"] == "packed":
            self._matrix("zeros", "i32", (1, groups, n // 8), order, {"kind": "bits"}, "zbgn")

    def _unit(self):
        """What brings a product with integers near 1."""
        spread = (
            SPREADS[8] ** 2 if self.settings["type"] == "int8" else SPREADS[self.settings["BITS"]]
        )
        return 1 / (spread * math.sqrt(self.shape.k))

    def _add_results(self):
        settings, (m, n, _, batch, _) = self.settings, self.shape
        element, order = ELEMENTS[settings["out"]], settings["layout"][2]
        before = None
        if settings["SPLITS"] > 1 or (self._has("beta") and not self._has("source")):
            before = uniform(-1000, 1000) if element == "i32" else normal()
        self._matrix("c", element, (batch, m, n), order, before, "cbmn")
        if self._has("source"):
            self._matrix("source", element, (batch, m, n), order, normal())
        if self._has("residual"):
            self._matrix("residual", element, (batch, m, n), "r", normal(), "rbmn")
        if self._has("row_scale"):
            self._vector("row_scale", "f32", m, near(1))
        if self._has("column_scale"):
            unscaled = settings["type"] == "int8" or (settings["BITS"] and not self._has("scales"))
            self._vector("column_scale", "f32", n, near(self._unit() if unscaled else 1))
        if self._has("bias"):
            self._vector("bias", element, n, normal())
        self.numbers["rectifies"] = 2 * (settings["ACT"] == "relu")
        factors = {"alpha": 0.75, "beta": -0.5}
        self.numbers |= {name: value for name, value in factors.items() if self._has(name)}

    def _grid(self):
        settings, batch = self.settings, self.shape.batch
        down = ceil_div(self.numbers.get("capacity", self.shape.m), settings["BM"])
        across = ceil_div(self.shape.n, settings["BN"])
        # Under "shifts", neighbouring blocks take a band of up to eight columns of tiles.
        shift = min(3, across.bit_length() - 1)
        self.numbers |= {"tiles_m": down, "tiles_n": across, "shift": shift}
        planes = {"mn": [down, across], "nm": [across, down]}
        planes["shifts"] = [down << shift, ceil_div(across, 1 << shift)]
        grid = planes.get(settings["ORDER"], [down * across])
        if settings["BATCH"] == "folded":
            grid[0], batch = grid[0] * batch, 1
        return (*grid, batch * settings["SPLITS"], 1)[:3]
